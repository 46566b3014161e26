#pragma once

#include "absl/status/status.h"
#include "daemon/config/config.h"

namespace ibfab {

// Checks that the key is private, that it matches the certificate, and that the authorities load.
// gRPC would start with bad files and only fail each handshake.
absl::Status CheckTlsFiles(const TlsSettings& tls);

// Also true if `certificate` is not one in PEM form. Thread-safe.
bool HasExpired(absl::string_view certificate);

}  // namespace ibfab
