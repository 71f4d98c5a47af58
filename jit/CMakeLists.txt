primjit_add_part(primjit_jit element.cpp elementary.cpp executable_memory.cpp expr.cpp interpreter.cpp plan.cpp)
