primjit_add_part(primjit_cache cache.cpp disk_cache.cpp folder.cpp)
