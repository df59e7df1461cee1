// Hooks on the rest of DAT. Flags and masks go by their width, and structures by their address, so
// that one signature serves both versions wherever the arguments agree.
#include <array>
#include <cstdarg>
#include <tuple>

#include "interposer/agent.h"
#include "interposer/check/dat.h"
#include "interposer/check/graveyard.h"
#include "interposer/dat/evd_fill.h"
#include "interposer/dat/overflow.h"
#include "interposer/dat/records.h"
#include "interposer/inventory.h"
#include "interposer/verbs/objects.h"

namespace fabric::interposer {
namespace {

using rules::Stream;
using Mask = std::uint64_t;
using Count = DAT_COUNT;
using Cookie = DAT_CONTEXT;
using Data = const void*;

constinit std::uint64_t ia_serials = 0;

template <typename Call>
DAT_RETURN open_ia(const Call& call, const char* name, Count length, Handle* async, Handle* out,
                   DAT_UINT32 major, DAT_UINT32 minor, unsigned thread_safe) {
  const bool makes_async = async != nullptr && *async == nullptr;  // else it is another IA's
  const DAT_RETURN result = call.around(nullptr, [&] {
    const InsideRegistry inside;
    const check::InsideProvider making;
    return call.next(name, length, async, out, major, minor, thread_safe);
  });
  if (result != DAT_SUCCESS || current_run() == nullptr) return result;

  add_item({.kind = Object::kIa, .handle = ia_key(call.abi, *out)});
  Evd* own_async = nullptr;
  {
    const Lock lock(Domain::kDat);
    Ia& ia = ias.insert(ia_key(call.abi, *out), [&](Ia& opened) {
      opened.handle = *out;
      opened.abi = call.abi;
      opened.serial = ++ia_serials;
    });
    if (makes_async) own_async = ia.async = &track_evd(lock, ia, *async, DAT_EVD_ASYNC_FLAG);
  }
  watch_board();
  expect_event(own_async, Stream::kAsync);
  return result;
}

void forget_children(std::uint64_t ia_serial) {
  remove_items_of(ia_serial);
  const Lock lock(Domain::kDat);
  evds.for_each([&](const Evd& evd) {
    if (evd.ia_serial == ia_serial) evds.erase(handle_of(evd.handle));
  });
  eps.for_each([&](const Ep& ep) {
    if (ep.ia_serial == ia_serial) eps.erase(handle_of(ep.handle));
  });
}

template <typename Call>
DAT_RETURN close_ia(const Call& call, Handle handle, unsigned flags) {
  std::uint64_t serial = 0;
  const auto prepare = [&](const Lock& lock, Ia& ia) {
    serial = ia.serial;
    ia.closing = true;
    evds.for_each([&](Evd& evd) {
      if (evd.ia_serial == serial) end_overflow(lock, evd);
    });
    // For the trace, since few programs ever read it.
    if (ia.async != nullptr) collect(lock, *ia.async);
  };
  return call.around(handle, [&] {
    const InsideRegistry inside;
    const std::uint64_t key = ia_key(call.abi, handle);
    if (const Ia* ia = check::checking() ? ias.find(key) : nullptr) check::closing(*ia);
    const DAT_RETURN result = free_item(Object::kIa, key, [&] {
      return ias.retire(
          key, prepare, [&] { return call.next(handle, flags); },
          [](Ia& ia) { ia.closing = false; });
    });
    if (result == DAT_SUCCESS && serial != 0) forget_children(serial);
    return result;
  });
}

std::uint64_t serial_of_ia(Abi abi, Handle handle) {
  const Ia* ia = ias.find(ia_key(abi, handle));
  return ia != nullptr ? ia->serial : 0;
}

// Enters in the inventory what a call has made on an IA, if it succeeded.
DAT_RETURN made(DAT_RETURN result, Object kind, const Handle* out, std::uint64_t ia_serial) {
  if (result == DAT_SUCCESS && ia_serial != 0) {
    add_item({.kind = kind, .handle = handle_of(*out), .owner = ia_serial});
    if (check::checking()) check::made_dat_object(kind, *out);
  }
  return result;
}

template <typename Call, typename... Arguments>
DAT_RETURN make(Object kind, const Handle* out, const Call& call, Handle ia,
                Arguments... arguments) {
  const check::InsideProvider making;
  return made(call(ia, arguments...), kind, out, serial_of_ia(call.abi, ia));
}

template <typename Call>
DAT_RETURN make_rmr(const Call& call, Handle pz, Handle* out) {
  const DAT_RETURN result = call(pz, out);
  if (current_run() == nullptr) return result;
  return made(result, Object::kRmr, out,
              find_item(Object::kPz, handle_of(pz)).value_or(Item{}).owner);
}

template <typename Call>
DAT_RETURN unmake(Object kind, const Call& call, Handle handle) {
  const DAT_RETURN result = free_item(kind, handle_of(handle), [&] { return call(handle); });
  if (result == DAT_SUCCESS && check::checking()) check::freed(kind, handle);
  return result;
}

// Makes a call on an EP that leads to an event on one of its EVDs, and notes the QP that it uses.
template <typename Call, typename... Arguments>
FABRIC_HOT DAT_RETURN on_ep(Handle handle, std::atomic<Evd*> Ep::*evd, const Call& call,
                            Arguments... arguments) {
  Ep* ep = eps.find(handle);
  if (ep == nullptr) return call(arguments...);
  expect_event((ep->*evd).load(std::memory_order_relaxed),
               evd == &Ep::connection ? Stream::kConnection : Stream::kDto);
  touched_qp = nullptr;
  const DAT_RETURN result = call(arguments...);
  // A post may be the last use of the EP, if another thread reaps it; our record is still there.
  if (touched_qp != nullptr && ep->conn.load(std::memory_order_relaxed) == 0) {
    ep->qp = touched_qp;
    conn_of(*ep);
  }
  if (evd == &Ep::connection) record_ep_state(handle);
  return result;
}

template <typename Call, typename... Arguments>
DAT_RETURN make_ep(const Handle* out, Handle srq, const Call& call, Handle ia, Handle pz,
                   Handle receives, Handle requests, Handle connection, Arguments... arguments) {
  touched_qp = nullptr;
  const DAT_RETURN result =
      make(Object::kEp, out, call, ia, pz, receives, requests, connection, arguments...);
  const std::uint64_t ia_serial = serial_of_ia(call.abi, ia);
  if (result != DAT_SUCCESS || ia_serial == 0) return result;
  const Lock lock(Domain::kDat);
  eps.insert(handle_of(*out), [&](Ep& ep) {
    ep.handle = *out;
    ep.ia = ias.find(ia_key(call.abi, ia));
    ep.ia_serial = ia_serial;
    ep.receives = evds.find(receives);
    ep.requests = evds.find(requests);
    ep.connection = evds.find(connection);
    ep.qp = touched_qp;
    if (check::checking()) check::made_ep(ep, srq);
  });
  return result;
}

template <typename Call>
DAT_RETURN modify_ep(const Call& call, Handle handle, Mask mask, const DAT_EP_PARAM* parameters) {
  const DAT_RETURN result = call(handle, mask, parameters);
  Ep* ep = eps.find(handle);
  if (result != DAT_SUCCESS || ep == nullptr) return result;
  // 1.2 lacks the member `comm`, which takes 8 bytes and one bit of the mask before these.
  const bool old = call.abi == Abi::kDat1;
  const auto update = [&](std::atomic<Evd*>& evd, Mask bit, std::size_t offset) {
    if ((mask & (old ? bit >> 1 : bit)) == 0) return;
    const char* field = reinterpret_cast<const char*>(parameters) + offset - (old ? 8 : 0);
    evd = evds.find(*reinterpret_cast<const Handle*>(field));
  };
  update(ep->receives, DAT_EP_FIELD_RECV_EVD_HANDLE, offsetof(DAT_EP_PARAM, recv_evd_handle));
  update(ep->requests, DAT_EP_FIELD_REQUEST_EVD_HANDLE, offsetof(DAT_EP_PARAM, request_evd_handle));
  update(ep->connection, DAT_EP_FIELD_CONNECT_EVD_HANDLE,
         offsetof(DAT_EP_PARAM, connect_evd_handle));
  if (check::checking()) check::made_ep(*ep);
  return result;
}

template <typename Call>
DAT_RETURN reset_ep(const Call& call, Handle handle) {
  const DAT_RETURN result = call(handle);
  if (Ep* ep = eps.find(handle); ep != nullptr && result == DAT_SUCCESS) {
    record_ep_state(handle);
    ep->qp = nullptr;
    ep->conn = 0;
    if (check::checking()) check::was_reset(handle);
  }
  return result;
}

template <typename Call>
DAT_RETURN disconnect_ep(const Call& call, Handle handle, unsigned flags) {
  const DAT_RETURN result = on_ep(handle, &Ep::connection, call, handle, flags);
  if (result == DAT_SUCCESS && check::checking()) check::disconnected(handle);
  return result;
}

template <typename Call>
DAT_RETURN get_ep_status(const Call& call, Handle handle, void* state, DAT_BOOLEAN* receives_idle,
                         DAT_BOOLEAN* requests_idle) {
  const DAT_RETURN result = call(handle, state, receives_idle, requests_idle);
  if (result == DAT_SUCCESS && check::checking()) {
    check::idled(handle, receives_idle != nullptr && *receives_idle != DAT_FALSE,
                 requests_idle != nullptr && *requests_idle != DAT_FALSE);
  }
  return result;
}

// A call that posts to an EP. `transfer` says what, for --check.
template <typename Call, typename... Arguments>
[[gnu::always_inline]] inline DAT_RETURN post_on_ep(const check::Transfer& transfer,
                                                    const Call& call, Arguments... arguments) {
  const auto evd = transfer.op == check::Op::kReceive ? &Ep::receives : &Ep::requests;
  return check::post(call.abi, transfer, [=, handle = transfer.handle] {
    return on_ep(handle, evd, call, arguments...);
  });
}

template <typename Call>
DAT_RETURN free_ep(const Call& call, Handle handle) {
  return eps.retire(
      handle_of(handle), [](const Lock&, Ep& ep) { ep.freeing = true; },
      [&] { return unmake(Object::kEp, call, handle); }, [](Ep& ep) { ep.freeing = false; });
}

// The rules are met before it listens, since the first request may come at once.
template <typename Call, typename... Arguments>
DAT_RETURN make_service_point(Object kind, Handle evd, const Handle* out, const Call& call,
                              Arguments... arguments) {
  expect_event(evds.find(evd), Stream::kCr);
  return make(kind, out, call, arguments...);
}

using Posted = check::Op;
constexpr auto kConnection = &Ep::connection;

}  // namespace

// clang-format off
FABRIC_DAT_HOOK(dat_ia_openv, (const char* name, Count length, Handle* async, Handle* out,
                               DAT_UINT32 major, DAT_UINT32 minor, unsigned thread_safe),
                open_ia(call, name, length, async, out, major, minor, thread_safe))
FABRIC_DAT_HOOK(dat_ia_query, (Handle ia, Handle* async, Mask mask, void* out, Mask mask2, void* out2),
                call(ia, async, mask, out, mask2, out2))
FABRIC_DAT_HOOK(dat_ia_close, (Handle ia, unsigned flags), close_ia(call, ia, flags))
FABRIC_DAT_HOOK(dat_set_consumer_context, (Handle any, Cookie context), call(any, context))
FABRIC_DAT_HOOK(dat_get_consumer_context, (Handle any, void* out), call(any, out))
FABRIC_DAT_HOOK(dat_get_handle_type, (Handle any, void* out), call(any, out))

FABRIC_DAT_HOOK(dat_cno_create, (Handle ia, DAT_OS_WAIT_PROXY_AGENT agent, Handle* out),
                make(Object::kCno, out, call, ia, agent, out))
FABRIC_DAT_HOOK(dat_cno_modify_agent, (Handle cno, DAT_OS_WAIT_PROXY_AGENT agent), call(cno, agent))
FABRIC_DAT_HOOK(dat_cno_query, (Handle cno, Mask mask, void* out), call(cno, mask, out))
FABRIC_DAT_HOOK(dat_cno_free, (Handle cno), unmake(Object::kCno, call, cno))

FABRIC_DAT_HOOK(dat_pz_create, (Handle ia, Handle* out), make(Object::kPz, out, call, ia, out))
FABRIC_DAT_HOOK(dat_pz_query, (Handle pz, Mask mask, void* out), call(pz, mask, out))
FABRIC_DAT_HOOK(dat_pz_free, (Handle pz), unmake(Object::kPz, call, pz))

FABRIC_DAT1_HOOK(dat_lmr_create, (Handle ia, unsigned type, DAT_REGION_DESCRIPTION region, DAT_VLEN length,
                                  Handle pz, unsigned rights, Handle* out, void* lkey, void* rkey,
                                  void* size, void* address),
                 make(Object::kLmr, out, call, ia, type, region, length, pz, rights, out, lkey, rkey,
                      size, address))
FABRIC_DAT2_HOOK(dat_lmr_create, (Handle ia, unsigned type, DAT_REGION_DESCRIPTION region, DAT_VLEN length,
                                  Handle pz, unsigned rights, unsigned va_type, Handle* out, void* lkey,
                                  void* rkey, void* size, void* address),
                 make(Object::kLmr, out, call, ia, type, region, length, pz, rights, va_type, out, lkey,
                      rkey, size, address))
FABRIC_DAT_HOOK(dat_lmr_query, (Handle lmr, Mask mask, void* out), call(lmr, mask, out))
FABRIC_DAT_HOOK(dat_lmr_sync_rdma_read, (Handle ia, Data iov, DAT_VLEN count), call(ia, iov, count))
FABRIC_DAT_HOOK(dat_lmr_sync_rdma_write, (Handle ia, Data iov, DAT_VLEN count), call(ia, iov, count))
FABRIC_DAT_HOOK(dat_lmr_free, (Handle lmr), unmake(Object::kLmr, call, lmr))

FABRIC_DAT_HOOK(dat_rmr_create, (Handle pz, Handle* out), make_rmr(call, pz, out))
FABRIC_DAT1_HOOK(dat_rmr_bind, (Handle rmr, Data range, unsigned rights, Handle ep, Cookie cookie,
                                unsigned flags, void* rkey),
                 post_on_ep({ep, Posted::kOther, 0, nullptr, cookie.as_64, flags, nullptr, rmr},
                           call, rmr, range, rights, ep, cookie, flags, rkey))
FABRIC_DAT2_HOOK(dat_rmr_bind, (Handle rmr, Handle lmr, Data range, unsigned rights, unsigned va_type,
                                Handle ep, Cookie cookie, unsigned flags, void* rkey),
                 post_on_ep({ep, Posted::kOther, 0, nullptr, cookie.as_64, flags, nullptr, rmr},
                           call, rmr, lmr, range, rights, va_type, ep, cookie, flags, rkey))
FABRIC_DAT_HOOK(dat_rmr_query, (Handle rmr, Mask mask, void* out), call(rmr, mask, out))
FABRIC_DAT_HOOK(dat_rmr_free, (Handle rmr), unmake(Object::kRmr, call, rmr))

FABRIC_DAT_HOOK(dat_psp_create, (Handle ia, DAT_CONN_QUAL port, Handle evd, unsigned flags, Handle* out),
                make_service_point(Object::kPsp, evd, out, call, ia, port, evd, flags, out))
FABRIC_DAT_HOOK(dat_psp_create_any, (Handle ia, void* port, Handle evd, unsigned flags, Handle* out),
                make_service_point(Object::kPsp, evd, out, call, ia, port, evd, flags, out))
FABRIC_DAT_HOOK(dat_psp_query, (Handle psp, Mask mask, void* out), call(psp, mask, out))
FABRIC_DAT_HOOK(dat_psp_free, (Handle psp), unmake(Object::kPsp, call, psp))
FABRIC_DAT_HOOK(dat_rsp_create, (Handle ia, DAT_CONN_QUAL port, Handle ep, Handle evd, Handle* out),
                make_service_point(Object::kRsp, evd, out, call, ia, port, ep, evd, out))
FABRIC_DAT_HOOK(dat_rsp_query, (Handle rsp, Mask mask, void* out), call(rsp, mask, out))
FABRIC_DAT_HOOK(dat_rsp_free, (Handle rsp), unmake(Object::kRsp, call, rsp))

FABRIC_DAT_HOOK(dat_cr_query, (Handle cr, Mask mask, void* out), call(cr, mask, out))
FABRIC_DAT_HOOK(dat_cr_accept, (Handle cr, Handle ep, Count size, Data data),
                on_ep(ep, kConnection, call, cr, ep, size, data))
FABRIC_DAT1_HOOK(dat_cr_reject, (Handle cr), call(cr))
FABRIC_DAT2_HOOK(dat_cr_reject, (Handle cr, Count size, Data data), call(cr, size, data))
FABRIC_DAT_HOOK(dat_cr_handoff, (Handle cr, DAT_CONN_QUAL port), call(cr, port))

FABRIC_DAT_HOOK(dat_ep_create, (Handle ia, Handle pz, Handle receives, Handle requests,
                                Handle connection, Data attr, Handle* out),
                make_ep(out, nullptr, call, ia, pz, receives, requests, connection, attr, out))
FABRIC_DAT_HOOK(dat_ep_create_with_srq, (Handle ia, Handle pz, Handle receives, Handle requests,
                                         Handle connection, Handle srq, Data attr, Handle* out),
                make_ep(out, srq, call, ia, pz, receives, requests, connection, srq, attr, out))
FABRIC_DAT_HOOK(dat_ep_query, (Handle ep, Mask mask, void* out), call(ep, mask, out))
FABRIC_DAT_HOOK(dat_ep_modify, (Handle ep, Mask mask, const DAT_EP_PARAM* parameters),
                modify_ep(call, ep, mask, parameters))
FABRIC_DAT_HOOK(dat_ep_connect, (Handle ep, Data address, DAT_CONN_QUAL port, DAT_TIMEOUT timeout,
                                 Count size, Data data, unsigned qos, unsigned flags),
                on_ep(ep, kConnection, call, ep, address, port, timeout, size, data, qos, flags))
FABRIC_DAT_HOOK(dat_ep_dup_connect, (Handle ep, Handle model, DAT_TIMEOUT timeout, Count size,
                                     Data data, unsigned qos),
                on_ep(ep, kConnection, call, ep, model, timeout, size, data, qos))
FABRIC_DAT_HOOK(dat_ep_disconnect, (Handle ep, unsigned flags), disconnect_ep(call, ep, flags))
FABRIC_DAT_HOOK(dat_ep_post_send, (Handle ep, Count count, Data iov, Cookie cookie, unsigned flags),
                post_on_ep({ep, Posted::kSend, count, iov, cookie.as_64, flags},
                           call, ep, count, iov, cookie, flags))
FABRIC_DAT_HOOK(dat_ep_post_recv, (Handle ep, Count count, Data iov, Cookie cookie, unsigned flags),
                post_on_ep({ep, Posted::kReceive, count, iov, cookie.as_64},
                           call, ep, count, iov, cookie, flags))
FABRIC_DAT_HOOK(dat_ep_post_rdma_read, (Handle ep, Count count, Data iov, Cookie cookie, Data remote,
                                        unsigned flags),
                post_on_ep({ep, Posted::kRead, count, iov, cookie.as_64, flags, remote},
                           call, ep, count, iov, cookie, remote, flags))
FABRIC_DAT_HOOK(dat_ep_post_rdma_write, (Handle ep, Count count, Data iov, Cookie cookie, Data remote,
                                         unsigned flags),
                post_on_ep({ep, Posted::kWrite, count, iov, cookie.as_64, flags, remote},
                           call, ep, count, iov, cookie, remote, flags))
FABRIC_DAT_HOOK(dat_ep_get_status, (Handle ep, void* state, DAT_BOOLEAN* receives, DAT_BOOLEAN* requests),
                get_ep_status(call, ep, state, receives, requests))
FABRIC_DAT_HOOK(dat_ep_recv_query, (Handle ep, void* count, void* span), call(ep, count, span))
FABRIC_DAT_HOOK(dat_ep_set_watermark, (Handle ep, Count soft, Count hard), call(ep, soft, hard))
FABRIC_DAT_HOOK(dat_ep_reset, (Handle ep), reset_ep(call, ep))
FABRIC_DAT_HOOK(dat_ep_free, (Handle ep), free_ep(call, ep))

FABRIC_DAT_HOOK(dat_srq_create, (Handle ia, Handle pz, void* attr, Handle* out),
                make(Object::kDatSrq, out, call, ia, pz, attr, out))
FABRIC_DAT_HOOK(dat_srq_query, (Handle srq, Mask mask, void* out), call(srq, mask, out))
FABRIC_DAT_HOOK(dat_srq_post_recv, (Handle srq, Count count, Data iov, Cookie cookie),
                check::post(call.abi, {srq, Posted::kReceive, count, iov, cookie.as_64},
                            [&] { return call(srq, count, iov, cookie); }))
FABRIC_DAT_HOOK(dat_srq_resize, (Handle srq, Count length), call(srq, length))
FABRIC_DAT_HOOK(dat_srq_set_lw, (Handle srq, Count mark), call(srq, mark))
FABRIC_DAT_HOOK(dat_srq_free, (Handle srq), unmake(Object::kDatSrq, call, srq))

// The calls that 2.0 added. Only our own registry exports them.
FABRIC_DAT2_HOOK(dat_cno_fd_create, (Handle ia, void* fd, Handle* out),
                 make(Object::kCno, out, call, ia, fd, out))
FABRIC_DAT2_HOOK(dat_cno_trigger, (Handle cno, Handle* out), call(cno, out))
FABRIC_DAT2_HOOK(dat_rmr_create_for_ep, (Handle pz, Handle* out), make_rmr(call, pz, out))
FABRIC_DAT2_HOOK(dat_csp_create, (Handle ia, Data comm, Data address, Handle evd, Handle* out),
                 make_service_point(Object::kCsp, evd, out, call, ia, comm, address, evd, out))
FABRIC_DAT2_HOOK(dat_csp_query, (Handle csp, Mask mask, void* out), call(csp, mask, out))
FABRIC_DAT2_HOOK(dat_csp_free, (Handle csp), unmake(Object::kCsp, call, csp))
FABRIC_DAT2_HOOK(dat_ep_common_connect, (Handle ep, Data address, DAT_TIMEOUT timeout, Count size,
                                         Data data),
                 on_ep(ep, kConnection, call, ep, address, timeout, size, data))
FABRIC_DAT2_HOOK(dat_ep_post_send_with_invalidate, (Handle ep, Count count, Data iov, Cookie cookie,
                                                    unsigned flags, unsigned invalidates,
                                                    DAT_UINT32 rkey),
                 post_on_ep({ep, Posted::kSend, count, iov, cookie.as_64, flags},
                           call, ep, count, iov, cookie, flags, invalidates, rkey))
FABRIC_DAT2_HOOK(dat_ep_post_rdma_read_to_rmr, (Handle ep, Data local, Cookie cookie, Data remote,
                                                unsigned flags),
                 post_on_ep({ep, Posted::kRead, 0, nullptr, cookie.as_64, flags},
                           call, ep, local, cookie, remote, flags))
// clang-format on

// No function takes its arguments as a va_list, so we pass on as many words as any operation has.
// Those that the caller did not give are read from its frame, and never used.
asm(".symver fabric_extension_op, dat_extension_op@@DAT_2.0");
FABRIC_HOOK __attribute__((no_sanitize("address"))) DAT_RETURN fabric_extension_op(Handle handle,
                                                                                   int op, ...) {
  std::array<std::uintptr_t, 14> words{};
  va_list arguments;
  va_start(arguments, op);
  for (std::uintptr_t& word : words) word = va_arg(arguments, std::uintptr_t);
  va_end(arguments);

  const auto next = reinterpret_cast<decltype(&fabric_extension_op)>(
      next_address<"dat_extension_op", find_in<Abi::kDat2>>());
  const auto call = [&] {
    return DatCall<Handle>{Abi::kDat2, "dat_extension_op", nullptr}.around(handle, [&] {
      const InsideRegistry inside;
      return std::apply([&](auto... word) { return next(handle, op, word...); }, words);
    });
  };
  const std::optional<check::Transfer> transfer =
      check::checking() ? check::transfer_in(handle, op, words) : std::nullopt;
  return transfer ? check::post(Abi::kDat2, *transfer, call) : call();
}

}  // namespace fabric::interposer
