// Tests the client methods that the CLI does not call, against a real server.
#include "client/cpp/client.h"

#include <array>
#include <cmath>
#include <csignal>
#include <cstdio>
#include <filesystem>
#include <memory>
#include <regex>
#include <sstream>
#include <string>

#include "absl/strings/str_cat.h"
#include "gmock/gmock.h"
#include "google/protobuf/util/json_util.h"
#include "gtest/gtest.h"

namespace minrisk {
namespace {

// Unit variances with means 1 and -1, so the log-odds of "good" are 2x.
constexpr const char* kModel = R"({
  "format_version": 1, "classes": ["good", "bad"], "priors": [0.5, 0.5],
  "features": [{"name": "x", "number": {}}],
  "generative": {"densities": [
    {"mixture": {"components": [{"weight": 1, "mean": [1], "variances": [1]}]}},
    {"mixture": {"components": [{"weight": 1, "mean": [-1], "variances": [1]}]}}]}})";

template <typename Request>
Request ParseRequest(const std::string& json) {
  Request request;
  EXPECT_TRUE(google::protobuf::util::JsonStringToMessage(json, &request).ok()) << json;
  return request;
}

class SingleRowClientTest : public testing::Test {
 protected:
  void SetUp() override {
    ASSERT_NE(mkdtemp(directory_.data()), nullptr);
    const std::string command =
        absl::StrCat("echo $$; exec '" MINRISK_SERVER_PROGRAM "' --listen 127.0.0.1:0",
                     " --metrics-listen 127.0.0.1:0 --registry 'sqlite:", directory_, "/db' 2>&1");
    log_ = popen(command.c_str(), "r");  // NOLINT(bugprone-command-processor)
    ASSERT_NE(log_, nullptr);
    server_pid_ = std::stoi(ReadLogLine());
    ReadLogLine();  // "starting"
    const std::string listening_line = ReadLogLine();
    std::smatch address;
    ASSERT_TRUE(std::regex_search(listening_line, address, std::regex(R"re("address":"(.+?)")re")))
        << listening_line;
    ClientOptions options;
    options.server = address[1];
    client_ = std::make_unique<Client>(options);
    std::istringstream json(kModel);
    ASSERT_EQ(client_->ImportModel("m", json).status(), absl::OkStatus());
  }

  void TearDown() override {
    client_.reset();
    if (server_pid_ > 0) kill(server_pid_, SIGTERM);
    if (log_ != nullptr) pclose(log_);
    std::filesystem::remove_all(directory_);
  }

  const Client& client() const { return *client_; }

 private:
  std::string ReadLogLine() {
    std::array<char, 1024> line{};
    return fgets(line.data(), line.size(), log_) == nullptr ? "" : line.data();
  }

  std::string directory_ = testing::TempDir() + "minrisk-XXXXXX";
  FILE* log_ = nullptr;
  pid_t server_pid_ = 0;
  std::unique_ptr<Client> client_;
};

TEST_F(SingleRowClientTest, PredictReturnsThePosterior) {
  const auto response =
      client().Predict(ParseRequest<v1::PredictRequest>(R"({"model":"m","row":{"x":1}})"));

  ASSERT_EQ(response.status(), absl::OkStatus());
  EXPECT_NEAR(response->posterior().at("good"), 1 / (1 + std::exp(-2)), 1e-12);
}

TEST_F(SingleRowClientTest, DecideReturnsTheActionOrTheServerError) {
  auto request =
      ParseRequest<v1::DecideRequest>(R"({"model":"m","policy":"zero_one","row":{"x":-1}})");
  const auto response = client().Decide(request);
  ASSERT_EQ(response.status(), absl::OkStatus());
  EXPECT_EQ(response->action(), "bad");

  request.clear_row();
  const absl::Status error = client().Decide(request).status();
  EXPECT_TRUE(absl::IsInvalidArgument(error));
  EXPECT_THAT(std::string(error.message()), testing::HasSubstr("\"x\""));
}

TEST_F(SingleRowClientTest, ExplainReturnsTheContributions) {
  const auto response =
      client().Explain(ParseRequest<v1::ExplainRequest>(R"({"model":"m","row":{"x":1}})"));

  ASSERT_EQ(response.status(), absl::OkStatus());
  EXPECT_EQ(response->explanation().contrast().class_name(), "bad");
  EXPECT_THAT(response->explanation().contributions(),
              testing::ElementsAre(testing::DoubleNear(-2, 1e-12)));
}

}  // namespace
}  // namespace minrisk
