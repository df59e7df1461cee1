// Thin covers over the calls that connect endpoints and post to them.
#include "harness/connection.h"

#include <unistd.h>

#include <atomic>

#include "harness/device.h"
#include "harness/names.h"
#include "harness/tags.h"

namespace conformance {
namespace {

DAT_COUNT count_of(const auto& list) { return static_cast<DAT_COUNT>(list.size()); }

// DAT's signatures lack the const.
void* pointer_to(std::string_view bytes) { return const_cast<char*>(bytes.data()); }

// Tries qualifiers until one is free. Not dat_psp_create_any, which would make every test depend
// on it. The range lies below the ephemeral ports.
template <typename Create>
DAT_CONN_QUAL take_qualifier(Create create, Where where) {
  static std::atomic<DAT_CONN_QUAL> next = 10'000 + getpid() % 1000 * 20;
  for (int tries = 0; tries < 100; ++tries) {
    const DAT_CONN_QUAL qualifier = next++;
    const DAT_RETURN_TYPE type = create(qualifier).type();
    if (type == DAT_SUCCESS) return qualifier;
    if (type != DAT_CONN_QUAL_IN_USE)
      fail("cannot listen: " + name_of("DAT_RETURN_TYPE", type), where);
  }
  fail("no qualifier is free", where);
}

}  // namespace

DAT_EP_ATTR usual_attributes() {
  DAT_EP_ATTR attributes{};
  attributes.max_message_size = attributes.max_rdma_size = 1 << 20;
  attributes.max_recv_dtos = attributes.max_request_dtos = 16;
  attributes.max_recv_iov = attributes.max_request_iov = 4;
  attributes.max_rdma_read_iov = on_iwarp() ? 1 : 4;
  attributes.max_rdma_write_iov = 4;
  attributes.max_rdma_read_in = attributes.max_rdma_read_out = 4;
  attributes.srq_soft_hw = DAT_HW_DEFAULT;
  return attributes;
}

Listener::Listener(const Ia& ia, DAT_PSP_FLAGS flags, DAT_COUNT backlog, Where where)
    : address(ia.address()), evd(ia.new_evd(DAT_EVD_CR_FLAG, backlog, nullptr, where)) {
  qualifier = take_qualifier(
      [&](DAT_CONN_QUAL at) { return dat::psp_create(ia, at, evd, flags, &handle, where); }, where);
}

Listener::Listener(const Ia& ia, DAT_EP_HANDLE reserved, Where where)
    : address(ia.address()), evd(ia.new_evd(DAT_EVD_CR_FLAG, 8, nullptr, where)) {
  qualifier = take_qualifier(
      [&](DAT_CONN_QUAL at) { return dat::rsp_create(ia, at, reserved, evd, &handle, where); },
      where);
}

DAT_CR_HANDLE Listener::next_request(Where where) const {
  return evd.next(DAT_CONNECTION_REQUEST_EVENT, where).event_data.cr_arrival_event_data.cr_handle;
}

#if SUITE_DAT == 2
Listener common_listener(const Ia& ia, Where where) {
  Listener listener;
  listener.address = ia.address();
  listener.qualifier = free_qualifier(ia, where);
  listener.evd = ia.new_evd(DAT_EVD_CR_FLAG, 8, nullptr, where);
  DAT_COMM comm{ia.address()->sa_family, SOCK_STREAM, IPPROTO_TCP};
  dat::csp_create(ia, &comm, Address(address_text(ia.address()), listener.qualifier), listener.evd,
                  &listener.handle, where);
  return listener;
}
#endif

DAT_CONN_QUAL free_qualifier(const Ia& ia, Where where) {
  const Listener probe(ia, DAT_PSP_CONSUMER_FLAG, 1, where);
  dat::psp_free(probe.handle, where);
  dat::evd_free(probe.evd, where);
  return probe.qualifier;
}

Ep::Ep(Ia& ia, const EpOptions& options, Where where) {
  const auto evd = [&](std::optional<DAT_EVD_HANDLE> given, DAT_EVD_FLAGS streams) {
    return given ? Evd{*given} : ia.new_evd(streams, 64, nullptr, where);
  };
  receives = evd(options.receives, DAT_EVD_DTO_FLAG);
  requests = evd(options.requests, kRequestStreams);
  connection = evd(options.connection, DAT_EVD_CONNECTION_FLAG);
  DAT_PZ_HANDLE pz = options.pz.value_or(ia.pz);
  memory = ia.new_memory(4096, DAT_MEM_PRIV_ALL_FLAG, pz, where);
  if (options.srq) {
    dat::ep_create_with_srq(ia, pz, receives, requests, connection, options.srq,
                            &options.attributes, &handle, where);
  } else {
    dat::ep_create(ia, pz, receives, requests, connection, &options.attributes, &handle, where);
  }
}

Result Ep::connect(const Listener& to, std::string_view private_data, DAT_TIMEOUT timeout,
                   Where where) const {
  return dat::ep_connect(handle, to.address, to.qualifier, timeout, count_of(private_data),
                         pointer_to(private_data), DAT_QOS_BEST_EFFORT, DAT_CONNECT_DEFAULT_FLAG,
                         where);
}

Result Ep::accept(DAT_CR_HANDLE request, std::string_view private_data, Where where) const {
  return dat::cr_accept(request, handle, count_of(private_data), pointer_to(private_data), where);
}

Result Ep::disconnect(DAT_CLOSE_FLAGS flags, Where where) const {
  return dat::ep_disconnect(handle, flags, where);
}

Result Ep::send(DAT_UINT64 cookie, DAT_COMPLETION_FLAGS flags, Where where) const {
  return send(cookie, {memory.local()}, flags, where);
}

Result Ep::recv(DAT_UINT64 cookie, DAT_COMPLETION_FLAGS flags, Where where) const {
  return recv(cookie, {memory.local()}, flags, where);
}

Result Ep::read(DAT_UINT64 cookie, DAT_RMR_TRIPLET from, Where where) const {
  return read(cookie, from, {memory.local()}, kNoFlags, where);
}

Result Ep::write(DAT_UINT64 cookie, DAT_RMR_TRIPLET to, Where where) const {
  return write(cookie, to, {memory.local()}, kNoFlags, where);
}

Result Ep::send(DAT_UINT64 cookie, Segments from, DAT_COMPLETION_FLAGS flags, Where where) const {
  return dat::ep_post_send(handle, count_of(from), from.data(), cookie_of(cookie), flags, where);
}

Result Ep::recv(DAT_UINT64 cookie, Segments into, DAT_COMPLETION_FLAGS flags, Where where) const {
  return dat::ep_post_recv(handle, count_of(into), into.data(), cookie_of(cookie), flags, where);
}

Result Ep::read(DAT_UINT64 cookie, DAT_RMR_TRIPLET from, Segments into, DAT_COMPLETION_FLAGS flags,
                Where where) const {
  return dat::ep_post_rdma_read(handle, count_of(into), into.data(), cookie_of(cookie), &from,
                                flags, where);
}

Result Ep::write(DAT_UINT64 cookie, DAT_RMR_TRIPLET to, Segments from, DAT_COMPLETION_FLAGS flags,
                 Where where) const {
  return dat::ep_post_rdma_write(handle, count_of(from), from.data(), cookie_of(cookie), &to, flags,
                                 where);
}

void Ep::is_refused(DAT_UINT64 cookie, Where where) const {
  if (!on_iwarp()) return void(requests.completes(cookie, DAT_DTO_ERR_REMOTE_ACCESS, where));
  const DAT_EVENT event = requests.next(DAT_DTO_COMPLETION_EVENT, where);
  if (event.event_data.dto_completion_event_data.user_cookie.as_64 != cookie)
    fail("the completion is another request's", where);
  eventually([&] { return state(where) == DAT_EP_STATE_DISCONNECTED; }, where);
}

Result Ep::post_bind(DAT_RMR_HANDLE rmr, [[maybe_unused]] const Memory& within,
                     DAT_LMR_TRIPLET range, DAT_MEM_PRIV_FLAGS privileges, DAT_RMR_CONTEXT* context,
                     DAT_COMPLETION_FLAGS flags, Where where) const {
#if SUITE_DAT == 2
  return dat::rmr_bind(rmr, within.handle, &range, privileges, DAT_VA_TYPE_VA, handle,
                       cookie_of(kBindCookie), flags, context, where);
#else
  return dat::rmr_bind(rmr, &range, privileges, handle, cookie_of(kBindCookie), flags, context,
                       where);
#endif
}

void Ep::bind_completes(DAT_RMR_HANDLE rmr, DAT_DTO_COMPLETION_STATUS status, Where where) const {
  const auto got =
      requests.next(DAT_RMR_BIND_COMPLETION_EVENT, where).event_data.rmr_completion_event_data;
  if (got.rmr_handle != rmr || got.user_cookie.as_64 != kBindCookie)
    fail("the completion is not this bind's", where);
  if (got.status != status)
    fail("the bind ended in " + name_of("DAT_DTO_COMPLETION_STATUS", got.status), where);
}

DAT_RMR_CONTEXT Ep::bind(DAT_RMR_HANDLE rmr, size_t offset, size_t length,
                         DAT_MEM_PRIV_FLAGS privileges, Where where) const {
  DAT_RMR_CONTEXT context = 0;
  post_bind(rmr, memory, memory.local(offset, length), privileges, &context, kNoFlags, where);
  bind_completes(rmr, DAT_DTO_SUCCESS, where);
  return context;
}

DAT_CONNECTION_EVENT_DATA Ep::hears(DAT_EVENT_NUMBER number, Where where) const {
  const auto got = connection.next(number, where).event_data.connect_event_data;
  if (got.ep_handle != handle) fail("the event names another endpoint", where);
  // An established connection may already have ended again.
  if (number != DAT_CONNECTION_EVENT_ESTABLISHED && state(where) != DAT_EP_STATE_DISCONNECTED) {
    fail("the event did not leave the endpoint DISCONNECTED", where);
  }
  return got;
}

void Ep::hears_the_peer_leave(Where where) const {
  if (beyond_dat()) return void(hears(DAT_CONNECTION_EVENT_DISCONNECTED, where));
  const DAT_EVENT_NUMBER heard = connection.next(where).event_number;
  if (heard != DAT_CONNECTION_EVENT_DISCONNECTED && heard != DAT_CONNECTION_EVENT_BROKEN)
    fail("got " + name_of("DAT_EVENT_NUMBER", heard) + ", not the end of the connection", where);
}

DAT_EP_STATE Ep::state(Where where) const {
  DAT_EP_STATE state{};
  dat::ep_get_status(handle, &state, nullptr, nullptr, where);
  return state;
}

DAT_EP_PARAM Ep::query(Where where) const {
  DAT_EP_PARAM param{};
  dat::ep_query(handle, DAT_EP_FIELD_ALL, &param, where);
  return param;
}

DAT_CR_PARAM query_request(DAT_CR_HANDLE request, Where where) {
  DAT_CR_PARAM param{};
  dat::cr_query(request, DAT_CR_FIELD_ALL, &param, where);
  return param;
}

Result reject(DAT_CR_HANDLE request, [[maybe_unused]] std::string_view private_data, Where where) {
#if SUITE_DAT == 2
  return dat::cr_reject(request, count_of(private_data), pointer_to(private_data), where);
#else
  return dat::cr_reject(request, where);
#endif
}

void Pair::connect(const Ep& active, const Ep& passive, Where where) const {
  active.connect(listener, {}, DAT_TIMEOUT_INFINITE, where);
  passive.accept(listener.next_request(where), {}, where);
  active.hears(DAT_CONNECTION_EVENT_ESTABLISHED, where);
  passive.hears(DAT_CONNECTION_EVENT_ESTABLISHED, where);
}

void Pair::exchange(Where where) const {
  constexpr DAT_UINT64 kCookie = 0xEC40;
  ++client.memory.data[0];
  server.recv(kCookie, kNoFlags, where);
  client.send(kCookie, kNoFlags, where);
  client.requests.completes(kCookie, DAT_DTO_SUCCESS, where);
  server.receives.completes(kCookie, DAT_DTO_SUCCESS, where);
  if (server.memory.bytes() != client.memory.bytes()) fail("the message was garbled", where);
}

}  // namespace conformance
