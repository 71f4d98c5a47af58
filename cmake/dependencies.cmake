# Installed packages come first; what is missing is fetched at a pinned release.
include(FetchContent)

# Provides the package `name`, of `version` or later. Its targets are visible in every folder.
function(primjit_require name version repository tag)
  find_package(${name} ${version} CONFIG QUIET GLOBAL)
  if(${name}_FOUND)
    return()
  endif()
  message(STATUS "${name} ${version} is not installed; fetching ${tag}")
  set(CMAKE_POLICY_DEFAULT_CMP0063 NEW)
  set(CMAKE_POLICY_DEFAULT_CMP0077 NEW)
  set(CMAKE_POLICY_VERSION_MINIMUM 3.5)
  set(CMAKE_POSITION_INDEPENDENT_CODE ON)
  set(BUILD_SHARED_LIBS OFF)
  set(BUILD_TESTING OFF)
  FetchContent_Declare(${name} GIT_REPOSITORY https://github.com/${repository}.git GIT_TAG ${tag}
                       GIT_SHALLOW ON SOURCE_SUBDIR not-added-by-fetch)
  FetchContent_MakeAvailable(${name})
  # Added here, so that the package's install rules stay out of our prefix.
  string(TOLOWER ${name} lower)
  add_subdirectory(${${lower}_SOURCE_DIR} ${${lower}_BINARY_DIR} EXCLUDE_FROM_ALL SYSTEM)
endfunction()

# Makes `target` stand for a library that is used through `header` alone. `folder` is where the
# repository keeps it.
function(primjit_require_header target header repository tag folder)
  if(TARGET ${target})
    return()
  endif()
  string(REGEX REPLACE "::.*" "" name ${target})
  find_path(PRIMJIT_${name}_INCLUDE_DIR ${header})
  set(include_dir ${PRIMJIT_${name}_INCLUDE_DIR})
  if(NOT include_dir)
    message(STATUS "${header} is not installed; fetching ${tag}")
    FetchContent_Declare(${name} GIT_REPOSITORY https://github.com/${repository}.git GIT_TAG ${tag}
                         GIT_SHALLOW ON SOURCE_SUBDIR not-added-by-fetch)
    FetchContent_MakeAvailable(${name})
    cmake_path(SET include_dir NORMALIZE ${${name}_SOURCE_DIR}/${folder})
  endif()
  add_library(${target} INTERFACE IMPORTED)
  target_include_directories(${target} INTERFACE ${include_dir})
endfunction()

find_package(Threads REQUIRED)
if(NOT TARGET fmt::fmt)
  primjit_require(fmt 9 fmtlib/fmt 9.1.0)
endif()
primjit_require_header(xbyak::xbyak xbyak/xbyak.h herumi/xbyak v6.68 .)
primjit_require_header(xxhash::header xxhash.h Cyan4973/xxHash v0.8.1 .)
target_compile_definitions(xxhash::header INTERFACE XXH_INLINE_ALL=)

if(PRIMJIT_BUILD_COMMAND)
  primjit_require(CLI11 2.1 CLIUtils/CLI11 v2.1.2)
  primjit_require(nlohmann_json 3.11 nlohmann/json v3.11.2)
endif()
if(PRIMJIT_TESTING)
  primjit_require(GTest 1.12 google/googletest v1.14.0)
endif()
