#pragma once

#include <chrono>
#include <string>

namespace minrisk {

// Connection settings. The connection uses TLS, unless the host is loopback and neither `ca` nor
// `cert` is set, or `plaintext` is set.
struct ClientOptions {
  // Returns the defaults, overridden by MINRISK_SERVER, MINRISK_TOKEN, MINRISK_CA, MINRISK_CERT,
  // MINRISK_KEY and MINRISK_PLAINTEXT.
  static ClientOptions FromEnvironment();

  // HOST:PORT. Calls are balanced round-robin over the host's addresses.
  std::string server = "127.0.0.1:50051";
  std::string token;
  std::string ca;    // A PEM file of trusted CA certificates, replacing the system's.
  std::string cert;  // PEM files that identify this client, for mutual TLS.
  std::string key;
  bool plaintext = false;
  // The deadline of each call. Uploads, imports, exports and watches have no deadline.
  std::chrono::milliseconds timeout = std::chrono::seconds(30);
};

}  // namespace minrisk
