find_package(GTest REQUIRED)
include(GoogleTest)

# Defines a GoogleTest program from SOURCES that links LIBRARIES, and registers its tests.
function(minrisk_test name)
  cmake_parse_arguments(PARSE_ARGV 1 arg "" "" "SOURCES;LIBRARIES")
  add_executable(${name} ${arg_SOURCES})
  target_include_directories(${name} PRIVATE ${PROJECT_SOURCE_DIR})
  target_link_libraries(${name} PRIVATE ${arg_LIBRARIES} GTest::gmock_main minrisk_warnings)
  # Tests spend far longer compiling than running.
  target_compile_options(${name} PRIVATE -O0)
  minrisk_enable_unity_build(${name})
  gtest_discover_tests(${name} DISCOVERY_MODE PRE_TEST)
endfunction()

add_subdirectory(core)
add_subdirectory(fuzz)
if(MINRISK_BUILD_PROGRAMS)
  add_subdirectory(client)
  add_subdirectory(clients/cpp)
  add_subdirectory(races)
  add_subdirectory(server)
  add_subdirectory(stress)
  # For the linter. A test builds the examples against an installed package.
  add_library(cpp_examples OBJECT EXCLUDE_FROM_ALL
    ../examples/cpp/decide.cc ../examples/cpp/score_in_process.cc)
  target_link_libraries(cpp_examples PRIVATE minrisk_client minrisk_core)
endif()
