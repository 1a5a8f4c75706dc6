# A compiler that is newer than the system's has its own libstdc++, which its programs need.
# Static linking would put a second C++ runtime beside the one that gRPC and protobuf load.

set(compiler_directories ${CMAKE_CXX_IMPLICIT_LINK_DIRECTORIES})
list(FILTER compiler_directories EXCLUDE REGEX "^(/usr)?/lib(64)?(/|$)|/sysroot/")
find_file(compiler_runtime libstdc++.so.6 PATHS ${compiler_directories} NO_DEFAULT_PATH NO_CACHE)
if(compiler_runtime)
  # For tests and benchmarks, which are not installed.
  list(APPEND CMAKE_BUILD_RPATH ${compiler_directories})
endif()

# Makes the targets in ARGN load a copy of libstdc++ from ../lib/minrisk, built or installed.
function(minrisk_bundle_runtime)
  if(NOT compiler_runtime)
    return()
  endif()
  set(directory ${PROJECT_BINARY_DIR}/lib/minrisk)
  file(MAKE_DIRECTORY ${directory})
  execute_process(
    COMMAND ${CMAKE_STRIP} --strip-unneeded ${compiler_runtime} -o ${directory}/libstdc++.new
    COMMAND_ERROR_IS_FATAL ANY)
  # Its RPATH is relative to the compiler's layout, and here would point outside the install.
  file(RPATH_REMOVE FILE ${directory}/libstdc++.new)
  # A rename, because a running server may have the previous copy mapped.
  file(RENAME ${directory}/libstdc++.new ${directory}/libstdc++.so.6)
  install(DIRECTORY ${directory} DESTINATION lib COMPONENT programs)
  set_target_properties(${ARGN} PROPERTIES
    BUILD_WITH_INSTALL_RPATH ON
    INSTALL_RPATH $ORIGIN/../lib/minrisk
    INSTALL_RPATH_USE_LINK_PATH ON)
endfunction()
