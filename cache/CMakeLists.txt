primjit_add_part(primjit_cache cache.cpp)
