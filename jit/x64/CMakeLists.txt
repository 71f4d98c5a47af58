primjit_add_part(primjit_x64 contract.cpp emitter.cpp emitter_memory.cpp epilogue.cpp transpose.cpp)
target_link_libraries(primjit_x64 PRIVATE xbyak::xbyak)
