#include "server/base/crypto.h"

#include <array>
#include <span>
#include <stdexcept>

#include "absl/strings/escaping.h"
#include "openssl/evp.h"
#include "openssl/rand.h"
#include "openssl/sha.h"

namespace minrisk::server {
namespace {

std::string EncodeHex(std::span<const unsigned char> bytes) {
  return absl::BytesToHexString({reinterpret_cast<const char*>(bytes.data()), bytes.size()});
}

}  // namespace

std::string ComputeSha256(absl::string_view bytes) {
  // Fetching the algorithm takes longer than hashing a token.
  static const EVP_MD* const kAlgorithm = EVP_MD_fetch(nullptr, "SHA256", nullptr);
  std::array<unsigned char, SHA256_DIGEST_LENGTH> digest{};
  if (EVP_Digest(bytes.data(), bytes.size(), digest.data(), nullptr, kAlgorithm, nullptr) != 1) {
    throw std::runtime_error("OpenSSL cannot hash");
  }
  return EncodeHex(digest);
}

std::string GenerateRandomId() {
  std::array<unsigned char, 16> bytes{};
  if (RAND_bytes(bytes.data(), bytes.size()) != 1) {
    throw std::runtime_error("OpenSSL cannot generate random bytes");
  }
  return EncodeHex(bytes);
}

}  // namespace minrisk::server
