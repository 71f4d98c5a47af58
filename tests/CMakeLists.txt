include(GoogleTest)

# One program with the library's objects in it: it sees internal headers, and runs alone on an emulator.
file(GLOB sources CONFIGURE_DEPENDS support/*.cpp runtime/*.cpp cache/*.cpp jit/*.cpp primitives/*.cpp
     bindings/*.cpp)
add_executable(primjit_tests ${sources})
primjit_warnings(primjit_tests)
primjit_link_parts(primjit_tests)
target_link_libraries(primjit_tests PRIVATE GTest::gtest_main)
# Test bodies run once, so they are not worth optimising; the loops that support them are.
target_compile_options(primjit_tests PRIVATE -O0)
file(GLOB support CONFIGURE_DEPENDS support/*.cpp)
set_source_files_properties(${support} PROPERTIES COMPILE_OPTIONS -O1 SKIP_PRECOMPILE_HEADERS ON)
target_precompile_headers(primjit_tests PRIVATE <gtest/gtest.h> <fmt/format.h> <primjit/primjit.hpp>)

gtest_discover_tests(primjit_tests DISCOVERY_MODE PRE_TEST NO_PRETTY_VALUES PROPERTIES TIMEOUT 600)

# With every key in one bucket, only the comparison of whole keys keeps requests apart.
add_test(NAME constant_hash COMMAND primjit_tests --gtest_brief=1
         --gtest_filter=*.Small*/avx2:RandomTest.*/avx2:Primitive*:-*Large*)
set_tests_properties(constant_hash PROPERTIES ENVIRONMENT "PRIMJIT_TEST_CONSTANT_HASH=1;PRIMJIT_TEST_PROBLEMS=5"
                                              TIMEOUT 600)

add_subdirectory(package)
add_subdirectory(stand_in)
if(PRIMJIT_BUILD_COMMAND)
  add_subdirectory(bench)
endif()
