primjit_add_part(primjit_measure arguments.cpp data.cpp gpu_timer.cpp timing.cpp trial.cpp)
