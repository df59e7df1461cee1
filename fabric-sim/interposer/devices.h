// Which of its node's devices a call is about.
#pragma once

#include <infiniband/verbs.h>

#include <string_view>
#include <utility>

#include "interposer/process.h"

namespace fabric::interposer {

inline bool is_iwarp(const ibv_context* context) {
  return context != nullptr && context->device->transport_type == IBV_TRANSPORT_IWARP;
}

// Only on sim can a node have several. There the device's file, `uverbs1`, ends in its index.
inline rules::Device device_of(const ibv_device* device) {
  if (device == nullptr) return rules::Device::kNone;
  return rules::device_at(on_kernel() ? 0 : std::string_view(device->dev_name).back() - '0');
}

// Names the device for as long as it lives, for what is decided further down in the same call.
class OnDevice {
 public:
  explicit OnDevice(const ibv_device* device) : outer_(std::exchange(current_, device)) {}
  explicit OnDevice(const ibv_context* context)
      : OnDevice(context != nullptr ? context->device : nullptr) {}
  OnDevice(const OnDevice&) = delete;
  ~OnDevice() { current_ = outer_; }

  static rules::Device current() {
    return current_run() != nullptr ? device_of(current_) : rules::Device::kNone;
  }

 private:
  static inline constinit thread_local const ibv_device* current_ = nullptr;
  const ibv_device* outer_;
};

}  // namespace fabric::interposer
