add_library(primjit_problems STATIC
  problem/algorithms.cpp problem/build_layers.cpp problem/build_products.cpp problem/build_sequences.cpp
  problem/build_tensors.cpp problem/drivers.cpp problem/masks.cpp problem/matcher.cpp problem/options.cpp
  problem/post_ops.cpp problem/problem.cpp problem/quantization.cpp problem/reader.cpp problem/shapes.cpp
  problem/tensors.cpp problem/text.cpp problem/tokens.cpp problem/usual_forms.cpp)
target_include_directories(primjit_problems PUBLIC ${PROJECT_SOURCE_DIR})
target_link_libraries(primjit_problems PUBLIC primjit fmt::fmt)

# The library hides its copy of measure/, so the programs link the same objects again.
add_library(primjit_bench_common STATIC common/peak.cpp common/progress.cpp common/table.cpp
            $<TARGET_OBJECTS:primjit_measure>)
target_link_libraries(primjit_bench_common PUBLIC primjit_problems Threads::Threads)
set_source_files_properties(common/peak.cpp PROPERTIES COMPILE_OPTIONS "-O3;-ffp-contract=fast")

add_library(primjit_replay STATIC
  replay/attributes.cpp replay/lines.cpp replay/log.cpp replay/record.cpp replay/tensors.cpp replay/translate.cpp)
target_link_libraries(primjit_replay PUBLIC primjit_problems)

add_executable(primjit_cli
  command/candidates.cpp command/dump.cpp command/explain.cpp command/flags.cpp command/format_records.cpp
  command/format_table.cpp command/info.cpp command/main.cpp command/output.cpp command/run.cpp
  command/subcommands.cpp report/page.cpp report/results.cpp report/roofline.cpp)
primjit_embed(primjit_cli report/page.css report/page.js)
target_link_libraries(primjit_cli PRIVATE primjit_bench_common primjit_replay CLI11::CLI11 nlohmann_json::nlohmann_json)
set_target_properties(primjit_cli PROPERTIES OUTPUT_NAME primjit)
install(TARGETS primjit_cli)

foreach(target primjit_problems primjit_bench_common primjit_replay primjit_cli)
  primjit_compile_options(${target})
endforeach()

if(TARGET primjit_dnnl)
  add_executable(primjit_dnnl_overhead dnnl_overhead.cpp)
  primjit_compile_options(primjit_dnnl_overhead)
  target_link_libraries(primjit_dnnl_overhead PRIVATE primjit primjit_dnnl fmt::fmt)
endif()

set(PRIMJIT_ONEDNN_PREFIX "" CACHE PATH "Where oneDNN is installed; with it, primjit_versus is built")
if(PRIMJIT_ONEDNN_PREFIX)
  add_subdirectory(versus)
endif()

option(PRIMJIT_GPU_PEERS "Link cuBLASLt and cuDNN, where they are found, into primjit_versus_gpu" OFF)
if(PRIMJIT_TESTING OR PRIMJIT_GPU_PEERS)
  add_subdirectory(versus_gpu)
endif()
