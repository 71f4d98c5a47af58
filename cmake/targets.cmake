function(primjit_compile_options target)
  # Some frames are larger than the guard page of a thread's stack.
  target_compile_options(${target} PRIVATE -fstack-clash-protection)
  target_compile_options(${target} PRIVATE -Wall -Wextra -Wshadow $<$<BOOL:${PRIMJIT_WERROR}>:-Werror>)
  # Clang warns of GCC 12's own std::stable_sort.
  target_compile_options(${target} PRIVATE $<$<CXX_COMPILER_ID:Clang>:-Wno-deprecated-declarations>)
endfunction()

# One folder of the library. The tests link the same objects, and so reach what the library hides.
function(primjit_add_part name)
  add_library(${name} OBJECT ${ARGN})
  primjit_compile_options(${name})
  target_include_directories(${name} PUBLIC ${PROJECT_SOURCE_DIR} ${PROJECT_SOURCE_DIR}/include)
  target_compile_definitions(${name} PUBLIC PRIMJIT_VERSION="${PROJECT_VERSION}")
  target_link_libraries(${name} PUBLIC fmt::fmt xxhash::header Threads::Threads ${CMAKE_DL_LIBS})
  set_target_properties(${name} PROPERTIES POSITION_INDEPENDENT_CODE ON CXX_VISIBILITY_PRESET hidden
                                           C_VISIBILITY_PRESET hidden VISIBILITY_INLINES_HIDDEN ON)
  set_property(GLOBAL APPEND PROPERTY PRIMJIT_PARTS ${name})
endfunction()

# Lets `target` include each file of device code as a string literal, under the name `<file>.inc`.
function(primjit_embed target)
  foreach(name ${ARGN})
    file(READ ${name} text)
    file(CONFIGURE OUTPUT embedded/${name}.inc CONTENT "R\"embedded(@text@)embedded\"\n" @ONLY)
    set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ${name})
  endforeach()
  target_include_directories(${target} PRIVATE ${CMAKE_CURRENT_BINARY_DIR}/embedded)
endfunction()

# Links every part into `target`.
function(primjit_link_parts target)
  get_property(parts GLOBAL PROPERTY PRIMJIT_PARTS)
  target_link_libraries(${target} PRIVATE ${parts})
endfunction()

function(primjit_add_library)
  add_library(primjit SHARED jit/llvm/lasting.cpp)
  primjit_compile_options(primjit)
  add_library(primjit::primjit ALIAS primjit)
  primjit_link_parts(primjit)
  target_compile_features(primjit PUBLIC cxx_std_20)
  target_include_directories(primjit PUBLIC $<BUILD_INTERFACE:${PROJECT_SOURCE_DIR}/include>
                                            $<INSTALL_INTERFACE:${CMAKE_INSTALL_INCLUDEDIR}>)

  # nodelete: the pool's threads and the fork handlers point into the library after dlclose.
  set(exports ${PROJECT_SOURCE_DIR}/cmake/exports.map)
  target_link_options(primjit PRIVATE LINKER:--version-script=${exports} LINKER:-z,nodelete
                                      LINKER:-z,noexecstack LINKER:-Bsymbolic-functions)
  set_target_properties(primjit PROPERTIES LINK_DEPENDS ${exports} VERSION ${PROJECT_VERSION}
                                           SOVERSION ${PROJECT_VERSION_MAJOR})
endfunction()
