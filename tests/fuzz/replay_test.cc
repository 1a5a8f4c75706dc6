// Runs the fuzz targets without a fuzzing engine, on a deterministic set of mutants of each seed.

#include <ranges>

#include "gtest/gtest.h"
#include "tests/fuzz/target.h"

namespace minrisk::fuzz {
namespace {

class FuzzTargetTest : public testing::TestWithParam<std::string> {};

TEST_P(FuzzTargetTest, AcceptsSeedsAndPreservesInvariantsOnMutants) {
  constexpr uint64_t kMutantCount = 1000;
  const FuzzTarget target = GetTargetFactories()[GetParam()]();
  std::vector<std::string> accepted = target.EncodeSeeds();
  const size_t seed_count = accepted.size();
  for (const std::string& seed : accepted) {
    ASSERT_TRUE(target.CheckInput(seed)) << target.DescribeInput(seed);
  }
  Random random;
  for (uint64_t i = 0; i < kMutantCount; ++i) {
    const std::string mutant = target.MutateInput(accepted[random() % accepted.size()], i, {});
    ASSERT_NO_THROW(if (target.CheckInput(mutant)) accepted.push_back(mutant))
        << target.DescribeInput(mutant);
  }
  // Mutants must cover both input validation and the code after it.
  EXPECT_GT(accepted.size() - seed_count, kMutantCount / 20);
  EXPECT_LT(accepted.size() - seed_count, kMutantCount);
}

std::vector<std::string> ListTargetNames() {
  const auto names = std::views::keys(GetTargetFactories());
  return {names.begin(), names.end()};
}

INSTANTIATE_TEST_SUITE_P(, FuzzTargetTest, testing::ValuesIn(ListTargetNames()),
                         [](const auto& param_info) { return param_info.param; });

}  // namespace
}  // namespace minrisk::fuzz
