# The dependencies, from the folder that gpu_stage.sh filled, for a machine with no packages and no network.
if(NOT EXISTS ${PRIMJIT_STAGED_DIR}/googletest)
  message(FATAL_ERROR "Nothing is staged in ${PRIMJIT_STAGED_DIR}. Run `make gpu-stage` on a machine with packages.")
endif()

foreach(target fmt::fmt xbyak::xbyak xxhash::header CLI11::CLI11 nlohmann_json::nlohmann_json)
  add_library(${target} INTERFACE IMPORTED GLOBAL)
  target_include_directories(${target} INTERFACE ${PRIMJIT_STAGED_DIR}/include)
endforeach()
target_compile_definitions(fmt::fmt INTERFACE FMT_HEADER_ONLY)

set(googletest ${PRIMJIT_STAGED_DIR}/googletest)
add_library(primjit_gtest STATIC EXCLUDE_FROM_ALL ${googletest}/src/gtest-all.cc)
target_include_directories(primjit_gtest SYSTEM PUBLIC ${googletest}/include PRIVATE ${googletest})
target_link_libraries(primjit_gtest PUBLIC Threads::Threads)
add_library(primjit_gtest_main STATIC EXCLUDE_FROM_ALL ${googletest}/src/gtest_main.cc)
target_link_libraries(primjit_gtest_main PUBLIC primjit_gtest)
add_library(GTest::gtest ALIAS primjit_gtest)
add_library(GTest::gtest_main ALIAS primjit_gtest_main)
