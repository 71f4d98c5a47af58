# libdnnl.so.3: oneDNN's C API on top of ours, compiled against oneDNN's installed headers.
include(headers.cmake)
if(NOT PRIMJIT_DNNL_HEADERS)
  return()
endif()

add_library(primjit_dnnl SHARED
  absent.cpp algorithms.cpp arguments.cpp attributes.cpp boundary.cpp dropout.cpp engine.cpp gemm.cpp layers.cpp
  memory.cpp memory_desc.cpp memory_query.cpp names.cpp normalizations.cpp post_ops.cpp primitive.cpp
  primitive_desc.cpp products.cpp request.cpp request_attributes.cpp rnn.cpp settings.cpp tensors.cpp
  ../host_threads.cpp)
primjit_compile_options(primjit_dnnl)
primjit_list_dnnl_names(${CMAKE_CURRENT_BINARY_DIR}/listed)
target_include_directories(primjit_dnnl PRIVATE ${PROJECT_SOURCE_DIR} ${CMAKE_CURRENT_BINARY_DIR}/listed)
target_include_directories(primjit_dnnl SYSTEM PUBLIC ${PRIMJIT_DNNL_HEADERS})
target_compile_definitions(primjit_dnnl PRIVATE PRIMJIT_VERSION="${PROJECT_VERSION}")
target_precompile_headers(primjit_dnnl PRIVATE <fmt/format.h> <primjit/primjit.hpp>)
target_link_libraries(primjit_dnnl PRIVATE primjit fmt::fmt ${CMAKE_DL_LIBS})

# nodelete: the fork handler and the host's OpenMP threads point into the library after dlclose.
set(exports ${CMAKE_CURRENT_SOURCE_DIR}/exports.map)
target_link_options(primjit_dnnl PRIVATE LINKER:--version-script=${exports} LINKER:-z,nodelete
                                         LINKER:-Bsymbolic-functions LINKER:--no-undefined)
# A folder of its own, so that it stands in for oneDNN only where that is asked for.
set_target_properties(primjit_dnnl PROPERTIES
  OUTPUT_NAME dnnl SOVERSION 3 LINK_DEPENDS ${exports} INSTALL_RPATH "$ORIGIN/../.."
  LIBRARY_OUTPUT_DIRECTORY ${CMAKE_LIBRARY_OUTPUT_DIRECTORY}/primjit/dnnl)
install(TARGETS primjit_dnnl LIBRARY DESTINATION ${CMAKE_INSTALL_LIBDIR}/primjit/dnnl)
