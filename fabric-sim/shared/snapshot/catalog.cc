#include "shared/snapshot/catalog.h"

#include <type_traits>

namespace fabric::snapshot {
namespace {

constexpr fabric_sim_type kHex = FABRIC_SIM_HEX;

// A column, described by the member that holds it.
template <typename Record>
struct Member : Column {
  template <typename Value>
  Member(const char* label, Value Record::*member, fabric_sim_type shown = FABRIC_SIM_NUMBER) {
    const Record sample{};
    name = label;
    type = std::is_array_v<Value> ? FABRIC_SIM_TEXT : shown;
    offset =
        reinterpret_cast<const char*>(&(sample.*member)) - reinterpret_cast<const char*>(&sample);
    size = sizeof(Value);
  }
};

template <typename Record>
Layout layout_of(const char* name, std::initializer_list<Member<Record>> members) {
  return {name, sizeof(Record), {members.begin(), members.end()}};
}

std::vector<Layout> make_layouts() {
  using Source = fabric_sim_stat_source;
  using Counters = fabric_sim_stat_counters;
  using Rule = fabric_sim_stat_rule;
  using End = fabric_sim_stat_connection;
  using Qp = fabric_sim_stat_qp;
  using Cq = fabric_sim_stat_cq;
  using Mr = fabric_sim_stat_mr;
  using Srq = fabric_sim_stat_srq;
  using Evd = fabric_sim_stat_evd;
  using Wait = fabric_sim_stat_wait;
  using Objects = fabric_sim_stat_objects;
  // clang-format off
  return {
      layout_of<Source>("sources", {{"name", &Source::name}, {"records", &Source::records},
          {"record_size", &Source::record_size}}),
      layout_of<Counters>("counters", {{"node", &Counters::node},
          {"packets_sent", &Counters::packets_sent}, {"bytes_sent", &Counters::bytes_sent},
          {"packets_received", &Counters::packets_received},
          {"bytes_received", &Counters::bytes_received}, {"dropped", &Counters::dropped},
          {"resent", &Counters::resent}}),
      layout_of<Rule>("rules", {{"id", &Rule::id}, {"matched", &Rule::matched},
          {"fired", &Rule::fired}, {"rule", &Rule::rule}}),
      layout_of<End>("connections", {{"node", &End::node}, {"pid", &End::pid}, {"conn", &End::conn},
          {"side", &End::side}, {"peer_node", &End::peer_node}, {"qp_num", &End::qp_num},
          {"state", &End::state}}),
      layout_of<Qp>("qps", {{"node", &Qp::node}, {"pid", &Qp::pid}, {"qp_num", &Qp::qp_num},
          {"type", &Qp::type}, {"state", &Qp::state}, {"conn", &Qp::conn}, {"sends", &Qp::sends},
          {"receives", &Qp::receives}, {"send_cq", &Qp::send_cq, kHex},
          {"recv_cq", &Qp::recv_cq, kHex}, {"srq", &Qp::srq, kHex}}),
      layout_of<Cq>("cqs", {{"node", &Cq::node}, {"pid", &Cq::pid}, {"handle", &Cq::handle, kHex},
          {"length", &Cq::length}, {"channel", &Cq::channel, kHex}, {"qps", &Cq::qps},
          {"held", &Cq::held}, {"overrun", &Cq::overrun}}),
      layout_of<Mr>("mrs", {{"node", &Mr::node}, {"pid", &Mr::pid}, {"address", &Mr::address, kHex},
          {"length", &Mr::length}, {"lkey", &Mr::lkey, kHex}, {"rkey", &Mr::rkey, kHex},
          {"pd", &Mr::pd, kHex}}),
      layout_of<Srq>("srqs", {{"node", &Srq::node}, {"pid", &Srq::pid},
          {"handle", &Srq::handle, kHex}, {"length", &Srq::length}, {"limit", &Srq::limit},
          {"qps", &Srq::qps}}),
      layout_of<Evd>("evds", {{"node", &Evd::node}, {"pid", &Evd::pid},
          {"handle", &Evd::handle, kHex}, {"length", &Evd::length}, {"waiters", &Evd::waiters},
          {"streams", &Evd::streams}}),
      layout_of<Wait>("waits", {{"node", &Wait::node}, {"pid", &Wait::pid},
          {"thread", &Wait::thread}, {"call", &Wait::call}, {"object", &Wait::object, kHex},
          {"what", &Wait::what}}),
      layout_of<Objects>("objects", {{"node", &Objects::node}, {"pid", &Objects::pid},
          {"kind", &Objects::kind}, {"count", &Objects::count}}),
  };
  // clang-format on
}

}  // namespace

std::span<const Layout> built_in_layouts() {
  // Never destroyed: a process may be asked a question while it exits.
  static const auto* const layouts = new std::vector<Layout>(make_layouts());
  return *layouts;
}

const Layout* built_in_layout(std::string_view name) {
  const auto layouts = built_in_layouts();
  const auto found = std::ranges::find(layouts, name, &Layout::name);
  return found != layouts.end() ? &*found : nullptr;
}

}  // namespace fabric::snapshot
