#include "device/link/registry.h"

#include <fcntl.h>
#include <sys/stat.h>

#include "base/error.h"

namespace fabric::link {

struct Registry::Table {
  static constexpr std::size_t kMaxAliases = 32;

  std::atomic<std::uint32_t> crashes_seen;
  std::atomic<std::uint32_t> turn;  // Slots go round, so that QP numbers do not soon come back.
  std::atomic<std::uint32_t> alias_count;
  std::array<wire::Gid, kMaxAliases> aliases;
  std::array<std::atomic<std::uint16_t>, 256> tokens;
  std::array<std::atomic<bool>, 256> multicast;
  std::array<std::array<std::atomic<std::uint16_t>, 1 << 16>, 2> ports;  // Their owners' tokens
  std::array<std::array<std::atomic<std::uint8_t>, (1 << 16) / 8>, 2> listening;  // A bit a port
  std::array<std::array<std::atomic<std::uint8_t>, (1 << 16) / 8>, 2> wildcards;  // Likewise
};

namespace {

void set_port_bit(std::span<std::atomic<std::uint8_t>> bits, std::uint16_t port, bool value) {
  const auto bit = static_cast<std::uint8_t>(1U << port % 8);
  value ? bits[port / 8] |= bit : bits[port / 8] &= static_cast<std::uint8_t>(~bit);
}

flock slot_lock(Slot slot) {
  return {.l_type = F_WRLCK, .l_whence = SEEK_SET, .l_start = slot, .l_len = 1};
}

}  // namespace

Registry::Registry(const board::Run& run) : run_(run) {
  const std::string path = run.directory() + "/sim";
  if (::mkdir(path.c_str(), 0700) != 0 && errno != EEXIST) throw_errno("making " + path);
  directory_.reset(
      checked(::open(path.c_str(), O_PATH | O_CLOEXEC), "opening the run's directory"));
  self_.node = static_cast<std::uint8_t>(run.node());
  claim_slot();
}

std::string Registry::socket_name(ProcessId process) const {
  return std::to_string(process.node) + "." + std::to_string(process.slot) + ".socket";
}

Registry::Node& Registry::open_node(std::uint8_t node) {
  if (const auto known = nodes_.find(node); known != nodes_.end()) return known->second;
  const std::string name = std::to_string(node) + ".registry";
  const long opened = ::syscall(SYS_openat, directory_.get(), name.c_str(),
                                O_RDWR | O_CREAT | O_CLOEXEC, 0600);  // No cancellation point
  Fd file(checked(static_cast<int>(opened), "opening a node's registry"));
  // Allocated now, so that a full disk is an error here and not a SIGBUS later.
  if (const int error = ::posix_fallocate(file.get(), 0, sizeof(Table))) {
    throw_errno("making room for a node's registry", error);
  }
  Mapping mapping = Mapping::shared(file.get(), sizeof(Table));
  return nodes_[node] = {std::move(file), std::move(mapping)};
}

Registry::Table& Registry::table(std::uint8_t node) { return open_node(node).mapping.as<Table>(); }

void Registry::claim_slot() {
  Table& own = table(self_.node);
  const std::uint32_t crashes = run_.board().node(self_.node).crashes;
  // A machine that restarts hands out the same QP numbers again.
  if (own.crashes_seen.exchange(crashes) != crashes) own.turn = 0;

  for (int tries = 0; tries < 2 * kLastSlot; ++tries) {
    self_.slot = static_cast<Slot>(kFirstSlot + own.turn++ % kLastSlot);
    const flock lock = slot_lock(self_.slot);
    if (::fcntl(open_node(self_.node).file.get(), F_SETLK, &lock) != 0) continue;
    token_ = static_cast<std::uint16_t>((own.tokens[self_.slot] & 0xff00) + 0x100 + self_.slot);
    own.tokens[self_.slot] = token_;
    own.multicast[self_.slot] = false;
    return;
  }
  throw_errno("a node takes at most " + std::to_string(kLastSlot) + " RDMA processes at once",
              EUSERS);
}

std::optional<pid_t> Registry::holder(ProcessId process) {
  if (process == self_) return pid_;  // One's own locks do not show.
  flock lock = slot_lock(process.slot);
  const bool held =
      ::fcntl(open_node(process.node).file.get(), F_GETLK, &lock) == 0 && lock.l_type != F_UNLCK;
  return held ? std::optional(lock.l_pid) : std::nullopt;
}

bool Registry::has_existed(ProcessId process) {
  return table(process.node).tokens[process.slot] != 0;
}

bool Registry::is_alive(std::uint8_t node, std::uint16_t token) {
  const auto slot = static_cast<Slot>(token);
  return slot != 0 && table(node).tokens[slot] == token && holder({node, slot});
}

std::vector<pid_t> Registry::processes(std::uint8_t node) {
  std::vector<pid_t> living;
  for (Slot slot = kFirstSlot; slot <= kLastSlot; ++slot) {
    if (table(node).tokens[slot] == 0) continue;
    if (const auto pid = holder({node, slot})) living.push_back(*pid);
  }
  return living;
}

bool Registry::is_dark(std::uint8_t node) {
  const std::uint32_t crashes = run_.board().node(node).crashes;
  return crashes != 0 && table(node).crashes_seen != crashes;
}

bool Registry::claim_port(PortSpace space, std::uint16_t port) {
  std::atomic<std::uint16_t>& cell = table(self_.node).ports[wire::raw(space)][port];
  for (std::uint16_t owner = cell; owner != token_;) {
    if (is_alive(self_.node, owner)) return false;
    set_listening(space, port, false);  // Its last owner may have died listening.
    if (cell.compare_exchange_strong(owner, token_)) break;
  }
  return true;
}

void Registry::release_port(PortSpace space, std::uint16_t port) {
  table(self_.node).ports[wire::raw(space)][port] = 0;
}

Slot Registry::port_owner(std::uint8_t node, PortSpace space, std::uint16_t port) {
  const std::uint16_t owner = table(node).ports[wire::raw(space)][port];
  return is_alive(node, owner) ? static_cast<Slot>(owner) : 0;
}

void Registry::set_listening(PortSpace space, std::uint16_t port, bool listening) {
  set_port_bit(table(self_.node).listening[wire::raw(space)], port, listening);
}

void Registry::set_wildcard(PortSpace space, std::uint16_t port, bool wildcard) {
  set_port_bit(table(self_.node).wildcards[wire::raw(space)], port, wildcard);
}

bool Registry::is_wildcard(PortSpace space, std::uint16_t port) {
  return (table(self_.node).wildcards[wire::raw(space)][port / 8] >> port % 8 & 1) != 0;
}

bool Registry::is_listening(std::uint8_t node, PortSpace space, std::uint16_t port) {
  const unsigned bits = table(node).listening[wire::raw(space)][port / 8];
  return (bits >> port % 8 & 1) != 0 && port_owner(node, space, port) != 0;
}

std::vector<std::uint16_t> Registry::listening_ports(std::uint8_t node, PortSpace space) {
  const auto& bits = table(node).listening[wire::raw(space)];
  std::vector<std::uint16_t> ports;
  for (std::size_t byte = 0; byte < bits.size(); ++byte) {
    for (unsigned bit = 0; bit < 8 && bits[byte] != 0; ++bit) {
      const auto port = static_cast<std::uint16_t>(8 * byte + bit);
      if (is_listening(node, space, port)) ports.push_back(port);
    }
  }
  return ports;
}

void Registry::set_multicast(bool listening) {
  table(self_.node).multicast[self_.slot] = listening;
}

std::vector<ProcessId> Registry::multicast_listeners() {
  std::vector<ProcessId> listeners;
  for (std::uint8_t node = 1; node <= run_.settings().nodes; ++node) {
    const Table& known = table(node);
    for (Slot slot = kFirstSlot; slot <= kLastSlot; ++slot) {
      if (known.multicast[slot].load(std::memory_order_relaxed)) listeners.push_back({node, slot});
    }
  }
  return listeners;
}

void Registry::publish_aliases(std::span<const wire::Gid> addresses) {
  Table& own = table(self_.node);
  for (const wire::Gid& address : addresses) {
    if (has_alias(self_.node, address) || own.alias_count >= Table::kMaxAliases) continue;
    const std::uint32_t index = own.alias_count++;
    if (index < Table::kMaxAliases) own.aliases[index] = address;
  }
}

bool Registry::has_alias(std::uint8_t node, const wire::Gid& address) {
  const auto& aliases = table(node).aliases;
  return std::ranges::find(aliases, address) != aliases.end();
}

void Registry::abandon() {
  directory_.reset();
  for (auto& [number, node] : nodes_) node.file.reset();
}

}  // namespace fabric::link
