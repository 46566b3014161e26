#include "daemon/mad/mad.h"

#include "absl/strings/str_format.h"

namespace ibfab {
namespace {

absl::string_view Meaning(uint16_t status) {
  if ((status & kStatusBusy) != 0) return "busy";
  if ((status & kStatusRedirect) != 0) return "redirected";
  switch (status & 0x1c) {
    case 0x04:
      return "class version not supported";
    case 0x08:
      return "method not supported";
    case 0x0c:
      return "method and attribute not supported";
    case 0x1c:
      return "invalid field or modifier";
    default:
      return "refused";
  }
}

}  // namespace

Mad Mad::Request(MgmtClass mgmt_class, uint8_t class_version, Method method, uint16_t attribute,
                 uint32_t modifier) {
  Mad mad;
  mad.Set(kBaseVersion, 1);
  mad.Set(kClass, static_cast<uint8_t>(mgmt_class));
  mad.Set(kClassVersion, class_version);
  mad.set_method(method);
  mad.Set(kAttribute, attribute);
  mad.Set(kModifier, modifier);
  return mad;
}

absl::Status CheckMadStatus(uint16_t status) {
  if (status == 0) return absl::OkStatus();
  return Fail(kMadStatus, absl::StrFormat("%s (MAD status 0x%04x)", Meaning(status), status),
              status);
}

}  // namespace ibfab
