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

bool HasExpired(absl::string_view certificate) {
  // Parsing costs more than a whole call, and one client's calls tend to come together.
  thread_local std::string last_text;
  thread_local std::unique_ptr<X509, decltype(&X509_free)> last(nullptr, X509_free);
  if (certificate != last_text) {
    last_text = std::string(certificate);
    BIO* text = BIO_new_mem_buf(certificate.data(), static_cast<int>(certificate.size()));
    last.reset(PEM_read_bio_X509(text, nullptr, nullptr, nullptr));
    BIO_free(text);
  }
  return last == nullptr || X509_cmp_current_time(X509_get0_notAfter(last.get())) <= 0;
}

}  // namespace ibfab
