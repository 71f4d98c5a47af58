primjit_add_part(primjit_runtime
  cpu_count.cpp cpu_info.cpp digits.cpp dims.cpp engine.cpp environment.cpp float16.cpp fork.cpp layout.cpp
  memory.cpp memory_desc.cpp names.cpp padding.cpp parallel.cpp scratch.cpp settings.cpp storage.cpp tag.cpp
  thread_pool.cpp types.cpp validation.cpp views.cpp)
