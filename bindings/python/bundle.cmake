# Leaves the installed library under its soname alone, since a wheel holds no links, and adds those of its
# dependencies that not every Linux has.
set(folder $ENV{DESTDIR}${CMAKE_INSTALL_PREFIX}/primjit/lib)
file(RENAME ${folder}/${library} ${folder}/${soname})
file(GET_RUNTIME_DEPENDENCIES LIBRARIES ${folder}/${soname} RESOLVED_DEPENDENCIES_VAR needed
     PRE_EXCLUDE_REGEXES "^(ld-linux|libc|libdl|libgcc_s|libm|libpthread|librt|libstdc\\+\\+|libz)[-.]")
foreach(file ${needed})
  cmake_path(GET file FILENAME name)
  file(COPY_FILE ${file} ${folder}/${name} ONLY_IF_DIFFERENT)
endforeach()
