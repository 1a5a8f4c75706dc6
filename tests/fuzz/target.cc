#include "tests/fuzz/target.h"

#include <stdexcept>

#include "absl/strings/str_cat.h"
#include "google/protobuf/io/coded_stream.h"
#include "google/protobuf/io/zero_copy_stream_impl_lite.h"
#include "google/protobuf/util/delimited_message_util.h"
#include "google/protobuf/wrappers.pb.h"

namespace minrisk::fuzz {

namespace pb = google::protobuf;

std::vector<std::string> FuzzTarget::EncodeSeeds() const {
  std::vector<std::string> inputs;
  inputs.reserve(seeds_.size());
  for (const Seed& seed : seeds_) inputs.push_back(EncodeInput(inputs.size(), seed.messages));
  return inputs;
}

bool FuzzTarget::CheckInput(absl::string_view input) const {
  return seeds_[GetSeedIndex(input)].check(DecodeInput(input));
}

std::string FuzzTarget::MutateInput(absl::string_view input, uint64_t seed,
                                    const ByteMutator& mutate_bytes) const {
  Random random(seed);
  const Messages messages = DecodeInput(input);
  fuzz::MutateMessage(*messages[random() % messages.size()], random, mutate_bytes);
  return EncodeInput(GetSeedIndex(input), messages);
}

std::string FuzzTarget::DescribeInput(absl::string_view input) const {
  std::string text = absl::StrCat("From seed ", GetSeedIndex(input), ":\n");
  for (const auto& message : DecodeInput(input)) {
    absl::StrAppend(&text, message->GetTypeName(), " { ", message->ShortDebugString(), " }\n");
  }
  return text;
}

size_t FuzzTarget::GetSeedIndex(absl::string_view input) const {
  return input.empty() ? 0 : static_cast<uint8_t>(input[0]) % seeds_.size();
}

// A message that fails to parse keeps its value from the seed.
FuzzTarget::Messages FuzzTarget::DecodeInput(absl::string_view input) const {
  pb::io::ArrayInputStream bytes(input.data(), static_cast<int>(input.size()));
  bytes.Skip(1);
  Messages messages;
  for (const auto& seed : seeds_[GetSeedIndex(input)].messages) {
    pb::Message& message = *messages.emplace_back(seed->New());
    if (!pb::util::ParseDelimitedFromZeroCopyStream(&message, &bytes, nullptr))
      message.CopyFrom(*seed);
  }
  return messages;
}

std::string FuzzTarget::EncodeInput(size_t seed, const Messages& messages) {
  std::string input(1, static_cast<char>(seed));
  pb::io::StringOutputStream bytes(&input);
  pb::io::CodedOutputStream coded(&bytes);
  coded.SetSerializationDeterministic(true);
  for (const auto& message : messages) pb::util::SerializeDelimitedToCodedStream(*message, &coded);
  coded.Trim();
  return input;
}

std::map<std::string, FuzzTarget (*)()>& GetTargetFactories() {
  static std::map<std::string, FuzzTarget (*)()> targets;
  return targets;
}

void RequireInvariant(bool condition, absl::string_view invariant) {
  if (!condition) throw std::logic_error(absl::StrCat("expected that ", invariant));
}

bool IsAccepted(const absl::Status& status) {
  if (status.ok()) return true;
  RequireInvariant(absl::IsInvalidArgument(status) || absl::IsFailedPrecondition(status) ||
                       absl::IsResourceExhausted(status),
                   absl::StrCat("the status is a client error, but got ", status.ToString()));
  pb::StringValue text;
  text.set_value(std::string(status.message()));
  RequireInvariant(!text.value().empty(), "an error has a message");
  RequireSerializable(text);
  return false;
}

void RequireOk(const absl::Status& status) {
  RequireInvariant(status.ok(), absl::StrCat("a valid call succeeds, but got ", status.ToString()));
}

void RequireSerializable(const pb::Message& message) {
  const std::unique_ptr<pb::Message> received(message.New());
  RequireInvariant(received->ParseFromString(message.SerializeAsString()), "all text is UTF-8");
}

}  // namespace minrisk::fuzz
