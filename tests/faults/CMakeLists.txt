# A program of its own, since it replaces operator new and stands between the library and these functions.
add_executable(primjit_fault_tests files_test.cpp injection.cpp resources_test.cpp ../primitives/platform.cpp)
primjit_configure_tests(primjit_fault_tests)
set_target_properties(primjit_fault_tests PROPERTIES DISABLE_PRECOMPILE_HEADERS ON)
target_link_libraries(primjit_fault_tests PRIVATE primjit_test_support GTest::gtest_main)

set(wrapped aligned_alloc mmap mprotect pthread_create open openat mkdir flock read write fsync fwrite fclose rename
    renameat)
if(PRIMJIT_WITH_LLVM)
  list(APPEND wrapped LLVMContextCreate LLVMContextDispose)
  target_compile_definitions(primjit_fault_tests PRIVATE PRIMJIT_WITH_LLVM)
endif()
list(TRANSFORM wrapped PREPEND LINKER:--wrap=)
target_link_options(primjit_fault_tests PRIVATE ${wrapped})
gtest_discover_tests(primjit_fault_tests DISCOVERY_MODE PRE_TEST PROPERTIES TIMEOUT 3600)

add_executable(primjit_exit_test exit.cpp)
primjit_compile_options(primjit_exit_test)
target_link_libraries(primjit_exit_test PRIVATE primjit::primjit Threads::Threads)
add_test(NAME exit_while_compiling COMMAND primjit_exit_test)
add_test(NAME gpu.exit_while_compiling COMMAND primjit_exit_test gpu)
set_tests_properties(exit_while_compiling gpu.exit_while_compiling PROPERTIES TIMEOUT 120)
set_tests_properties(gpu.exit_while_compiling PROPERTIES
                     ENVIRONMENT_MODIFICATION LD_LIBRARY_PATH=path_list_prepend:$<TARGET_FILE_DIR:primjit_stand_in>)
