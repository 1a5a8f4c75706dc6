# The compiler's minimum version, the warnings for the project's targets, and unity builds.

if(CMAKE_CXX_COMPILER_ID STREQUAL GNU AND CMAKE_CXX_COMPILER_VERSION VERSION_LESS 16)
  message(FATAL_ERROR "minrisk needs GCC 16, and ${CMAKE_CXX_COMPILER} is ${CMAKE_CXX_COMPILER_VERSION}.")
endif()

add_library(minrisk_warnings INTERFACE)
target_compile_options(minrisk_warnings INTERFACE -Wall -Wextra -Wshadow -Wnon-virtual-dtor)

# GCC spends a tenth of its time collecting garbage, unless its heap may first grow to 1 GiB.
add_compile_options($<$<CXX_COMPILER_ID:GNU>:--param=ggc-min-heapsize=1048576>)

# Compiles each source directory of `target` as one translation unit. Most compile time goes to
# parsing and instantiating the same Abseil, protobuf and standard templates in every file.
function(minrisk_enable_unity_build target)
  set_target_properties(${target} PROPERTIES
    UNITY_BUILD ${MINRISK_UNITY_BUILD}
    UNITY_BUILD_MODE GROUP)
  get_target_property(sources ${target} SOURCES)
  foreach(source IN LISTS sources)
    cmake_path(GET source PARENT_PATH directory)
    string(MAKE_C_IDENTIFIER "${target}/${directory}" group)
    set_source_files_properties(${source} PROPERTIES UNITY_GROUP ${group})
  endforeach()
endfunction()
