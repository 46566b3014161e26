#pragma once

#include "absl/status/status.h"
#include "common/time.h"
#include "daemon/mad/address.h"
#include "daemon/mad/mad.h"

namespace ibfab {

// A port's MAD layer, with the rules of Linux's umad and no RMPP of its own.
class Transport {
 public:
  // Told what arrives, and never from inside Send.
  class Listener {
   public:
    virtual void OnMad(const Address& from, const Mad& mad) = 0;
    // The kernel has given up on this request and would discard a plain reply to it.
    virtual void OnSendTimeout(uint32_t tid) = 0;

   protected:
    ~Listener() = default;
  };

  virtual ~Transport() = default;

  // Sends once. A reply gets through only during `timeout`, unless it is an RMPP packet. Use a
  // timeout of zero for everything that expects no reply.
  virtual absl::Status Send(const Address& to, const Mad& mad, Duration timeout) = 0;

  // Asks for unsolicited MADs. ALREADY_EXISTS means that another process on this port has them.
  virtual absl::Status Claim(MgmtClass mgmt_class, uint8_t class_version, Method method) = 0;
};

}  // namespace ibfab
