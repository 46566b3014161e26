#include "client/client_options.h"

#include "common/options/addresses.h"

namespace ibfab {

ClientOptions ClientOptions::FromEnvironment() {
  return {.server = Environment("IBFAB_SERVER"),
          .tls_ca = Environment("IBFAB_TLS_CA"),
          .tls_certificate = Environment("IBFAB_TLS_CERT"),
          .tls_key = Environment("IBFAB_TLS_KEY"),
          .tls_server_name = Environment("IBFAB_TLS_SERVER_NAME")};
}

}  // namespace ibfab
