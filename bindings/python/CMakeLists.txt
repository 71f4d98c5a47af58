# The Python package. Installed as the component `python`, it has its own copy of the library and the command.
execute_process(COMMAND ${Python_EXECUTABLE} -m nanobind --cmake_dir OUTPUT_VARIABLE nanobind_ROOT
                OUTPUT_STRIP_TRAILING_WHITESPACE)
find_package(nanobind CONFIG REQUIRED)

nanobind_add_module(primjit_python NB_STATIC NB_SUPPRESS_WARNINGS NB_DOMAIN primjit
  convert.cpp memory.cpp memory_desc.cpp module.cpp names.cpp primitives.cpp sequence.cpp settings.cpp
  ../host_threads.cpp)
set_target_properties(nanobind-static PROPERTIES EXPORT_COMPILE_COMMANDS OFF)  # It is not ours to lint.
primjit_compile_options(primjit_python)
target_include_directories(primjit_python PRIVATE ${PROJECT_SOURCE_DIR})
target_link_libraries(primjit_python PRIVATE primjit fmt::fmt xxhash::header ${CMAKE_DL_LIBS})
set_target_properties(primjit_python PROPERTIES OUTPUT_NAME _native INSTALL_RPATH "$ORIGIN/lib"
                                                LIBRARY_OUTPUT_DIRECTORY ${CMAKE_CURRENT_BINARY_DIR})

set(component COMPONENT python EXCLUDE_FROM_ALL)
install(DIRECTORY primjit DESTINATION . ${component} PATTERN __pycache__ EXCLUDE)
install(TARGETS primjit_python LIBRARY DESTINATION primjit ${component})
install(TARGETS primjit_cli RUNTIME DESTINATION primjit/bin ${component})
install(TARGETS primjit LIBRARY DESTINATION primjit/lib ${component} NAMELINK_SKIP)
install(CODE "set(library $<TARGET_FILE_NAME:primjit>)
              set(soname $<TARGET_SONAME_FILE_NAME:primjit>)" ${component})
install(SCRIPT bundle.cmake ${component})
