// A command that the program wrote to a device node, and the place for its response.
#pragma once

#include <cstring>

#include "device/engine/refusal.h"
#include "device/wire/types.h"

namespace fabric::uabi {

using engine::Refusal;
using engine::refuse;
using engine::require;
using engine::within;

// Structures grow at the end as kernels age, so those from `least` bytes up are filled with zeros.
template <typename T>
void load(wire::Bytes bytes, T& into, std::size_t least = sizeof(T)) {
  require(bytes.size() >= least, ENOSPC);
  std::memset(&into, 0, sizeof into);
  std::memcpy(&into, bytes.data(), std::min(bytes.size(), sizeof into));
}

// Where a classic command wants its response; zero if it has none.
template <typename Request>
std::uint64_t response_address(const Request& request) {
  if constexpr (requires { request.response; }) return request.response;
  return 0;
}

class Reply {
 public:
  // The driver's part follows the core part, wherever that ends, unless `core_size` says where.
  Reply(std::uint64_t address, std::size_t size, std::optional<std::size_t> core_size = {})
      : at_(reinterpret_cast<std::byte*>(address)),
        size_(size),
        extended_(core_size.has_value()),
        core_size_(core_size) {}

  bool is_extended() const { return extended_; }

  // Gives as much as the program has room for, which must be `least`.
  template <typename T>
  void core(const T& response, std::size_t least = sizeof(T)) {
    if (!core_size_) core_size_ = std::min(size_, sizeof response);
    put(0, &response, fitting(response), least);
  }

  template <typename T>
  void driver(const T& response) {
    put(core_size_.value_or(0), &response, sizeof response, 0);
  }

  template <typename T>
  std::uint32_t fitting(const T& response) const {
    return static_cast<std::uint32_t>(std::min(core_size_.value_or(size_), sizeof response));
  }

 private:
  void put(std::size_t offset, const void* data, std::size_t size, std::size_t least) const {
    require(size >= least && offset + size <= size_, ENOSPC);
    require(at_ != nullptr, EFAULT);
    std::memcpy(at_ + offset, data, size);
  }

  std::byte* at_;
  std::size_t size_;
  bool extended_;
  std::optional<std::size_t> core_size_;
};

template <typename File, typename Request>
std::remove_cvref_t<Request> request_taken_by(void (*)(File&, Request, Reply&));

// The structure that a command's handler takes.
template <auto kHandler>
using RequestOf = decltype(request_taken_by(kHandler));

// Handles are never used twice, so a stale one, or one inherited through fork, is always refused.
inline std::uint32_t next_handle() {
  static std::uint32_t last = 0;
  return ++last;
}

}  // namespace fabric::uabi
