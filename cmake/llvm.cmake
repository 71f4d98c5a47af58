# LLVM's static libraries for x86. Its CMake package would clash with that of another LLVM in a parent
# project, so llvm-config is asked instead.
set(advice "On Debian, install llvm-19-dev, libzstd-dev and zlib1g-dev. Otherwise set PRIMJIT_LLVM_CONFIG to "
           "the llvm-config of LLVM 19, or build without that back end: -DPRIMJIT_WITH_LLVM=OFF. "
           "With pip, write --config-settings=cmake.define.NAME=VALUE")
find_program(PRIMJIT_LLVM_CONFIG NAMES llvm-config-19 llvm-config DOC "The llvm-config of LLVM 19")

function(primjit_ask_llvm result)
  execute_process(COMMAND ${PRIMJIT_LLVM_CONFIG} ${ARGN} OUTPUT_VARIABLE answer RESULT_VARIABLE status ERROR_QUIET)
  if(NOT status EQUAL 0)
    message(FATAL_ERROR "LLVM 19 and its static libraries were not found (${PRIMJIT_LLVM_CONFIG}). " ${advice})
  endif()
  separate_arguments(answer UNIX_COMMAND "${answer}")
  set(${result} ${answer} PARENT_SCOPE)
endfunction()

primjit_ask_llvm(llvm_version --version)
if(NOT llvm_version MATCHES "^19\\.")
  message(FATAL_ERROR "${PRIMJIT_LLVM_CONFIG} is of LLVM ${llvm_version}, expected 19. " ${advice})
endif()
primjit_ask_llvm(llvm_headers --includedir)
primjit_ask_llvm(llvm_libraries --link-static --libfiles x86codegen x86disassembler)
primjit_ask_llvm(llvm_system_libraries --link-static --system-libs x86codegen x86disassembler)

add_library(primjit::llvm_x86 INTERFACE IMPORTED)
target_include_directories(primjit::llvm_x86 INTERFACE ${llvm_headers})
# Of the system libraries that some part of LLVM uses, code generation needs only zlib and zstd.
target_link_libraries(primjit::llvm_x86 INTERFACE ${llvm_libraries} -Wl,--push-state,--as-needed
                                                  ${llvm_system_libraries} -Wl,--pop-state)
target_link_options(primjit::llvm_x86 INTERFACE LINKER:--gc-sections)
