minrisk_test(server_test
  SOURCES committer_test.cc components_test.cc registry_test.cc resources_test.cc store_test.cc
  LIBRARIES minrisk_service_layer)
target_compile_definitions(server_test PRIVATE
  POSTGRES_SCRIPT="${PROJECT_SOURCE_DIR}/tests/postgres.sh")
