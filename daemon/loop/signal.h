#pragma once

#include <memory>
#include <vector>

#include "absl/functional/any_invocable.h"

namespace ibfab {

// Keeps a listener connected. It may outlive its signal.
using Connection = std::shared_ptr<void>;

// Tells listeners on one thread, in the order in which they connected. A listener may connect and
// disconnect listeners, itself included.
template <typename... Args>
class Signal {
 public:
  using Listener = absl::AnyInvocable<void(Args...)>;

  [[nodiscard]] Connection Connect(Listener listener) {
    if (listeners_.size() == listeners_.capacity()) {
      std::erase_if(listeners_, [](const auto& weak) { return weak.expired(); });
    }
    auto connection = std::make_shared<Listener>(std::move(listener));
    listeners_.push_back(connection);
    return connection;
  }

  void Emit(Args... args) {
    for (const auto& weak : std::vector(listeners_)) {
      if (const auto listener = weak.lock()) (*listener)(args...);
    }
  }

 private:
  std::vector<std::weak_ptr<Listener>> listeners_;
};

}  // namespace ibfab
