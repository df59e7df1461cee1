// Endpoints, listeners, and the client and server that most tests start from.
#pragma once

#include <optional>

#include "harness/objects.h"

namespace conformance {

using Segments = std::vector<DAT_LMR_TRIPLET>;

// 16 transfers of 4 segments and up to 1 MiB each way, and 4 RDMA reads.
DAT_EP_ATTR usual_attributes();

template <typename Field, typename Value>
DAT_EP_ATTR with(Field DAT_EP_ATTR::*field, Value value,
                 DAT_EP_ATTR attributes = usual_attributes()) {
  attributes.*field = value;
  return attributes;
}

// What is left out, the endpoint gets afresh, or from its IA. A null handle is passed on as such.
struct EpOptions {
  DAT_EP_ATTR attributes = usual_attributes();
  std::optional<DAT_PZ_HANDLE> pz;
  std::optional<DAT_EVD_HANDLE> receives;
  std::optional<DAT_EVD_HANDLE> requests;
  std::optional<DAT_EVD_HANDLE> connection;
  DAT_SRQ_HANDLE srq = nullptr;
};

// A service point and its EVD.
struct Listener {
  Listener() = default;
  // A PSP, at a qualifier that is free.
  explicit Listener(const Ia& ia, DAT_PSP_FLAGS flags = DAT_PSP_CONSUMER_FLAG,
                    DAT_COUNT backlog = 8, Where where = {});
  // An RSP, likewise.
  Listener(const Ia& ia, DAT_EP_HANDLE reserved, Where where = {});

  DAT_CR_HANDLE next_request(Where where = {}) const;

  DAT_HANDLE handle = nullptr;
  DAT_IA_ADDRESS_PTR address = nullptr;
  DAT_CONN_QUAL qualifier = 0;
  Evd evd;
};

#if SUITE_DAT == 2
// A CSP for TCP's port space, at a port that is free.
Listener common_listener(const Ia& ia, Where where = {});
#endif

// A qualifier at which nothing listens.
DAT_CONN_QUAL free_qualifier(const Ia& ia, Where where = {});

// An endpoint with its three EVDs and a buffer.
struct Ep {
  explicit Ep(Ia& ia, const EpOptions& options = {}, Where where = {});
  operator DAT_EP_HANDLE() const { return handle; }

  Result connect(const Listener& to, std::string_view private_data = {},
                 DAT_TIMEOUT timeout = DAT_TIMEOUT_INFINITE, Where where = {}) const;
  Result accept(DAT_CR_HANDLE request, std::string_view private_data = {}, Where where = {}) const;
  Result disconnect(DAT_CLOSE_FLAGS flags = DAT_CLOSE_ABRUPT_FLAG, Where where = {}) const;

  // Without segments, these move the first 64 bytes of `memory`.
  Result send(DAT_UINT64 cookie, DAT_COMPLETION_FLAGS flags = kNoFlags, Where where = {}) const;
  Result recv(DAT_UINT64 cookie, DAT_COMPLETION_FLAGS flags = kNoFlags, Where where = {}) const;
  Result read(DAT_UINT64 cookie, DAT_RMR_TRIPLET from, Where where = {}) const;
  Result write(DAT_UINT64 cookie, DAT_RMR_TRIPLET to, Where where = {}) const;
  Result send(DAT_UINT64 cookie, Segments from, DAT_COMPLETION_FLAGS flags = kNoFlags,
              Where where = {}) const;
  Result recv(DAT_UINT64 cookie, Segments into, DAT_COMPLETION_FLAGS flags = kNoFlags,
              Where where = {}) const;
  Result read(DAT_UINT64 cookie, DAT_RMR_TRIPLET from, Segments into,
              DAT_COMPLETION_FLAGS flags = kNoFlags, Where where = {}) const;
  Result write(DAT_UINT64 cookie, DAT_RMR_TRIPLET to, Segments from,
               DAT_COMPLETION_FLAGS flags = kNoFlags, Where where = {}) const;

  // The peer refuses that read or write. iWARP cannot tell the sender so, whose write may already
  // have succeeded: there the request ends with any status, and so does the connection.
  void is_refused(DAT_UINT64 cookie, Where where = {}) const;

  // The cookie of a bind is kBindCookie.
  Result post_bind(DAT_RMR_HANDLE rmr, const Memory& within, DAT_LMR_TRIPLET range,
                   DAT_MEM_PRIV_FLAGS privileges, DAT_RMR_CONTEXT* context,
                   DAT_COMPLETION_FLAGS flags = kNoFlags, Where where = {}) const;
  void bind_completes(DAT_RMR_HANDLE rmr, DAT_DTO_COMPLETION_STATUS status = DAT_DTO_SUCCESS,
                      Where where = {}) const;
  // Binds to a range of `memory`, and waits for that.
  DAT_RMR_CONTEXT bind(DAT_RMR_HANDLE rmr, size_t offset = 0, size_t length = 64,
                       DAT_MEM_PRIV_FLAGS privileges = DAT_MEM_PRIV_ALL_FLAG,
                       Where where = {}) const;

  // The next connection event must be this one, and must leave the state that goes with it.
  DAT_CONNECTION_EVENT_DATA hears(DAT_EVENT_NUMBER number, Where where = {}) const;
  // DAT does not say whether the peer of a disconnect hears DISCONNECTED, as with us, or BROKEN.
  void hears_the_peer_leave(Where where = {}) const;
  DAT_EP_STATE state(Where where = {}) const;
  DAT_EP_PARAM query(Where where = {}) const;

  DAT_EP_HANDLE handle = nullptr;
  Evd receives;
  Evd requests;
  Evd connection;
  Memory memory;
};

inline constexpr DAT_UINT64 kBindCookie = 0xB17D;

DAT_CR_PARAM query_request(DAT_CR_HANDLE request, Where where = {});
// 1.2 has no private data to reject with.
Result reject(DAT_CR_HANDLE request, std::string_view private_data = {}, Where where = {});

// A transport may pad private data, but only with zeros.
template <typename Carrier>
bool carries(const Carrier& carrier, std::string_view private_data) {
  const std::string_view got(static_cast<const char*>(carrier.private_data),
                             carrier.private_data_size);
  return got.starts_with(private_data) &&
         got.find_first_not_of('\0', private_data.size()) == got.npos;
}

// Two IAs on one adapter. A test may replace either endpoint before it connects them.
struct Pair {
  void connect(Where where = {}) const { connect(client, server, where); }
  void connect(const Ep& active, const Ep& passive, Where where = {}) const;
  // Sends one message from client to server, and checks that it arrives.
  void exchange(Where where = {}) const;

  Ia ia;
  Ia server_ia;
  Ep client{ia};
  Ep server{server_ia};
  Listener listener{server_ia};
};

}  // namespace conformance
