include(GoogleTest)

# The programs have the library's objects in them: they see internal headers, and run alone on an emulator.
# Test bodies run once, so they are not worth optimising.
function(primjit_configure_tests target)
  primjit_compile_options(${target})
  primjit_link_parts(${target})
  target_link_libraries(${target} PRIVATE GTest::gtest)
  target_compile_options(${target} PRIVATE -O0)
  target_precompile_headers(${target} PRIVATE <gtest/gtest.h> <fmt/format.h> <primjit/primjit.hpp>)
endfunction()

file(GLOB sources CONFIGURE_DEPENDS support/*.cpp)
list(FILTER sources EXCLUDE REGEX _test.cpp$)
add_library(primjit_test_support OBJECT ${sources})
primjit_configure_tests(primjit_test_support)
set_target_properties(primjit_test_support PROPERTIES DISABLE_PRECOMPILE_HEADERS ON)
target_compile_options(primjit_test_support PRIVATE -O1)

# These hold for any engine.
set(of_any_engine accuracy attention backward convolution every_primitive gemm inner_product layers matmul post_ops
    random reorder rnn tensors types_and_scales)
list(TRANSFORM of_any_engine REPLACE .+ ${CMAKE_CURRENT_SOURCE_DIR}/primitives/\\0_test.cpp)
add_library(primjit_engine_tests OBJECT ${of_any_engine})
primjit_configure_tests(primjit_engine_tests)

file(GLOB sources CONFIGURE_DEPENDS runtime/*.cpp cache/*.cpp jit/*.cpp primitives/*.cpp bindings/*.cpp
     support/*_test.cpp)
list(REMOVE_ITEM sources ${of_any_engine})
if(NOT PRIMJIT_WITH_LLVM)
  list(FILTER sources EXCLUDE REGEX llvm_failure_test.cpp$)
endif()
add_executable(primjit_tests ${sources})
primjit_configure_tests(primjit_tests)
target_link_libraries(primjit_tests PRIVATE primjit_test_support primjit_engine_tests nlohmann_json::nlohmann_json
                      GTest::gtest_main $<TARGET_NAME_IF_EXISTS:primjit::llvm_x86>)

gtest_discover_tests(primjit_tests DISCOVERY_MODE PRE_TEST NO_PRETTY_VALUES PROPERTIES TIMEOUT 600)

# With every key in one bucket, only the comparison of whole keys keeps requests apart.
add_test(NAME constant_hash COMMAND primjit_tests --gtest_brief=1
         --gtest_filter=*.Small*/avx2:RandomTest.*/avx2:Primitive*:-*Large*)
set_tests_properties(constant_hash PROPERTIES ENVIRONMENT "PRIMJIT_TEST_CONSTANT_HASH=1;PRIMJIT_TEST_PROBLEMS=5"
                                              TIMEOUT 600)

# Setting the hash makes the cache, before Environment's tests could set its variable.
add_test(NAME constant_hash.whole CONFIGURATIONS full COMMAND primjit_tests --gtest_brief=1
         --gtest_filter=-*LargeNumberOfShapes*:Environment.*)
set_tests_properties(constant_hash.whole PROPERTIES ENVIRONMENT PRIMJIT_TEST_CONSTANT_HASH=1 TIMEOUT 3600)

# The hard cases on LLVM's code for a CPU without AVX2.
add_test(NAME baseline COMMAND primjit_tests --gtest_brief=1
         --gtest_filter=*.Small*/baseline:*Nan*/baseline:*Drift/baseline:-Winograd*:Words*)
set_tests_properties(baseline PROPERTIES ENVIRONMENT PRIMJIT_TEST_BASELINE=1 TIMEOUT 600)

add_test(NAME c_api_on_stand_in COMMAND primjit_tests --gtest_brief=1 --gtest_filter=CGpu.*:CRuntime.*:Engine.*:Storage.*)
set_tests_properties(c_api_on_stand_in PROPERTIES
                     ENVIRONMENT_MODIFICATION LD_LIBRARY_PATH=path_list_prepend:$<TARGET_FILE_DIR:primjit_stand_in>)

# `make sanitize`
add_test(NAME core.kernels CONFIGURATIONS sanitize COMMAND primjit_tests --gtest_brief=1
         --gtest_filter=*.Small*:RandomTest.*/avx*)
add_test(NAME core.runtime CONFIGURATIONS sanitize COMMAND primjit_tests --gtest_brief=1
         --gtest_filter=-*Test.*:*Large*:Accuracy.*:Llvm*:Gradient.*:Check.*)
set_tests_properties(core.kernels core.runtime PROPERTIES TIMEOUT 1800
                     ENVIRONMENT "PRIMJIT_TEST_IMPL=x64;PRIMJIT_TEST_PROBLEMS=5")

# `make soak`
foreach(shard RANGE 10 29)
  add_test(NAME soak.${shard} CONFIGURATIONS soak COMMAND primjit_tests --gtest_brief=1 --gtest_filter=Soak.*)
  set_tests_properties(soak.${shard} PROPERTIES TIMEOUT 7200
                       ENVIRONMENT "PRIMJIT_TEST_SEED=${shard}0000;PRIMJIT_TEST_PROBLEMS=10000")
endforeach()

add_subdirectory(dnnl)
add_subdirectory(faults)
add_subdirectory(frozen)
add_subdirectory(package)
add_subdirectory(stand_in)
add_subdirectory(gpu)
if(PRIMJIT_BUILD_PYTHON)
  add_subdirectory(python)
endif()
if(PRIMJIT_BUILD_COMMAND)
  add_subdirectory(bench)
  add_subdirectory(fuzz)
endif()
