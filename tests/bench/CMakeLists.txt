add_executable(primjit_bench_tests command_test.cpp drivers_test.cpp gpu_command_test.cpp measure_test.cpp
               inspect_command_test.cpp limits_test.cpp reader_test.cpp replay_test.cpp sequences_test.cpp)
primjit_compile_options(primjit_bench_tests)
target_link_libraries(primjit_bench_tests PRIVATE primjit_bench_common primjit_replay nlohmann_json::nlohmann_json
                      GTest::gtest_main)
target_compile_definitions(primjit_bench_tests PRIVATE PRIMJIT_COMMAND="$<TARGET_FILE:primjit_cli>"
                           PRIMJIT_VERSUS_GPU="$<TARGET_FILE:primjit_versus_gpu>"
                           PRIMJIT_STAND_IN="$<TARGET_FILE_DIR:primjit_stand_in>"
                           PRIMJIT_WORKLOADS="${PROJECT_SOURCE_DIR}/bench/workloads"
                           PRIMJIT_EVERY_DRIVER="${CMAKE_CURRENT_SOURCE_DIR}/every_driver.txt")
# Test bodies run once, so they are not worth optimising.
target_compile_options(primjit_bench_tests PRIVATE -O0)
add_dependencies(primjit_bench_tests primjit_cli primjit_stand_in primjit_versus_gpu)
gtest_discover_tests(primjit_bench_tests DISCOVERY_MODE PRE_TEST PROPERTIES TIMEOUT 600)
