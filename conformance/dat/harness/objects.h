// DAT's objects, made with one line each. All but the IA are plain values: closing the IA frees
// whatever a test has left. What differs between 1.2 and 2.0 is hidden here.
#pragma once

#include <deque>
#include <string_view>
#include <vector>

#include "harness/calls.h"

namespace conformance {

inline constexpr DAT_COMPLETION_FLAGS kNoFlags = DAT_COMPLETION_DEFAULT_FLAG;
inline constexpr DAT_EVD_FLAGS kRequestStreams = DAT_EVD_DTO_FLAG | DAT_EVD_RMR_BIND_FLAG;
inline constexpr DAT_OS_WAIT_PROXY_AGENT kNoAgent{};

// In microseconds: the timeout for what should happen.
DAT_TIMEOUT patience();

struct Evd {
  DAT_EVD_HANDLE handle = nullptr;
  operator DAT_EVD_HANDLE() const { return handle; }

  DAT_EVENT next(Where where = {}) const;
  DAT_EVENT next(DAT_EVENT_NUMBER expected, Where where = {}) const;
  DAT_DTO_COMPLETION_EVENT_DATA completes(DAT_UINT64 cookie,
                                          DAT_DTO_COMPLETION_STATUS status = DAT_DTO_SUCCESS,
                                          Where where = {}) const;
  void stays_empty(Where where = {}) const;
  // Waits until so many events are queued, and takes none.
  void fills_to(DAT_COUNT count, Where where = {}) const;

  // Software events, which carry a number.
  Result post(uintptr_t number, Where where = {}) const;
  void yields(uintptr_t number, Where where = {}) const;

  DAT_EVD_PARAM query(Where where = {}) const;
};

struct Memory {
  uint8_t* data = nullptr;
  size_t size = 0;
  DAT_LMR_HANDLE handle = nullptr;
  DAT_LMR_CONTEXT lmr_context = 0;
  DAT_RMR_CONTEXT rmr_context = 0;
  DAT_VLEN registered_size = 0;
  DAT_VADDR registered_address = 0;

  DAT_LMR_TRIPLET local(size_t offset = 0, size_t length = 64) const;
  DAT_RMR_TRIPLET remote(size_t offset = 0, size_t length = 64) const;
  // The same bytes, under an RMR's context.
  DAT_RMR_TRIPLET through(DAT_RMR_CONTEXT context, size_t offset = 0, size_t length = 64) const;
  std::string_view bytes(size_t offset = 0, size_t length = 64) const;
  DAT_LMR_PARAM query(Where where = {}) const;
};

// dat_lmr_create, with its outputs in `memory`.
Result create_lmr(DAT_IA_HANDLE ia, DAT_MEM_TYPE type, DAT_REGION_DESCRIPTION region,
                  DAT_VLEN length, DAT_PZ_HANDLE pz, DAT_MEM_PRIV_FLAGS privileges, Memory& memory,
                  Where where = {});

struct Srq {
  DAT_SRQ_HANDLE handle = nullptr;
  Memory memory;
  operator DAT_SRQ_HANDLE() const { return handle; }

  Result recv(DAT_UINT64 cookie, Where where = {}) const;
  DAT_SRQ_PARAM query(Where where = {}) const;
};

// An open IA, with a PZ.
class Ia {
 public:
  explicit Ia(DAT_COUNT async_qlen = 16, Where where = {});
  Ia(const Ia&) = delete;
  Ia& operator=(const Ia&) = delete;
  ~Ia();
  operator DAT_IA_HANDLE() const { return handle; }

  void close(DAT_CLOSE_FLAGS flags = DAT_CLOSE_ABRUPT_FLAG, Where where = {});
  DAT_IA_ADDRESS_PTR address() const { return attr.ia_address_ptr; }

  Evd new_evd(DAT_EVD_FLAGS streams = DAT_EVD_SOFTWARE_FLAG, DAT_COUNT qlen = 32,
              DAT_CNO_HANDLE cno = nullptr, Where where = {}) const;
  DAT_CNO_HANDLE new_cno(DAT_OS_WAIT_PROXY_AGENT agent = kNoAgent, Where where = {}) const;
  DAT_PZ_HANDLE new_pz(Where where = {}) const;
  DAT_RMR_HANDLE new_rmr(Where where = {}) const;
  Srq new_srq(DAT_COUNT buffers = 8, Where where = {});
  // Filled with bytes that no other buffer has. A null zone means `pz`.
  Memory new_memory(size_t size = 4096, DAT_MEM_PRIV_FLAGS privileges = DAT_MEM_PRIV_ALL_FLAG,
                    DAT_PZ_HANDLE zone = nullptr, Where where = {});

  // For optional tests, as needs().
  void needs_rmrs(Where where = {}) const;
  void needs_notification_flags(Where where = {}) const;
  void needs_provided_endpoints(Where where = {}) const;

  // The next event on the async EVD must be this one.
  void reports(DAT_EVENT_NUMBER number, DAT_HANDLE about, DAT_COUNT reason, Where where = {}) const;

  DAT_IA_HANDLE handle = nullptr;
  Evd async;
  DAT_PZ_HANDLE pz = nullptr;
  DAT_IA_ATTR attr{};
  DAT_PROVIDER_ATTR provider{};

 private:
  std::deque<std::vector<uint8_t>> buffers_;
};

// The host part, in numbers.
std::string address_text(const DAT_SOCK_ADDR* address);
// From numbers, IPv4 or IPv6.
struct Address {
  explicit Address(const std::string& host, DAT_CONN_QUAL port = 0);
  operator DAT_IA_ADDRESS_PTR() { return reinterpret_cast<DAT_IA_ADDRESS_PTR>(&storage); }
  sockaddr_storage storage{};
};

}  // namespace conformance
