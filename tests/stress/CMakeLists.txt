add_executable(stress-load load.cc)
target_link_libraries(stress-load PRIVATE minrisk_client minrisk_warnings)
