add_library(fuzz_targets OBJECT
  ../core/support.cc
  core_targets.cc
  mutator.cc
  invariants.cc
  seeds.cc
  target.cc)
target_link_libraries(fuzz_targets PUBLIC minrisk_core minrisk_warnings GTest::gmock)
target_compile_options(fuzz_targets PRIVATE -O0)
if(MINRISK_BUILD_PROGRAMS)
  target_sources(fuzz_targets PRIVATE file_target.cc http_target.cc)
  target_link_libraries(fuzz_targets PUBLIC minrisk_cli_io minrisk_http)
endif()
minrisk_enable_unity_build(fuzz_targets)

minrisk_test(fuzz_test SOURCES replay_test.cc LIBRARIES fuzz_targets)

# Defined in every build, so that clang-tidy has its compile flags.
add_executable(fuzzer EXCLUDE_FROM_ALL libfuzzer_main.cc)
target_link_libraries(fuzzer PRIVATE fuzz_targets)

if(MINRISK_LIBFUZZER)
  target_link_options(fuzzer PRIVATE -fsanitize=fuzzer)
  # Coverage feedback and UBSan apply only to the code under test, not to the fuzz harness.
  target_compile_options(fuzz_targets PRIVATE -O1 -fno-sanitize=fuzzer-no-link,undefined)
endif()
