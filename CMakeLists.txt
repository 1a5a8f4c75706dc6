cmake_minimum_required(VERSION 3.25)
project(minrisk VERSION 0.1.0 LANGUAGES C CXX)

option(MINRISK_BUILD_PROGRAMS "Build the server and the CLI, not only the core" ON)
option(MINRISK_BUILD_TESTS "Define the test and benchmark programs" OFF)

set(CMAKE_CXX_STANDARD 20)
set(CMAKE_CXX_STANDARD_REQUIRED ON)
set(CMAKE_CXX_EXTENSIONS OFF)
set(CMAKE_RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/bin)

include(cmake/toolchain.cmake)

add_subdirectory(proto)
add_subdirectory(core)
if(MINRISK_BUILD_PROGRAMS)
  add_subdirectory(client)
  add_subdirectory(server)
endif()
if(MINRISK_BUILD_TESTS)
  enable_testing()
  add_subdirectory(tests)
  add_subdirectory(bench)
endif()
