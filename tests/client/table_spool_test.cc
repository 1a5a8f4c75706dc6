#include "client/cli/input/table_spool.h"

#include <optional>
#include <string>

#include "gtest/gtest.h"

namespace minrisk::cli {
namespace {

TEST(TableSpool, ReturnsTablesInOrderFromMemoryAndThenFromItsFile) {
  const auto make_table = [](int index) {
    v1::Table table;
    table.set_row_offset(index + 1);
    // The last table would fit in the remaining memory.
    table.add_columns()->set_name(std::string(index == 4 ? 1 : 100, 'x'));
    return table;
  };
  TableSpool spool(/*max_memory_bytes=*/250);
  for (int index = 0; index < 5; ++index) ASSERT_TRUE(spool.PushTable(make_table(index)).ok());

  for (int index = 0; index < 5; ++index) {
    const absl::StatusOr<std::optional<v1::Table>> table = spool.PopTable();
    ASSERT_TRUE(table.ok() && table->has_value());
    EXPECT_EQ((*table)->SerializeAsString(), make_table(index).SerializeAsString());
  }
  EXPECT_FALSE(spool.PopTable().value().has_value());
}

}  // namespace
}  // namespace minrisk::cli
