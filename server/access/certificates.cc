#include "server/access/certificates.h"

#include <ctime>
#include <memory>

#include "core/base/errors.h"
#include "core/base/status_macros.h"
#include "openssl/err.h"
#include "openssl/pem.h"
#include "openssl/x509.h"
#include "server/base/files.h"

namespace minrisk::server {
namespace {

// Returns the first `Object` in `pem`, or null.
template <typename Object>
auto ParsePem(const std::string& pem, Object* (*read)(BIO*, Object**, pem_password_cb*, void*),
              void (*free)(Object*)) {
  const std::unique_ptr<BIO, decltype(&BIO_free)> text(
      BIO_new_mem_buf(pem.data(), static_cast<int>(pem.size())), BIO_free);
  const auto no_passphrase = [](char*, int, int, void*) { return -1; };
  std::unique_ptr<Object, decltype(free)> object(read(text.get(), nullptr, no_passphrase, nullptr),
                                                 free);
  ERR_clear_error();
  return object;
}

auto ParseCertificate(const std::string& pem) {
  return ParsePem(pem, PEM_read_bio_X509, X509_free);
}

absl::StatusOr<std::string> ReadCertificateFile(absl::string_view flag, const std::string& path) {
  ASSIGN_OR_RETURN(std::string pem, ReadFile(flag, path));
  if (ParseCertificate(pem) != nullptr) return pem;
  return InvalidArgumentError(flag, " ", path,
                              " holds no certificate. Provide a file in PEM form.");
}

}  // namespace

absl::StatusOr<Certificates> ReadCertificates(const Certificates& paths) {
  if (paths.chain.empty() || paths.key.empty()) {
    return InvalidArgumentError("TLS needs both --tls-cert and --tls-key.");
  }
  Certificates contents;
  ASSIGN_OR_RETURN(contents.chain, ReadCertificateFile("--tls-cert", paths.chain));
  ASSIGN_OR_RETURN(contents.key, ReadFile("--tls-key", paths.key));
  if (!paths.client_ca.empty()) {
    ASSIGN_OR_RETURN(contents.client_ca, ReadCertificateFile("--tls-client-ca", paths.client_ca));
  }
  const auto key = ParsePem(contents.key, PEM_read_bio_PrivateKey, EVP_PKEY_free);
  if (key == nullptr) {
    return InvalidArgumentError(
        "--tls-key ", paths.key,
        " holds no private key. Provide one in PEM form, without a passphrase.");
  }
  if (X509_check_private_key(ParseCertificate(contents.chain).get(), key.get()) != 1) {
    return InvalidArgumentError("--tls-key ", paths.key,
                                " is not the key of the first certificate in ", paths.chain,
                                ". Provide a pair that was made together.");
  }
  return contents;
}

absl::Time GetCertificateExpiry(const Certificates& contents) {
  std::tm time{};
  ASN1_TIME_to_tm(X509_get0_notAfter(ParseCertificate(contents.chain).get()), &time);
  return absl::FromTM(time, absl::UTCTimeZone());
}

}  // namespace minrisk::server
