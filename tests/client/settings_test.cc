#include "client/cli/input/settings.h"

#include "gmock/gmock.h"
#include "gtest/gtest.h"
#include "minrisk/v1/inference.pb.h"
#include "minrisk/v1/options.pb.h"

namespace minrisk::cli {
namespace {

using testing::HasSubstr;

std::string GetSettingError(absl::string_view assignment) {
  v1::Settings settings;
  return std::string(ApplySetting(assignment, settings).message());
}

TEST(ApplySetting, SetsNumbersAndEnumsByName) {
  v1::Settings settings;
  for (const char* text : {"seed=7", "components=3", "width=0.25", "covariance=diagonal"}) {
    ASSERT_TRUE(ApplySetting(text, settings).ok()) << text;
  }

  EXPECT_EQ(settings.seed(), 7);
  EXPECT_EQ(settings.components(), 3);
  EXPECT_EQ(settings.width(), 0.25);
  EXPECT_EQ(settings.covariance(), v1::COVARIANCE_DIAGONAL);
}

TEST(ApplySetting, SetsOneEntryOfAMap) {
  v1::PredictRequest message;

  ASSERT_TRUE(ApplySetting("priors.very.bad=0.5", message).ok());

  EXPECT_EQ(message.priors().at("very.bad"), 0.5);
  EXPECT_THAT(ApplySetting("priors=1", message).ToString(), HasSubstr("priors.COLUMN=VALUE"));
}

TEST(ApplySetting, ReportsInvalidAssignmentsWithSuggestions) {
  EXPECT_THAT(GetSettingError("componets=2"), HasSubstr("Did you mean \"components\"?"));
  EXPECT_THAT(GetSettingError("covariance=diagonl"), HasSubstr("Did you mean \"diagonal\"?"));
  EXPECT_THAT(GetSettingError("components=2.5"), HasSubstr("\"2.5\" is not a 32-bit integer"));
  EXPECT_THAT(GetSettingError("seed"), HasSubstr("KEY=VALUE"));
}

}  // namespace
}  // namespace minrisk::cli
