#pragma once

#include <string>

namespace ibfab {

struct ClientOptions {
  // "unix:PATH" or "HOST:PORT", or several of one kind with commas between them. Empty means the
  // caller's own daemon if it runs one, and else the system's. No other address is ever tried.
  std::string server;

  // PEM files. HOST:PORT needs all three, as there is no plaintext TCP.
  std::string tls_ca;
  std::string tls_certificate;
  std::string tls_key;
  // The name that the daemons' certificates must bear. Empty means the first host.
  std::string tls_server_name;

  // From IBFAB_SERVER, IBFAB_TLS_CA, IBFAB_TLS_CERT, IBFAB_TLS_KEY and IBFAB_TLS_SERVER_NAME.
  static ClientOptions FromEnvironment();
};

}  // namespace ibfab
