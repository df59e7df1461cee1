#include "device/uabi/port_facts.h"

#include <infiniband/verbs.h>

#include <cstdlib>
#include <cstring>

#include "device/link/addresses.h"
#include "device/uabi/sysfs.h"

namespace fabric::uabi {

PortFacts facts_of(const board::Run& run, std::uint32_t device) {
  const board::Adapter& adapter = run.settings().adapter;
  PortFacts facts{.device = device,
                  .name = "rxe" + std::to_string(device),
                  .kind = adapter.kind(),
                  .guid = link::guid_of(run.node(), device),
                  .capabilities = IBV_PORT_CM_SUP,
                  .interface = std::string(kInterfacePrefix) + std::to_string(device),
                  .ipv4 = run.settings().address(run.node(), device),
                  .mtu = adapter.interface_mtu()};
  if (facts.kind.has_lids) {
    facts.lid = link::lid_of(link::Port::of(run.node(), device, 0));
    facts.manager_lid = link::kManagerLid;
  } else if (!facts.kind.over_tcp) {
    facts.capabilities |= IBV_PORT_IP_BASED_GIDS;
  }
  const char* chosen = std::getenv("FABRIC_INTERFACE");
  const bool real = chosen != nullptr && *chosen != '\0' && std::strpbrk(chosen, "/.") == nullptr;
  facts.parent = real ? chosen : facts.interface;
  return facts;
}

bool is_port_down(const board::Run& run, std::uint32_t device) {
  board::Board& board = run.board();
  const Instant now = Clock::now();
  for (board::RuleId id = 1; id <= board.rules().size(); ++id) {
    const board::RuleSlot* const slot = board.rules().find(id);
    if (slot == nullptr || slot->rule.action != rules::Action::kPortDown) continue;
    const rules::Selectors& where = slot->rule.where;
    const bool ours = where.node.has(run.node()) &&
                      (where.device.empty() || where.device.has(rules::device_at(device)));
    const Instant begins = waits_for_a_match(slot->rule)
                               ? slot->first_fired.load()
                               : std::max(board.window(*slot).opens, board.command_started());
    if (!ours || now < begins || now >= run.holds_until({id, &slot->rule})) continue;
    if (slot->fired == 0) run.fire(id, {.node = run.node()});
    return true;
  }
  return false;
}

}  // namespace fabric::uabi
