# Programs of their own, since they replace operator new and stand between the library and these functions.
set(wrapped aligned_alloc mmap mprotect pthread_create open openat mkdir flock read write fsync fwrite fclose rename
    renameat)
if(PRIMJIT_WITH_LLVM)
  list(APPEND wrapped LLVMContextCreate LLVMContextDispose)
  set_source_files_properties(injection.cpp PROPERTIES COMPILE_DEFINITIONS PRIMJIT_WITH_LLVM)
endif()
list(TRANSFORM wrapped PREPEND LINKER:--wrap=)

function(primjit_add_fault_tests target)
  add_executable(${target} injection.cpp ${ARGN})
  primjit_configure_tests(${target})
  set_target_properties(${target} PROPERTIES DISABLE_PRECOMPILE_HEADERS ON)
  target_link_libraries(${target} PRIVATE GTest::gtest_main)
  target_link_options(${target} PRIVATE ${wrapped})
  gtest_discover_tests(${target} DISCOVERY_MODE PRE_TEST PROPERTIES TIMEOUT 3600)
endfunction()

primjit_add_fault_tests(primjit_fault_tests files_test.cpp resources_test.cpp ../primitives/platform.cpp)
target_link_libraries(primjit_fault_tests PRIVATE primjit_test_support)

if(TARGET primjit_dnnl)
  primjit_add_fault_tests(primjit_dnnl_fault_tests drop_in_test.cpp $<TARGET_OBJECTS:primjit_dnnl>)
  get_target_property(headers primjit_dnnl INTERFACE_INCLUDE_DIRECTORIES)
  target_include_directories(primjit_dnnl_fault_tests SYSTEM PRIVATE ${headers})
endif()

add_executable(primjit_exit_test exit.cpp)
primjit_compile_options(primjit_exit_test)
target_link_libraries(primjit_exit_test PRIVATE primjit::primjit Threads::Threads)
add_test(NAME exit_while_compiling COMMAND primjit_exit_test)
add_test(NAME gpu.exit_while_compiling COMMAND primjit_exit_test gpu)
set_tests_properties(exit_while_compiling gpu.exit_while_compiling PROPERTIES TIMEOUT 120)
set_tests_properties(gpu.exit_while_compiling PROPERTIES
                     ENVIRONMENT_MODIFICATION LD_LIBRARY_PATH=path_list_prepend:$<TARGET_FILE_DIR:primjit_stand_in>)
