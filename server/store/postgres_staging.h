// Keeps payloads out of PostgreSQL's server log, which holds a logged statement's parameters unless
// log_parameter_max_length is 0. Only a privileged role can set that. The input of COPY is never
// logged, so for any other role the values are staged: copied to a temporary table, which the
// statement reads.
#pragma once

#include <cstdint>
#include <span>
#include <string>
#include <vector>

#include "server/store/database.h"

namespace minrisk::server {

// Disables parameter logging for the session, as far as the role's privileges allow.
inline constexpr const char* kDisableParameterLogging = R"sql(DO $$ BEGIN
  SET log_parameter_max_length_on_error = 0;
  BEGIN SET log_parameter_max_length = 0; EXCEPTION WHEN insufficient_privilege THEN NULL; END;
END $$)sql";

// Returns 1 if the current settings can log a statement's parameters, and 0 otherwise.
inline constexpr const char* kSelectLogsParameters = R"sql(SELECT CAST(
  COALESCE(current_setting('auto_explain.log_min_duration', true), '-1') != '-1'
  OR current_setting('log_parameter_max_length') != '0' AND (
    current_setting('log_statement') IN ('mod', 'all')
    OR current_setting('log_min_duration_statement') != '-1'
    OR current_setting('log_min_duration_sample') != '-1'
    OR current_setting('log_transaction_sample_rate') != '0') AS INTEGER))sql";

// Takes StagedStatement::copy_data as its input. The table is truncated at each commit.
inline constexpr const char* kCopyStagedParameters =
    "CREATE TEMPORARY TABLE IF NOT EXISTS staged_parameters (id BIGINT PRIMARY KEY, bytes BYTEA)"
    " ON COMMIT DELETE ROWS; COPY pg_temp.staged_parameters FROM STDIN (FORMAT binary)";

struct StagedStatement {
  std::string copy_data;
  std::string sql;
  std::vector<std::vector<Transaction::SqlParameter>> parameters;  // All are integers.
};

// Replaces each text and blob in `parameters`, which must not be empty, with the id of a staged
// row. The ids follow `last_id`, which is advanced.
StagedStatement StageParameters(const std::string& sql,
                                std::span<const std::vector<Transaction::SqlParameter>> parameters,
                                int64_t& last_id);

}  // namespace minrisk::server
