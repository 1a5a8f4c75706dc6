add_library(minrisk_client STATIC cpp/client.cc cpp/connection.cc)
target_include_directories(minrisk_client PUBLIC $<BUILD_INTERFACE:${PROJECT_SOURCE_DIR}>)
target_link_libraries(minrisk_client
  PUBLIC minrisk_service_messages absl::function_ref absl::statusor absl::strings
  PRIVATE minrisk_error_details minrisk_services absl::random_random absl::time minrisk_warnings)
minrisk_enable_unity_build(minrisk_client)

find_package(CLI11 CONFIG REQUIRED)
find_package(FastFloat CONFIG REQUIRED)
find_package(Iconv REQUIRED)
find_package(PkgConfig REQUIRED)
pkg_check_modules(utf8proc REQUIRED IMPORTED_TARGET libutf8proc)

# The CLI's input and output code, which does not depend on a server.
add_library(minrisk_cli_io STATIC
  cli/base/json.cc
  cli/base/text.cc
  cli/input/csv_reader.cc
  cli/input/csv_dialect.cc
  cli/input/line_reader.cc
  cli/input/priors.cc
  cli/input/settings.cc
  cli/input/csv_splitter.cc
  cli/input/table_reader.cc
  cli/input/table_spool.cc
  cli/input/totals.cc
  cli/output/evaluation.cc
  cli/output/model_summary.cc
  cli/output/points_card.cc
  cli/output/rounding.cc
  cli/output/table_writer.cc)
target_link_libraries(minrisk_cli_io
  PUBLIC minrisk_core minrisk_service_messages
  PRIVATE Iconv::Iconv PkgConfig::utf8proc absl::str_format absl::time
          FastFloat::fast_float minrisk_warnings)
minrisk_enable_unity_build(minrisk_cli_io)

add_library(minrisk_cli_syntax OBJECT
  cli/syntax/access.cc
  cli/syntax/analysis.cc
  cli/syntax/grammar.cc
  cli/syntax/inference.cc
  cli/syntax/log.cc
  cli/syntax/parser.cc
  cli/syntax/registry.cc
  cli/syntax/train.cc)
target_link_libraries(minrisk_cli_syntax PRIVATE
  minrisk_cli_io minrisk_client CLI11::CLI11 minrisk_warnings)
# Argument parsing is not performance-critical, and CLI11 is slow to compile. The linker reads these
# objects after the program's own, and so prefers the program's copies of inline functions.
target_compile_options(minrisk_cli_syntax PRIVATE -O0)
target_compile_definitions(minrisk_cli_syntax PRIVATE MINRISK_VERSION="${PROJECT_VERSION}")
minrisk_enable_unity_build(minrisk_cli_syntax)

add_executable(minrisk
  cli/commands/access.cc
  cli/commands/score_file.cc
  cli/commands/inference.cc
  cli/commands/drift.cc
  cli/commands/evaluate.cc
  cli/commands/jobs.cc
  cli/commands/log.cc
  cli/commands/models.cc
  cli/commands/pinned_policy.cc
  cli/commands/points.cc
  cli/commands/policies.cc
  cli/commands/report.cc
  cli/commands/result_columns.cc
  cli/commands/sample.cc
  cli/commands/train.cc
  cli/commands/csv_upload.cc
  cli/report/cost_figure.cc
  cli/report/density_section.cc
  cli/report/feature_effects.cc
  cli/report/feature_sections.cc
  cli/report/html.cc
  cli/report/model_sections.cc
  cli/report/page.cc
  cli/report/plane_section.cc
  cli/report/plot.cc
  cli/report/quality_sections.cc
  cli/report/truncation.cc
  cli/report/model_grid.cc
  cli/report/training_sections.cc
  cli/main.cc)
# The report's plots use the core's decision rule and number maps.
target_link_libraries(minrisk PRIVATE
  minrisk_cli_io minrisk_cli_syntax minrisk_client minrisk_core absl::cleanup absl::str_format
  minrisk_warnings)
minrisk_enable_unity_build(minrisk)
