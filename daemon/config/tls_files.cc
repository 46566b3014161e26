#include "daemon/config/tls_files.h"

#include <openssl/err.h>
#include <openssl/ssl.h>

#include <array>
#include <memory>

#include "absl/strings/str_cat.h"
#include "common/options/secrets.h"
#include "common/text.h"

namespace ibfab {
namespace {

absl::Status Unusable(absl::string_view key, const std::string& path) {
  std::array<char, 256> cause{};
  ERR_error_string_n(ERR_get_error(), cause.data(), cause.size());
  ERR_clear_error();
  return absl::InvalidArgumentError(
      absl::StrCat(key, ": cannot use ", Printable(path), ": ", cause.data()));
}

}  // namespace

absl::Status CheckTlsFiles(const TlsSettings& tls) {
  if (const auto key = ReadSecretFile(tls.key); !key.ok()) {
    return absl::InvalidArgumentError(absl::StrCat("tls.key: ", key.status().message()));
  }
  const std::unique_ptr<SSL_CTX, decltype(&SSL_CTX_free)> context(SSL_CTX_new(TLS_server_method()),
                                                                  SSL_CTX_free);
  // A daemon cannot ask for a passphrase.
  SSL_CTX_set_default_passwd_cb(context.get(), [](char*, int, int, void*) { return 0; });
  if (SSL_CTX_use_certificate_chain_file(context.get(), tls.certificate.c_str()) != 1) {
    return Unusable("tls.certificate", tls.certificate);
  }
  if (SSL_CTX_use_PrivateKey_file(context.get(), tls.key.c_str(), SSL_FILETYPE_PEM) != 1 ||
      SSL_CTX_check_private_key(context.get()) != 1) {
    return Unusable("tls.key", tls.key);
  }
  if (SSL_CTX_load_verify_locations(context.get(), tls.client_ca.c_str(), nullptr) != 1) {
    return Unusable("tls.client_ca", tls.client_ca);
  }
  return absl::OkStatus();
}

}  // namespace ibfab
