cmake_minimum_required(VERSION 4.4)
project(minrisk_examples LANGUAGES C CXX)
set(CMAKE_CXX_SCAN_FOR_MODULES OFF)

# Uses an installed minrisk if there is one, and otherwise builds it from -DMINRISK_GIT=URL.
include(FetchContent)
FetchContent_Declare(minrisk GIT_REPOSITORY ${MINRISK_GIT} GIT_TAG HEAD FIND_PACKAGE_ARGS)
FetchContent_MakeAvailable(minrisk)

add_executable(decide decide.cc)
target_link_libraries(decide PRIVATE minrisk::client)

add_executable(score_in_process score_in_process.cc)
target_link_libraries(score_in_process PRIVATE minrisk::core)
