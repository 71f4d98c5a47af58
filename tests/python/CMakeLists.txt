# They test the package that pip has installed for this interpreter, as `make test` has it do.
add_test(NAME python COMMAND ${Python_EXECUTABLE} -B -m pytest -q -o cache_dir=${CMAKE_CURRENT_BINARY_DIR}/cache
         WORKING_DIRECTORY ${PROJECT_SOURCE_DIR})
set_tests_properties(python PROPERTIES TIMEOUT 1800 COST 300
                     ENVIRONMENT PRIMJIT_TEST_STAND_IN=$<TARGET_FILE_DIR:primjit_stand_in>)

# It builds the library again, so only `make test-full` runs it.
add_test(NAME python.from_git CONFIGURATIONS full
         COMMAND bash ${CMAKE_CURRENT_SOURCE_DIR}/from_git.sh ${PROJECT_SOURCE_DIR} ${Python_EXECUTABLE})
set_tests_properties(python.from_git PROPERTIES TIMEOUT 3600)
