include("${CMAKE_CURRENT_LIST_DIR}/primjit-targets.cmake")
