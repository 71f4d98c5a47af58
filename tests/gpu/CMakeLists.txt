# The tests of primitives once more, on a GPU, and those that only a GPU has. Run by itself, the program uses the
# machine's driver.
file(GLOB sources CONFIGURE_DEPENDS *.cpp)
add_executable(primjit_gpu_tests ${sources})
primjit_configure_tests(primjit_gpu_tests)
target_link_libraries(primjit_gpu_tests PRIVATE primjit_test_support primjit_engine_tests GTest::gtest_main)
add_dependencies(primjit_gpu_tests primjit_stand_in)

# Runs the tests that match `filter` on a device of the stand-in driver: 0 is sm_90, 1 sm_80 and 2 sm_75.
function(primjit_add_gpu_test name device problems filter)
  add_test(NAME gpu.${name} COMMAND primjit_gpu_tests --gtest_brief=1 --gtest_filter=${filter} ${ARGN})
  set_tests_properties(gpu.${name} PROPERTIES TIMEOUT 7200
    ENVIRONMENT "PRIMJIT_STAND_IN_DEVICES=90,80,75;PRIMJIT_TEST_GPU=${device};PRIMJIT_TEST_PROBLEMS=${problems}"
    ENVIRONMENT_MODIFICATION LD_LIBRARY_PATH=path_list_prepend:$<TARGET_FILE_DIR:primjit_stand_in>)
endfunction()

primjit_add_gpu_test(runtime 0 0 GpuEngine.*:GpuFailure*:PlantedFault.*)
primjit_add_gpu_test(architectures 0 0 Architectures.*:-*Large*)
primjit_add_gpu_test(kernels 0 0 KernelTest.*)
primjit_add_gpu_test(narrow 0 0 NarrowTest.*:-*Large*)
primjit_add_gpu_test(attention 0 0 FusedTest.*)
primjit_add_gpu_test(rnn 0 0 TurnsTest.*)
primjit_add_gpu_test(small 0 0 *.Small*/gpu)
primjit_add_gpu_test(random 0 3 RandomTest.*)
primjit_add_gpu_test(sm_75 2 1 RandomTest.*:ReorderTest.SmallConversions*)
# Each kernel takes NVRTC a tenth of a second or more, so the rest is left to `make test-full`.
primjit_add_gpu_test(all 0 30 *Test.*/gpu:*Large*:Accuracy.*:-*.Small*:KernelTest.*:FusedTest.*:TurnsTest.* CONFIGURATIONS full)
primjit_add_gpu_test(sm_80 1 5 RandomTest.*:KernelTest.*:NarrowTest.*:FusedTest.*:-*Large* CONFIGURATIONS full)

if(PRIMJIT_BUILD_COMMAND)
  file(GLOB workloads ${PROJECT_SOURCE_DIR}/bench/workloads/*.txt)
  foreach(workload ${workloads})
    cmake_path(GET workload STEM name)
    add_test(NAME gpu.dump.${name} CONFIGURATIONS full
             COMMAND primjit_cli dump --engine=gpu --arch=sm_90a --output=kernels/${name} --batch=${workload})
  endforeach()
endif()
