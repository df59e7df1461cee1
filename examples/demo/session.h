// What both ends of the demo need from DAT: an adapter, one endpoint, and registered memory.
#pragma once

#include <dat2/udat.h>

#include <cstddef>
#include <cstdint>
#include <memory>
#include <span>
#include <vector>

namespace demo {

inline constexpr DAT_CONN_QUAL kPort = 7471;
inline constexpr int kMessages = 100;
inline constexpr std::size_t kMessageSize = 4096;

// What a byte of a message must be.
constexpr std::uint8_t pattern(int message, std::size_t offset) {
  return static_cast<std::uint8_t>((message + offset) % 251);
}

// Throws std::runtime_error, with the call and DAT's name for the result, unless it is a success.
void check(DAT_RETURN result, const char* call);

class Session {
 public:
  Session();

  DAT_IA_HANDLE ia() const { return ia_.get(); }
  DAT_EP_HANDLE ep() const { return ep_; }
  DAT_EVD_HANDLE transfers() const { return transfers_; }
  DAT_EVD_HANDLE connection() const { return connection_; }
  DAT_EVD_HANDLE make_evd(int length, DAT_EVD_FLAGS streams) const;

  // Each message has memory of its own, and its number is its cookie.
  std::span<std::uint8_t> bytes(int message);
  void post_send(int message);
  void post_receive(int message);

  // Waits for an event. Throws if the adapter reports an asynchronous error meanwhile.
  DAT_EVENT next_event(DAT_EVD_HANDLE evd) const;

  // Throws unless the next connection event is this one.
  void await(DAT_EVENT_NUMBER wanted) const;

 private:
  // An abrupt close frees everything that belongs to the adapter.
  struct CloseIa {
    void operator()(DAT_IA_HANDLE ia) const { dat_ia_close(ia, DAT_CLOSE_ABRUPT_FLAG); }
  };

  DAT_LMR_TRIPLET segment(int message);
  void check_async_errors() const;

  std::vector<std::uint8_t> memory_;
  std::unique_ptr<void, CloseIa> ia_;
  DAT_EVD_HANDLE async_errors_ = DAT_HANDLE_NULL;
  DAT_EVD_HANDLE transfers_ = DAT_HANDLE_NULL;
  DAT_EVD_HANDLE connection_ = DAT_HANDLE_NULL;
  DAT_EP_HANDLE ep_ = DAT_HANDLE_NULL;
  DAT_LMR_CONTEXT memory_key_ = 0;
};

}  // namespace demo
