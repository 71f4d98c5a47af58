# A libcuda.so.1 that interprets PTX. Tests select it with LD_LIBRARY_PATH; it is never installed.
file(GLOB sources CONFIGURE_DEPENDS ptx/*.cpp machine/*.cpp instructions/*.cpp driver/*.cpp)
add_library(primjit_stand_in SHARED ${sources})
primjit_compile_options(primjit_stand_in)
target_include_directories(primjit_stand_in PRIVATE .)
target_link_libraries(primjit_stand_in PRIVATE fmt::fmt Threads::Threads)
# A kernel's multiply and add must stay two roundings on hosts that could fuse them.
target_compile_options(primjit_stand_in PRIVATE -O2 -ftree-vectorize -ffp-contract=off -fno-math-errno)
target_link_options(primjit_stand_in PRIVATE LINKER:-z,nodelete LINKER:--no-undefined)
set_target_properties(primjit_stand_in PROPERTIES OUTPUT_NAME cuda SOVERSION 1 CXX_VISIBILITY_PRESET hidden
                      VISIBILITY_INLINES_HIDDEN ON LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/stand_in)

file(GLOB sources CONFIGURE_DEPENDS tests/*.cpp)
add_executable(primjit_stand_in_tests ${sources})
primjit_compile_options(primjit_stand_in_tests)
target_include_directories(primjit_stand_in_tests PRIVATE .)
target_compile_options(primjit_stand_in_tests PRIVATE -O0)
target_link_libraries(primjit_stand_in_tests PRIVATE primjit_stand_in GTest::gtest_main)
# An RPATH, unlike a RUNPATH, wins over an LD_LIBRARY_PATH that leads to a real driver.
target_link_options(primjit_stand_in_tests PRIVATE LINKER:--disable-new-dtags)
add_test(NAME stand_in COMMAND primjit_stand_in_tests --gtest_brief=1)
