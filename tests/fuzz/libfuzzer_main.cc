// fuzzer --target=NAME [LIBFUZZER_FLAG...] DIR      writes the seeds to DIR, and fuzzes
// fuzzer --target=NAME FILE                         prints one input, and checks it
// fuzzer                                            lists the targets

#include <algorithm>
#include <filesystem>
#include <fstream>
#include <iostream>
#include <sstream>

#include "absl/strings/str_cat.h"
#include "absl/strings/strip.h"
#include "tbb/global_control.h"
#include "tests/fuzz/target.h"

// NOLINTBEGIN(readability-identifier-naming): libFuzzer names these.
extern "C" size_t LLVMFuzzerMutate(uint8_t* data, size_t size, size_t max_size);

namespace minrisk::fuzz {
namespace {

FuzzTarget target;

absl::string_view ToStringView(const uint8_t* data, size_t size) {
  return {reinterpret_cast<const char*>(data), size};
}

void MutateBytes(std::string& bytes) {
  const size_t size = bytes.size();
  bytes.resize(size + 64);
  bytes.resize(LLVMFuzzerMutate(reinterpret_cast<uint8_t*>(bytes.data()), size, bytes.size()));
}

}  // namespace

// NOLINTNEXTLINE(readability-non-const-parameter)
extern "C" int LLVMFuzzerInitialize(int* argc, char*** argv) {
  absl::string_view name = *argc > 2 ? (*argv)[1] : "";
  if (!absl::ConsumePrefix(&name, "--target=") ||
      !GetTargetFactories().contains(std::string(name))) {
    for (const auto& [target_name, factory] : GetTargetFactories())
      std::cout << target_name << "\n" << std::flush;
    std::_Exit(*argc == 1 ? EXIT_SUCCESS : EXIT_FAILURE);
  }
  // A single thread makes the coverage of each input deterministic.
  static const tbb::global_control kOneThread(tbb::global_control::max_allowed_parallelism, 1);
  target = GetTargetFactories()[std::string(name)]();
  const std::filesystem::path path = (*argv)[*argc - 1];
  if (std::filesystem::is_directory(path)) {
    for (int index = 0; const std::string& seed : target.EncodeSeeds()) {
      std::ofstream(path / absl::StrCat("seed-", index++)) << seed;
    }
  } else if (std::filesystem::is_regular_file(path)) {
    std::cerr << target.DescribeInput((std::ostringstream() << std::ifstream(path).rdbuf()).str());
  } else {
    std::cerr << "The last argument must be a directory or a file.\n";
    std::_Exit(EXIT_FAILURE);
  }
  return 0;
}

extern "C" int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
  target.CheckInput(ToStringView(data, size));
  return 0;
}

extern "C" size_t LLVMFuzzerCustomMutator(uint8_t* data, size_t size, size_t max_size,
                                          unsigned seed) {
  const std::string mutant = target.MutateInput(ToStringView(data, size), seed, MutateBytes);
  if (mutant.empty() || mutant.size() > max_size) return size;
  std::ranges::copy(mutant, data);
  return mutant.size();
}
// NOLINTEND(readability-identifier-naming)

}  // namespace minrisk::fuzz
