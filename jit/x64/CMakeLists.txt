primjit_add_part(primjit_x64
  accumulators.cpp byte_window.cpp contract.cpp emitter.cpp emitter_lanes.cpp emitter_memory.cpp emitter_words.cpp
  epilogue.cpp evaluator.cpp folder.cpp invariants.cpp mix.cpp pointers.cpp sweep.cpp transpose.cpp window.cpp)
target_link_libraries(primjit_x64 PRIVATE xbyak::xbyak)
