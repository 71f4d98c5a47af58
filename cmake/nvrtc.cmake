# NVRTC is opened at run time. A copy that `make deps` provided goes where the library looks: into the
# folder `primjit` beside it, both in the build tree and in the prefix.
set(PRIMJIT_NVRTC_DIR ${PROJECT_SOURCE_DIR}/build/nvrtc CACHE PATH "A copy of NVRTC to install with the library")
file(GLOB nvrtc_files ${PRIMJIT_NVRTC_DIR}/libnvrtc.so.* ${PRIMJIT_NVRTC_DIR}/libnvrtc-builtins.so.*
     ${PRIMJIT_NVRTC_DIR}/License.txt)
if(nvrtc_files)
  file(MAKE_DIRECTORY ${CMAKE_LIBRARY_OUTPUT_DIRECTORY}/primjit)
  foreach(file ${nvrtc_files})
    cmake_path(GET file FILENAME name)
    file(CREATE_LINK ${file} ${CMAKE_LIBRARY_OUTPUT_DIRECTORY}/primjit/${name} SYMBOLIC)
  endforeach()
  install(FILES ${nvrtc_files} DESTINATION ${CMAKE_INSTALL_LIBDIR}/primjit)
endif()
