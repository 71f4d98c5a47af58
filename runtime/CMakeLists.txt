primjit_add_part(primjit_runtime
  boxes.cpp cpu_count.cpp cpu_info.cpp digits.cpp dims.cpp engine.cpp environment.cpp float16.cpp fork.cpp
  layout.cpp memory.cpp memory_desc.cpp names.cpp parallel.cpp run_sums.cpp winograd.cpp scratch.cpp settings.cpp shared_file.cpp storage.cpp
  tag.cpp thread_pool.cpp types.cpp validation.cpp views.cpp
  cuda/architecture.cpp cuda/device.cpp cuda/driver.cpp cuda/module.cpp cuda/nvrtc.cpp cuda/pool.cpp
  cuda/timing.cpp cuda/transfer.cpp)
primjit_embed(primjit_runtime cuda/box.cuh)
