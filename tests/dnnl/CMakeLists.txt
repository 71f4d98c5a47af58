if(NOT TARGET primjit_dnnl)
  add_test(NAME dnnl.drop_in COMMAND bash ${CMAKE_CURRENT_SOURCE_DIR}/absent.sh)
  set_tests_properties(dnnl.drop_in PROPERTIES SKIP_RETURN_CODE 77)
  return()
endif()

# These are oneDNN programs: they include dnnl.hpp, and link nothing of ours but the drop-in.
add_library(primjit_dnnl_test_support OBJECT support.cpp ../support/allocations.cpp)
add_executable(primjit_dnnl_tests attributes_test.cpp execution_test.cpp gemm_test.cpp hard_cases_test.cpp
               memory_test.cpp primitives_test.cpp process_test.cpp rnn_test.cpp settings_test.cpp)
add_executable(primjit_dnnl_openmp_tests openmp_test.cpp)
foreach(target primjit_dnnl_test_support primjit_dnnl_tests primjit_dnnl_openmp_tests)
  primjit_compile_options(${target})
  target_compile_options(${target} PRIVATE -O0)
  target_include_directories(${target} PRIVATE ${PROJECT_SOURCE_DIR})
  target_link_libraries(${target} PRIVATE primjit_dnnl GTest::gtest_main)
endforeach()
target_precompile_headers(primjit_dnnl_tests PRIVATE <gtest/gtest.h> <oneapi/dnnl/dnnl.hpp>)
target_link_libraries(primjit_dnnl_tests PRIVATE primjit_dnnl_test_support)
target_link_libraries(primjit_dnnl_openmp_tests PRIVATE primjit_dnnl_test_support gomp)
foreach(target primjit_dnnl_tests primjit_dnnl_openmp_tests)
  gtest_discover_tests(${target} DISCOVERY_MODE PRE_TEST TEST_PREFIX dnnl.
                       PROPERTIES TIMEOUT 600 ENVIRONMENT PRIMJIT_NUM_THREADS=3)
endforeach()

get_target_property(headers primjit_dnnl INTERFACE_INCLUDE_DIRECTORIES)
add_test(NAME dnnl.installed COMMAND bash ${CMAKE_CURRENT_SOURCE_DIR}/installed.sh ${PROJECT_SOURCE_DIR}
                                     ${PROJECT_BINARY_DIR} ${CMAKE_INSTALL_LIBDIR} ${headers})
set_tests_properties(dnnl.installed PROPERTIES
                     ENVIRONMENT "CMAKE=${CMAKE_COMMAND};CC=${CMAKE_C_COMPILER};CFLAGS=${CMAKE_C_FLAGS}")
