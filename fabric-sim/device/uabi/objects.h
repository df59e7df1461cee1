// The verbs objects behind a context's handles.
#pragma once

#include "device/engine/qp.h"
#include "device/uabi/context.h"
#include "device/uabi/rxe_queue.h"

namespace fabric::uabi {

struct Pd final : Object {
  static constexpr Kind kKind = Kind::kPd;
  Pd() : Object(kKind) {}
  transport::Domain domain() const { return transport::Domain{handle}; }
};

// A region or a window.
template <Object::Kind kWhich>
struct Keyed final : Object {
  static constexpr Kind kKind = kWhich;
  Keyed(Pd& owner, transport::Memory& table, wire::Key first_key)
      : Object(kKind), pd(&owner), memory(table), key(first_key) {}
  ~Keyed() override { memory.remove(key); }
  bool in_use() override { return memory.has_windows(key); }

  Use<Pd> pd;
  transport::Memory& memory;
  const wire::Key key;
  std::unique_ptr<pinning::Pin> pin;  // Of a region.
};
using Mr = Keyed<Object::Kind::kMr>;
using Mw = Keyed<Object::Kind::kMw>;

struct Ah final : Object {
  static constexpr Kind kKind = Kind::kAh;
  Ah(Pd& owner, engine::Engine& table, const engine::Path& path)
      : Object(kKind), pd(&owner), engine(table), number(table.add_address(owner.domain(), path)) {}
  ~Ah() override { engine.remove_address(number); }

  Use<Pd> pd;
  engine::Engine& engine;
  const std::uint32_t number;
};

// An object that async events can be about.
struct Eventful : Object {
  Eventful(Kind object_kind, Context& context, std::uint64_t program_object)
      : Object(object_kind), user_handle(program_object), async_events(context.async_file()) {}
  void post_event(ibv_event_type type) { async_events.post({user_handle, type, 0}); }

  const std::uint64_t user_handle;
  AsyncFile::Source async_events;
};

struct CqObject final : Eventful, engine::Cq {
  static constexpr Kind kKind = Kind::kCq;
  CqObject(Context& context, std::uint64_t program_object, std::uint32_t capacity,
           std::shared_ptr<CompletionFile> completion_channel)
      : Eventful(kKind, context, program_object),
        engine::Cq(context.engine()),
        queue(context.arena(), capacity, context.engine().profile().exact_queue_sizes),
        channel(std::move(completion_channel)) {
    if (channel) notifications.emplace(*channel);
  }

  bool push(const ibv_wc& completion) override { return queue.push(completion); }
  Facts facts() const override { return {user_handle, queue.capacity(), queue.polled()}; }
  void raise(ibv_event_type event) override { post_event(event); }
  void notify() override {
    if (notifications) notifications->post({user_handle});
  }

  RxeCompletionQueue queue;
  std::shared_ptr<CompletionFile> channel;
  std::optional<CompletionFile::Source> notifications;
};

struct SrqObject final : Eventful, RxeReceiveQueue {
  static constexpr Kind kKind = Kind::kSrq;
  SrqObject(Context& context, std::uint64_t program_object, Pd& owner, std::uint32_t max_wr,
            std::uint32_t max_sge)
      : Eventful(kKind, context, program_object),
        RxeReceiveQueue(context.arena(), max_wr, max_sge,
                        context.engine().profile().exact_queue_sizes),
        pd(&owner) {}

  bool take(transport::ReceiveRequest& request) override {
    if (!RxeReceiveQueue::take(request)) return false;
    if (size() < limit) {
      limit = 0;  // One event for each arming.
      post_event(IBV_EVENT_SRQ_LIMIT_REACHED);
    }
    return true;
  }

  Use<Pd> pd;
  std::uint32_t limit = 0;
};

struct QpObject final : Eventful {
  static constexpr Kind kKind = Kind::kQp;
  QpObject(Context& context, const ib_uverbs_ex_create_qp& request);
  bool in_use() override { return engine.is_attached(adapter); }

  engine::Engine& engine;
  Use<Pd> pd;
  Use<CqObject> send_cq;
  Use<CqObject> receive_cq;
  Use<SrqObject> srq;
  ibv_qp_cap capacities;
  // In the order in which the driver maps them, or its mappings would not merge.
  std::unique_ptr<RxeReceiveQueue> receives;  // Unless there is an SRQ.
  RxeSendQueue sends;
  engine::Qp adapter;
};

}  // namespace fabric::uabi
