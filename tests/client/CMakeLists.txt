minrisk_test(cli_test
  SOURCES table_reader_test.cc settings_test.cc table_spool_test.cc table_writer_test.cc
  LIBRARIES minrisk_cli_io)

minrisk_test(client_test SOURCES client_test.cc LIBRARIES minrisk_client)
target_compile_definitions(client_test PRIVATE
  MINRISK_SERVER_PROGRAM="$<TARGET_FILE:minrisk-server>")
add_dependencies(client_test minrisk-server)
