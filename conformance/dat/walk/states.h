// DAT's table of endpoint states, over sets of them: the provider moves on by itself, so a consumer
// knows only which states are possible. Each answer that it gets must fit, and narrows the set.
#pragma once

#include "harness/abi.h"

namespace conformance::walk {

class States {
 public:
  constexpr States() = default;
  constexpr explicit States(DAT_EP_STATE state) : bits_(1U << state) {}

  constexpr States operator|(States other) const { return of(bits_ | other.bits_); }
  constexpr States operator&(States other) const { return of(bits_ & other.bits_); }
  constexpr States operator~() const { return of(~bits_); }
  constexpr explicit operator bool() const { return bits_ != 0; }
  constexpr bool operator==(const States&) const = default;

 private:
  static constexpr States of(unsigned bits) {
    States states;
    states.bits_ = bits;
    return states;
  }

  unsigned bits_ = 0;
};

namespace state {

inline constexpr States kUnconnected{DAT_EP_STATE_UNCONNECTED};
inline constexpr States kConnecting{DAT_EP_STATE_ACTIVE_CONNECTION_PENDING};
inline constexpr States kAccepting{DAT_EP_STATE_COMPLETION_PENDING};
inline constexpr States kConnected{DAT_EP_STATE_CONNECTED};
inline constexpr States kDraining{DAT_EP_STATE_DISCONNECT_PENDING};
inline constexpr States kDisconnected{DAT_EP_STATE_DISCONNECTED};

// These, and all that they can become without a call.
constexpr States onward(States now) {
  if (now & (kConnecting | kAccepting)) now = now | kConnected;
  if (now & (kConnected | kDraining)) now = now | kDisconnected;
  return now;
}

}  // namespace state
}  // namespace conformance::walk
