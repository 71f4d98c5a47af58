add_library(primjit_problems STATIC
  problem/algorithms.cpp problem/build_layers.cpp problem/build_products.cpp problem/build_sequences.cpp
  problem/build_tensors.cpp problem/drivers.cpp problem/masks.cpp problem/matcher.cpp problem/options.cpp
  problem/post_ops.cpp problem/problem.cpp problem/quantization.cpp problem/reader.cpp problem/shapes.cpp
  problem/tensors.cpp problem/text.cpp problem/tokens.cpp problem/usual_forms.cpp)
target_include_directories(primjit_problems PUBLIC ${PROJECT_SOURCE_DIR})
target_link_libraries(primjit_problems PUBLIC primjit fmt::fmt)

add_library(primjit_measure STATIC
  measure/arguments.cpp measure/data.cpp measure/gpu_timer.cpp measure/progress.cpp measure/table.cpp
  measure/timing.cpp)
target_link_libraries(primjit_measure PUBLIC primjit_problems)

add_executable(primjit_cli
  command/candidates.cpp command/dump.cpp command/flags.cpp command/format_records.cpp command/format_table.cpp
  command/info.cpp command/main.cpp command/output.cpp command/run.cpp)
target_link_libraries(primjit_cli PRIVATE primjit_measure CLI11::CLI11 nlohmann_json::nlohmann_json)
set_target_properties(primjit_cli PROPERTIES OUTPUT_NAME primjit)
install(TARGETS primjit_cli)

foreach(target primjit_problems primjit_measure primjit_cli)
  primjit_warnings(${target})
endforeach()

set(PRIMJIT_ONEDNN_PREFIX "" CACHE PATH "Where oneDNN is installed; with it, primjit_versus is built")
if(PRIMJIT_ONEDNN_PREFIX)
  add_subdirectory(versus)
endif()

option(PRIMJIT_GPU_PEERS "Link cuBLASLt and cuDNN, where they are found, into primjit_versus_gpu" OFF)
if(PRIMJIT_TESTING OR PRIMJIT_GPU_PEERS)
  add_subdirectory(versus_gpu)
endif()
