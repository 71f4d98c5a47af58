find_package(benchmark CONFIG REQUIRED)
find_library(PRIMJIT_XSMM_LIBRARY xsmm REQUIRED)
find_library(PRIMJIT_XSMM_NOBLAS_LIBRARY xsmmnoblas REQUIRED)
find_path(PRIMJIT_XSMM_INCLUDE_DIR libxsmm.h REQUIRED)
find_library(onednn_library dnnl PATHS ${PRIMJIT_ONEDNN_PREFIX} PATH_SUFFIXES lib lib64
             NO_DEFAULT_PATH NO_CACHE REQUIRED)

add_executable(primjit_versus
  agreement.cpp bert_layer.cpp busy_core.cpp chart.cpp comparison.cpp contest.cpp lengths.cpp libxsmm.cpp
  main.cpp onednn.cpp onednn_attention.cpp onednn_convert.cpp onednn_describe.cpp onednn_steps.cpp ours.cpp
  report.cpp rotation.cpp suite.cpp threads.cpp unfused.cpp)
primjit_compile_options(primjit_versus)
target_compile_definitions(primjit_versus PRIVATE PRIMJIT_WORKLOADS="${PROJECT_SOURCE_DIR}/bench/workloads")
target_include_directories(primjit_versus SYSTEM PRIVATE ${PRIMJIT_ONEDNN_PREFIX}/include ${PRIMJIT_XSMM_INCLUDE_DIR})
target_link_libraries(primjit_versus PRIVATE primjit_bench_common CLI11::CLI11 benchmark::benchmark ${onednn_library}
                      gomp ${PRIMJIT_XSMM_LIBRARY} ${PRIMJIT_XSMM_NOBLAS_LIBRARY} ${CMAKE_DL_LIBS})
# oneDNN may need a newer C++ library than the compiler's. The run path finds the one beside it.
target_link_options(primjit_versus PRIVATE LINKER:--allow-shlib-undefined)
