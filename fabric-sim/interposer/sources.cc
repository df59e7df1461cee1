// Each source is read under one lock, and so shows one instant.
#include "interposer/sources.h"

#include <unistd.h>

#include "interposer/dat/objects.h"
#include "interposer/inventory.h"
#include "interposer/loader/next.h"
#include "interposer/verbs/queue_pairs.h"
#include "interposer/waits.h"
#include "shared/rules/names.h"
#include "shared/snapshot/catalog.h"

namespace fabric::interposer {
namespace {

using snapshot::set_text;
using snapshot::Table;

template <typename Record>
void add_own(Table& table, Record record) {
  record.node = run().node();
  record.pid = ::getpid();
  table.add(record);
}

// From the device, which may have moved the QP to error without the program's knowledge.
std::string_view present_state(const QpRecord& qp) {
  ibv_qp_attr attributes{};
  ibv_qp_init_attr initial{};
  const bool known = FABRIC_NEXT(ibv_query_qp)(qp.raw, &attributes, IBV_QP_STATE, &initial) == 0;
  return name_of(known ? attributes.qp_state : qp.state);
}

std::string_view transport_name(ibv_qp_type type) {
  return type == IBV_QPT_RC   ? "RC"
         : type == IBV_QPT_UC ? "UC"
         : type == IBV_QPT_UD ? "UD"
                              : "other";
}

void list_connections(Table& table) {
  const Lock lock;
  qps.for_each([&](const QpRecord& qp) {
    const board::Connection link = qp.link();
    if (link.number == 0) return;
    fabric_sim_stat_connection end{
        .conn = link.number, .peer_node = link.peer_node, .qp_num = qp.number};
    set_text(end.side, rules::name_of(link.side));
    set_text(end.state, present_state(qp));
    add_own(table, end);
  });
}

void list_qps(Table& table) {
  const Lock lock;
  qps.for_each([&](const QpRecord& qp) {
    fabric_sim_stat_qp record{.qp_num = qp.number,
                              .conn = qp.link().number,
                              .sends = qp.failed ? 0 : qp.sends.outstanding(),
                              .receives = qp.failed ? 0 : qp.receives.outstanding(),
                              .send_cq = handle_of(qp.send_cq),
                              .recv_cq = handle_of(qp.recv_cq),
                              .srq = handle_of(qp.srq)};
    set_text(record.type, transport_name(qp.raw->qp_type));
    set_text(record.state, present_state(qp));
    add_own(table, record);
  });
}

void list_cqs(Table& table) {
  const Lock lock;
  cqs.for_each([&](const CqRecord& cq) {
    add_own(table, fabric_sim_stat_cq{
                       .handle = handle_of(cq.raw),
                       .length = static_cast<std::uint64_t>(cq.raw->cqe),
                       .channel = cq.channel != nullptr ? handle_of(cq.channel->shown.get()) : 0,
                       .qps = static_cast<std::uint64_t>(cq.queue_pairs),
                       .held = cq.waiting.size(),
                       .overrun = cq.overrun ? 1U : 0U});
  });
}

void list_mrs(Table& table) {
  for_each_item(Lock(), Object::kMr, [&](const Item& item) {
    const auto* mr = reinterpret_cast<const ibv_mr*>(item.handle);
    add_own(table, fabric_sim_stat_mr{.address = handle_of(mr->addr),
                                      .length = mr->length,
                                      .lkey = mr->lkey,
                                      .rkey = mr->rkey,
                                      .pd = handle_of(mr->pd)});
  });
}

void list_srqs(Table& table) {
  const Lock lock;
  srqs.for_each([&](const SrqRecord& srq) {
    ibv_srq_attr attributes{};
    FABRIC_NEXT(ibv_query_srq)(srq.raw, &attributes);
    add_own(table, fabric_sim_stat_srq{.handle = handle_of(srq.raw),
                                       .length = attributes.max_wr,
                                       .limit = attributes.srq_limit,
                                       .qps = static_cast<std::uint64_t>(srq.queue_pairs)});
  });
}

std::string stream_names(const Evd& evd) {
  if (is_async(evd)) return "async";
  std::string names;
  for (const auto& [flag, name] : {std::pair{DAT_EVD_DTO_FLAG, "dto"},
                                   {DAT_EVD_RMR_BIND_FLAG, "bind"},
                                   {DAT_EVD_CR_FLAG, "cr"},
                                   {DAT_EVD_CONNECTION_FLAG, "connection"},
                                   {DAT_EVD_SOFTWARE_FLAG, "software"},
                                   {DAT_EVD_ASYNC_FLAG, "async"}}) {
    if ((evd.flags & flag) != 0) names.append(names.empty() ? "" : "+").append(name);
  }
  return names;
}

void list_evds(Table& table) {
  const Lock lock(Domain::kDat);
  evds.for_each([&](const Evd& evd) {
    if (evd.ia->closing) return;
    DAT_EVD_PARAM parameters{};
    FABRIC_DAT(evd.abi, dat_evd_query)(evd.handle, DAT_EVD_FIELD_EVD_QLEN, &parameters);
    const DAT_COUNT length = evd.clamped_from != 0 ? evd.clamped_from : parameters.evd_qlen;
    const auto waiters = std::ranges::count(current_waits(), handle_of(evd.handle), &Wait::object);
    fabric_sim_stat_evd record{.handle = handle_of(evd.handle),
                               .length = static_cast<std::uint64_t>(length),
                               .waiters = static_cast<std::uint64_t>(waiters)};
    set_text(record.streams, stream_names(evd));
    add_own(table, record);
  });
}

std::string awaited_object(const Wait& wait) {
  const std::string_view call = rules::name_of(wait.call);
  if (call == "ibv_get_cq_event") return "a completion channel";
  if (call == "ibv_get_async_event") return "a device";
  if (call == "dat_cno_wait") return "a CNO";
  if (call.find("_destroy_") != call.npos || call == "rdma_migrate_id") {
    return "an event that the program got and has not acknowledged";
  }
  if (call.starts_with("rdma_")) return "an rdma_cm channel";
  const Evd* evd = evds.find(wait.object);
  return evd != nullptr ? "an EVD for " + stream_names(*evd) + " events" : "an EVD";
}

void list_waits(Table& table) {
  const Lock lock(Domain::kDat);
  for (const Wait& wait : current_waits()) {
    fabric_sim_stat_wait record{.thread = static_cast<std::uint64_t>(wait.thread),
                                .object = wait.object};
    set_text(record.call, rules::name_of(wait.call));
    set_text(record.what, awaited_object(wait));
    add_own(table, record);
  }
}

void list_objects(Table& table) {
  const Lock lock;
  for (std::size_t kind = 0; kind < kObjectNames.size(); ++kind) {
    fabric_sim_stat_objects record{.count = item_count(lock, static_cast<Object>(kind))};
    set_text(record.kind, kObjectNames.at(kind));
    if (record.count != 0) add_own(table, record);
  }
}

}  // namespace

snapshot::Publisher* publish_sources() {
  try {
    const Uncancellable uncancellable;
    auto publisher = std::make_unique<snapshot::Publisher>(run());
    for (const auto& [name, collect] : {std::pair{"connections", &list_connections},
                                        {"qps", &list_qps},
                                        {"cqs", &list_cqs},
                                        {"mrs", &list_mrs},
                                        {"srqs", &list_srqs},
                                        {"evds", &list_evds},
                                        {"waits", &list_waits},
                                        {"objects", &list_objects}}) {
      publisher->add(*snapshot::built_in_layout(name), collect);
    }
    return publisher.release();
  } catch (const std::exception& error) {
    note(std::string("one process will be missing from snapshots: ") + error.what());
    return nullptr;
  }
}

}  // namespace fabric::interposer
