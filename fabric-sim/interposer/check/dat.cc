#include "interposer/check/dat.h"

#include <cstring>

#include "interposer/check/contents.h"
#include "interposer/check/graveyard.h"
#include "interposer/check/tools.h"
#include "interposer/dat/records.h"

namespace fabric::interposer::check {
namespace {

// A local and a remote triplet lie alike.
ibv_sge triplet_at(Abi abi, const void* list, std::size_t index) {
  if (abi == Abi::kDat2) {
    const DAT_LMR_TRIPLET& triplet = static_cast<const DAT_LMR_TRIPLET*>(list)[index];
    return {triplet.virtual_address, triplet.segment_length, triplet.lmr_context};
  }
  struct OldTriplet {
    std::uint32_t context, pad;
    std::uint64_t address, length;
  };
  const OldTriplet& triplet = static_cast<const OldTriplet*>(list)[index];
  return {triplet.address, static_cast<std::uint32_t>(std::min<std::uint64_t>(triplet.length, ~0U)),
          triplet.context};
}

std::shared_ptr<Collector> collector_of(const Session& session, const Evd* evd) {
  return evd != nullptr ? shared_in(session->collectors, evd->handle) : nullptr;
}

void give_up_on(Session& session, const void* owner) {
  for (const auto& [handle, endpoint] : session->endpoints) {
    if (endpoint->owner != owner) continue;
    break_endpoint(session, *endpoint);
    if (endpoint->srq) write_off(session, endpoint->srq->queue);
  }
}

// The program can tell the two queues of an EP apart only by their EVDs and its own cookies.
void complete_transfer(Session& session, Endpoint& endpoint, const Collector* evd,
                       const Completion& completion) {
  Queue& receives = endpoint.srq ? endpoint.srq->queue : endpoint.receives;
  bool may_be_receive = endpoint.receives.collector.get() == evd;
  bool may_be_request = endpoint.sends.collector.get() == evd;
  if (may_be_receive && may_be_request) {
    may_be_request = expects(endpoint.sends, completion.id);
    may_be_receive = expects(receives, completion.id) || !may_be_request;
  }
  if (may_be_request) complete_send(session, endpoint, completion);
  if (may_be_receive && may_be_request) receives.numbered = false;
  if (may_be_receive) {
    complete_receive(session, endpoint,
                     {completion.id, may_be_request ? 0 : completion.length, completion.here});
  }
}

void take_transfer(Session& session, const Evd& evd, DAT_EVENT& event, const CallStack* here) {
  DAT_DTO_COMPLETION_EVENT_DATA& data = event.event_data.dto_completion_event_data;
  const bool bind = event.event_number == DAT_RMR_BIND_COMPLETION_EVENT;
  const auto binder = bind ? session->binders.find(data.ep_handle) : session->binders.end();
  Endpoint* endpoint = record_in(
      session->endpoints, binder != session->binders.end() ? binder->second : data.ep_handle);
  if (endpoint == nullptr) {
    // OFA's provider names no EP in the completion of an SRQ's receive.
    for (const auto& [handle, srq] : session->shared_queues) write_off(session, srq->queue);
    return;
  }
  const std::uint64_t cookie = data.user_cookie.as_64;
  if (data.status != DAT_DTO_SUCCESS) {
    complete_in_error(session, *endpoint, {cookie}, data.status == DAT_DTO_ERR_FLUSHED);
    if (!bind && evd.abi == Abi::kDat2) {
      mark_undefined(Range::of(&data.transfered_length, sizeof data.transfered_length));
    }
  } else if (bind) {
    complete_send(session, *endpoint, {cookie, 0, here});
  } else {
    // An extension's event may be for a write with immediate, which leaves the buffer alone.
    const bool plain = event.event_number == DAT_DTO_COMPLETION_EVENT;
    complete_transfer(session, *endpoint, record_in(session->collectors, evd.handle),
                      {cookie, plain ? transferred_length(evd.abi, event) : 0, here});
  }
}

}  // namespace

DatPost::DatPost(Abi abi, const Transfer& transfer)
    : work_{.op = transfer.op,
            .signalled =
                transfer.op == Op::kReceive || (transfer.flags & DAT_COMPLETION_SUPPRESS_FLAG) == 0,
            .fenced = (transfer.flags & DAT_COMPLETION_BARRIER_FENCE_FLAG) != 0,
            .id = transfer.cookie,
            .stack = current_stack()},
      outer_(std::exchange(Post::of_dat, &post_)) {
  std::uint64_t room = ~std::uint64_t{0};
  if (transfer.remote != nullptr) {
    const ibv_sge remote = triplet_at(abi, transfer.remote, 0);
    work_.remote = remote.addr;
    work_.rkey = remote.lkey;
    if (fetches(work_.op)) room = work_.op == Op::kRead ? remote.length : sizeof(std::uint64_t);
  }
  const auto count = static_cast<std::size_t>(transfer.count);
  if (transfer.local != nullptr && count <= segments_.size()) {
    for (std::size_t i = 0; i < count; ++i) {
      ibv_sge& segment = segments_[i] = triplet_at(abi, transfer.local, i);
      segment.length = static_cast<std::uint32_t>(std::min<std::uint64_t>(segment.length, room));
      room -= segment.length;
    }
    work_.local = std::span(segments_).first(count);
  }

  Session session;
  if (!session) return;
  if (const std::shared_ptr<Endpoint> ep = shared_in(session->endpoints, transfer.handle)) {
    Queue& queue = work_.op == Op::kReceive ? ep->receives : ep->sends;
    if (!queue.collector) return;  // without an EVD, nothing would ever hand it back
    if (transfer.rmr != nullptr) session->binders[transfer.rmr] = transfer.handle;
    post_.begin(ep, queue);
  } else if (const auto srq = shared_in(session->shared_queues, transfer.handle);
             srq && work_.op == Op::kReceive) {
    post_.begin(srq, srq->queue);
  } else {
    return;
  }
  post_.add(session, work_);
}

DAT_RETURN DatPost::end(DAT_RETURN result) {
  Post::of_dat = outer_;
  post_.end(result == DAT_SUCCESS ? Post::kAll : 0);
  return result;
}

std::optional<Transfer> transfer_in(Handle handle, int op, std::span<const std::uintptr_t> words) {
  const auto pointer = [&](std::size_t i) { return reinterpret_cast<const void*>(words[i]); };
  const auto flags = [&](std::size_t i) { return static_cast<unsigned>(words[i]); };
  const auto count = static_cast<DAT_COUNT>(words[0]);
  // The first four of DAT_IB_OP.
  enum { kFetchAndAdd, kCompareAndSwap, kWriteImmediate, kSendDatagram };
  switch (op) {
    case kFetchAndAdd:
      return {{handle, Op::kAtomic, 1, pointer(1), words[2], flags(4), pointer(3)}};
    case kCompareAndSwap:
      return {{handle, Op::kAtomic, 1, pointer(2), words[3], flags(5), pointer(4)}};
    case kWriteImmediate:
      return {{handle, Op::kWriteImmediate, count, pointer(1), words[2], flags(5), pointer(3)}};
    case kSendDatagram: return {{handle, Op::kSend, count, pointer(1), words[3], flags(4)}};
    default: return std::nullopt;
  }
}

void made_evd(Abi abi, Handle evd) {
  DAT_EVD_PARAM parameters{};
  if (FABRIC_DAT(abi, dat_evd_query)(evd, DAT_EVD_FIELD_EVD_QLEN, &parameters) != DAT_SUCCESS)
    return;
  const CallStack* stack = current_stack();
  const Session session;
  if (!session) return;
  std::shared_ptr<Collector>& collector = session->collectors[evd];
  session->graves.erase(evd);
  if (!collector) collector = std::make_shared<Collector>();
  collector->size = parameters.evd_qlen;
  collector->created = stack;
}

void made_dat_object(Object kind, Handle handle) {
  const Session session;
  if (!session) return;
  session->graves.erase(handle);
  if (kind != Object::kDatSrq) return;
  std::shared_ptr<SharedQueue>& srq = session->shared_queues[handle];
  if (!srq) srq = std::make_shared<SharedQueue>();
  srq->queue.of_dat = true;
}

void made_ep(const Ep& ep, Handle srq) {
  Session session;
  if (!session) return;
  std::shared_ptr<Endpoint>& endpoint = session->endpoints[ep.handle];
  if (!endpoint) endpoint = std::make_shared<Endpoint>();
  endpoint->owner = ep.ia;
  for (const auto& [queue, evd] : {std::pair(&endpoint->sends, ep.requests.load()),
                                   std::pair(&endpoint->receives, ep.receives.load())}) {
    std::shared_ptr<Collector> collector = collector_of(session, evd);
    if (queue->collector != collector) write_off(session, *queue);
    queue->collector = std::move(collector);
    queue->of_dat = true;
  }
  attach(*endpoint, shared_in(session->shared_queues, srq));
}

void took_event(const Evd& evd, DAT_EVENT& event) {
  const CallStack* here = current_stack();
  Session session;
  if (!session) return;
  if (has_unseen_receives.load(std::memory_order_relaxed)) look_at_receives(session, here, false);
  const rules::Stream stream = stream_of(event);
  if (stream == rules::Stream::kDto) {
    take_transfer(session, evd, event, here);
  } else if (stream == rules::Stream::kConnection) {
    Endpoint* endpoint =
        record_in(session->endpoints, event.event_data.connect_event_data.ep_handle);
    if (endpoint != nullptr && event.event_number != DAT_CONNECTION_EVENT_ESTABLISHED) {
      break_endpoint(session, *endpoint);
    }
  } else if (event.event_number == DAT_ASYNC_ERROR_EVD_OVERFLOW ||
             event.event_number == DAT_ASYNC_ERROR_IA_CATASTROPHIC) {
    give_up_on(session, evd.ia);  // since completions are lost
  }
}

void idled(Handle ep, bool receives, bool requests) {
  Session session;
  Endpoint* endpoint = session ? record_in(session->endpoints, ep) : nullptr;
  if (endpoint != nullptr && receives) write_off(session, endpoint->receives);
  if (endpoint != nullptr && requests) write_off(session, endpoint->sends);
}

void disconnected(Handle ep) {
  Session session;
  Endpoint* endpoint = session ? record_in(session->endpoints, ep) : nullptr;
  if (endpoint != nullptr) break_endpoint(session, *endpoint);
}

void was_reset(Handle ep) {
  Session session;
  Endpoint* endpoint = session ? record_in(session->endpoints, ep) : nullptr;
  if (endpoint == nullptr) return;
  break_endpoint(session, *endpoint);
  if (endpoint->srq) write_off(session, endpoint->srq->queue);
  endpoint->link = nullptr;
  endpoint->broken = false;
}

void freed(Object kind, Handle handle) {
  was_reset(handle);
  if (Session session; session) {
    session->endpoints.erase(handle);
    if (const auto srq = session->shared_queues.extract(handle))
      write_off(session, srq.mapped()->queue);
    session->collectors.erase(handle);
    session->binders.erase(handle);
  }
  bury(kObjectNames[static_cast<std::size_t>(kind)], handle, nullptr);
}

void closing(const Ia& ia) {
  Session session;
  if (!session) return;
  give_up_on(session, &ia);
  std::erase_if(session->endpoints, [&](const auto& entry) { return entry.second->owner == &ia; });
  for (const auto& [handle, srq] : session->shared_queues) {
    if (srq->queue.of_dat) write_off(session, srq->queue);
  }
}

}  // namespace fabric::interposer::check
