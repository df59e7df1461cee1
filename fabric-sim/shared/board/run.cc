// Making and joining a run, and changing its rules. Decisions are in decide.cc.
#include "shared/board/run.h"

#include <fcntl.h>
#include <sys/stat.h>

#include <algorithm>
#include <cstdio>
#include <cstdlib>
#include <stdexcept>
#include <vector>

#include "base/error.h"
#include "base/fd.h"
#include "base/unseen.h"
#include "shared/board/reserve.h"
#include "shared/rules/language.h"
#include "shared/rules/names.h"
#include "shared/rules/quantity.h"

namespace fabric::board {
namespace {

// "FABRIC", then the version of the board's layout.
constexpr std::uint64_t kMagic = 0x4641'4252'4943'0001;

std::string board_path(const std::string& directory) { return directory + "/board"; }

// The bare system call: this runs while a preloaded library, which hooks open(), is starting.
Fd open_shared_file(const std::string& path, int flags) {
  Fd file(static_cast<int>(::syscall(SYS_openat, AT_FDCWD, path.c_str(),
                                     O_RDWR | O_CLOEXEC | O_NOFOLLOW | flags, 0600)));
  if (!file) throw_errno("opening " + path);
  return file;
}

// Root's processes join the runs of other users, as sudo and containers make them do.
void check_board_file(const Fd& file, const std::string& directory) {
  struct statx facts {};
  checked(::syscall(SYS_statx, file.get(), "", AT_EMPTY_PATH, STATX_UID | STATX_SIZE, &facts),
          "examining the board");
  if (facts.stx_uid != ::geteuid() && ::geteuid() != 0)
    throw std::runtime_error("the run in " + directory + " belongs to another user");
  if (facts.stx_size != sizeof(Board))
    throw std::runtime_error(directory + " is not a run of this version of fabric-sim");
}

void check_room(RuleTable& table, const rules::Rule& rule) {
  std::vector<rules::Rule> rules{rule};
  for (RuleId id = 1; id <= table.size(); ++id) {
    const RuleSlot* const slot = table.find(id);
    if (slot != nullptr && slot->live()) rules.push_back(slot->rule);
  }
  if (const std::string why = rules::refusal(rules, rules::Backend::kRxe); !why.empty())
    throw std::length_error(why);
}

std::unique_ptr<Run> join_from_environment() {
  const char* const directory = std::getenv("FABRIC_RUN");
  if (directory == nullptr || *directory == '\0') return nullptr;
  const char* const node = std::getenv("FABRIC_NODE");
  return Run::open(
      directory,
      node == nullptr ? 0 : static_cast<std::uint32_t>(rules::parse_number(node, 1, kMaxNodes)));
}

}  // namespace

Run::Run(std::string directory, Mapping mapping, std::uint32_t node)
    : directory_(std::move(directory)),
      mapping_(std::move(mapping)),
      node_(node),
      trace_(trace_path(), board().trace_budget_, settings().trace_level, board().created(), node,
             settings().exact ? &board().schedule().now : nullptr) {
  map_pins();
}

std::unique_ptr<Run> Run::create(const std::string& directory, const Settings& settings) {
  const Fd file = open_shared_file(board_path(directory), O_CREAT | O_EXCL);
  checked(::ftruncate(file.get(), sizeof(Board)), "sizing the board");
  Mapping mapping = Mapping::shared(file.get(), sizeof(Board));
  auto& board = mapping.as<Board>();
  // All but the rules' slots and the maps' cells, which get their room as they come into use.
  constexpr std::size_t kStart =
      offsetof(Board, rules_) + sizeof(RuleTable) - kMaxRules * sizeof(RuleSlot);
  if (!reserve_on_disk(&board, kStart) || !board.connections_.prepare() ||
      !board.ordinals_.prepare() || !board.flushes_.prepare())
    throw_errno("making " + board_path(directory), ENOSPC);
  board.settings_ = settings;
  // The bare system call: within another run, getrlimit() would give that run's limit.
  ::syscall(SYS_prlimit64, 0, RLIMIT_MEMLOCK, nullptr, &board.settings_.host_memlock);
  board.schedule_.now = schedule::kOrigin;
  board.created_ = board.now();
  if (settings.exact) board.rules_.listen(rules::Point::kCall);  // Each is a hand-over.
  board.command_started_ = rules::kNever;
  board.trace_budget_.limit = settings.trace_limit;
  board.magic_ = kMagic;

  std::unique_ptr<Run> run(new Run(directory, std::move(mapping), 0));
  trace::Writer::create(run->trace_path());
  return run;
}

std::unique_ptr<Run> Run::open(const std::string& directory, std::uint32_t node) {
  const Fd file = open_shared_file(board_path(directory), 0);
  check_board_file(file, directory);
  Mapping mapping = Mapping::shared(file.get(), sizeof(Board));
  const auto& board = mapping.as<Board>();
  if (board.magic_ != kMagic)
    throw std::runtime_error(directory + " is not a run of this version of fabric-sim");
  if (node > board.settings().nodes)
    throw std::runtime_error("the run has no node " + std::to_string(node));
  return std::unique_ptr<Run>(new Run(directory, std::move(mapping), node));
}

Run* Run::current() noexcept {
  static Run* const run = []() -> Run* {
    try {
      Run* const joined = join_from_environment().release();
      if (joined != nullptr && joined->settings().exact) joined->allow_unseen_calls();
      return joined;
    } catch (const std::exception& error) {
      std::fprintf(stderr, "fabric-sim: cannot join the run: %s\n", error.what());
      return nullptr;
    }
  }();
  return run;
}

void Run::allow_unseen_calls() const { woke_adapter = &board().schedule().allowance.woke_adapter; }

std::string Run::trace_path() const { return directory_ + "/" + std::string(trace::kFileName); }

void check_rule(const rules::Rule& rule, const Settings& settings) {
  if (const std::string why = rules::refusal(rule, settings.backend); !why.empty())
    throw std::invalid_argument(why);
  const auto refuse = [&](const std::string& what, const char* who, std::uint32_t count,
                          const char* option) {
    throw std::invalid_argument("'" + rules::format_rule(rule) + "' names " + what + ", but " +
                                who + " has only " + std::to_string(count) + " (see " + option +
                                ")");
  };
  const rules::Selectors& where = rule.where;
  const std::uint32_t node =
      std::max({where.node.back().first, where.from.back().first, where.to.back().first});
  if (node > settings.nodes) {
    refuse("node " + std::to_string(node), "the run", settings.nodes, "--nodes");
  }
  for (std::uint32_t index = settings.devices; index < rules::kMaxDevices; ++index) {
    if (!where.device.has(rules::device_at(index))) continue;
    refuse(std::string(name_of(rules::device_at(index))), "a node", settings.devices, "--devices");
  }
}

RuleId Run::add_rule(const rules::Rule& rule) const {
  check_rule(rule, settings());
  if (settings().backend == rules::Backend::kRxe) check_room(board().rules(), rule);
  if (rule.tcp || rule.action == rules::Action::kCrash) board().may_cut_tcp_ = true;
  const RuleId id = board().rules().add(rule, board().now());
  board().changed();  // At once, for those who remember that no rule selects them.
  record_change(id, "added");
  return id;
}

void Run::add_pins(std::span<const PinGroup> groups) const {
  if (groups.empty()) return;
  const Fd file = open_shared_file(directory_ + "/pins", O_CREAT | O_EXCL);
  std::uint64_t& places = board().pinned_places_;
  for (const PinGroup& group : groups) {
    const auto bytes = std::as_bytes(std::span(group.places));
    if (checked(::write(file.get(), bytes.data(), bytes.size()), "writing the pins") !=
        std::ssize(bytes)) {
      throw_errno("writing the pins", ENOSPC);
    }
    const PinTable table{group.keys, places, group.places.size()};
    record_change(board().rules().add(group.rule, Clock::now(), table), "added");
    places += table.size;
  }
  map_pins();
}

void Run::map_pins() const {
  if (board().pinned_places_ == 0) return;
  pins_ = Mapping::shared(open_shared_file(directory_ + "/pins", 0).get(),
                          board().pinned_places_ * sizeof(std::uint64_t));
}

std::string Run::describe(RuleId id) const {
  const RuleSlot& slot = *board().rules().find(id);
  std::string text = rules::format_rule(slot.rule);
  if (slot.pins.size == 0) return text;
  return text + " (" + std::to_string(slot.pins.size) + (slot.pins.size == 1 ? " pin)" : " pins)");
}

bool Run::release_rule(RuleId id) const {
  RuleSlot* const slot = board().rules().find(id);
  if (slot == nullptr || !slot->live()) return false;
  // What has not happened yet holds nothing, and must still happen.
  if (rules::happens_once(slot->rule) && slot->fired == 0) return true;
  ++slot->releases;
  record_change(id, "released");
  return true;
}

bool Run::remove_rule(RuleId id) const {
  if (!board().rules().remove(id)) return false;
  record_change(id, "removed");
  return true;
}

void Run::settle(const rules::Rule& rule) const {
  constexpr auto kPatience = std::chrono::seconds(60);
  const bool on_netem = settings().backend == rules::Backend::kRxe &&
                        (rules::info(rule.action).performer == rules::Performer::kLink ||
                         rule.action == rules::Action::kPortDown);
  const Instant deadline = Clock::now() + kPatience;
  if ((on_netem && !board().await_applied(Board::kNetem, deadline)) ||
      (rule.tcp && !board().await_applied(Board::kTcp, deadline))) {
    throw std::runtime_error("the run did not bring its link up to date within a minute");
  }
}

void Run::record_change(RuleId id, std::string_view change) const {
  // A replay's programs will make their own changes again, but nobody will make these.
  const bool outside = node_ == 0 && (change != "added" || id > settings().given_rules);
  trace_.write({.kind = trace::Kind::kRule,
                .name = change,
                .status = outside ? "outside" : "",
                .rule = id,
                .detail = describe(id)});
  board().changed();
  schedule::State& state = board().schedule();
  if (!outside || state.hand_overs == 0) return;
  state.escaped = true;
  trace_.write({.kind = trace::Kind::kNote,
                .detail = "this run may not repeat: a rule was changed from outside it"});
}

Instant Run::holds_until(const Firing& firing) const {
  const RuleSlot& slot = *board().rules().find(firing.id);
  if (!slot.live() || slot.releases != firing.releases) return Instant{};
  return board().window(slot).closes;
}

}  // namespace fabric::board
