#include "shared/snapshot/survey.h"

#include <dirent.h>
#include <fcntl.h>
#include <sys/file.h>
#include <sys/statvfs.h>

#include <array>
#include <cstdio>
#include <map>
#include <memory>
#include <thread>

#include "base/error.h"
#include "base/fd.h"
#include "shared/rules/language.h"
#include "shared/snapshot/catalog.h"
#include "shared/snapshot/publisher.h"

namespace fabric::snapshot {
namespace {

// A publisher, as its file's name gives it.
struct Respondent {
  unsigned node = 0;
  unsigned pid = 0;
  std::string stem;

  std::string label() const {
    return "node " + std::to_string(node) + ", process " + std::to_string(pid);
  }
  bool operator<(const Respondent& other) const {
    return std::tie(node, pid, stem) < std::tie(other.node, other.pid, other.stem);
  }
};

std::vector<Respondent> respondents(const std::string& directory) {
  std::vector<Respondent> found;
  const std::unique_ptr<DIR, int (*)(DIR*)> listing(::opendir(directory.c_str()), ::closedir);
  while (const dirent* entry = listing ? ::readdir(listing.get()) : nullptr) {
    std::string_view name = entry->d_name;
    if (!name.ends_with(kPresenceSuffix)) continue;
    name.remove_suffix(kPresenceSuffix.size());
    Respondent one{.stem = directory + '/' + std::string(name)};
    if (std::sscanf(entry->d_name, "%u-%u", &one.node, &one.pid) == 2) found.push_back(one);
  }
  return found;
}

// Clears away the files of one that has ended.
bool has_ended(const Respondent& respondent) {
  const std::string presence = respondent.stem + std::string(kPresenceSuffix);
  const Fd file(::open(presence.c_str(), O_RDONLY | O_CLOEXEC));
  if (!file && errno != ENOENT) throw_errno("opening " + presence);
  if (file && ::flock(file.get(), LOCK_SH | LOCK_NB) != 0) return false;
  ::unlink(presence.c_str());
  ::unlink((respondent.stem + std::string(kAnswerSuffix)).c_str());
  return true;
}

std::optional<Answer> latest_answer(const Respondent& respondent) {
  const std::string path = respondent.stem + std::string(kAnswerSuffix);
  const Fd file(::open(path.c_str(), O_RDONLY | O_CLOEXEC));
  std::string bytes;
  std::array<char, 16384> block;
  for (ssize_t size = 0; file && (size = ::read(file.get(), block.data(), block.size())) > 0;) {
    bytes.append(block.data(), size);
  }
  return decode(bytes);
}

Table& table_like(Survey& survey, const Layout& layout) {
  const auto named = [&](const Table& table) { return table.layout.name == layout.name; };
  const auto found = std::ranges::find_if(survey.tables, named);
  return found != survey.tables.end() ? *found : survey.tables.emplace_back(Table{layout});
}

bool is_disk_full(const board::Run& run) {
  struct statvfs disk {};
  return ::statvfs(run.directory().c_str(), &disk) == 0 && disk.f_blocks != 0 && disk.f_bavail == 0;
}

void ask_processes(const board::Run& run, Duration timeout, Survey& survey) {
  std::vector<Respondent> awaited = respondents(directory_of(run));
  const std::uint32_t question = ask(run);
  const Instant deadline = Clock::now() + timeout;
  std::map<Respondent, Answer> answers;
  const auto settled = [&](const Respondent& respondent) {
    std::optional<Answer> answer = latest_answer(respondent);
    if (!answer || answer->question < question) return has_ended(respondent);
    answers[respondent] = std::move(*answer);
    return true;
  };
  for (std::erase_if(awaited, settled); !awaited.empty() && Clock::now() < deadline;) {
    std::this_thread::sleep_for(std::chrono::milliseconds(2));
    std::erase_if(awaited, settled);
  }
  for (const Respondent& silent : awaited) {
    survey.gaps.push_back(silent.label() + " does not answer: " +
                          (is_disk_full(run) ? "the disk is full" : "it may be stopped"));
  }
  for (const auto& [respondent, answer] : answers) {
    for (const Table& part : answer.tables) {
      if (Table& whole = table_like(survey, part.layout); whole.layout == part.layout) {
        whole.bytes += part.bytes;
      } else {
        survey.gaps.push_back(respondent.label() + " has other fields in " + part.layout.name);
      }
    }
  }
}

void read_counters(const board::Run& run, Table& table) {
  if (run.settings().backend != rules::Backend::kSim) return;
  for (std::uint32_t number = 1; number <= run.settings().nodes; ++number) {
    const board::NodeState& node = run.board().node(number);
    using Port = board::PortCounters;
    table.add(fabric_sim_stat_counters{number, node.packets_sent(), node.total(&Port::bytes_sent),
                                       node.total(&Port::packets_received),
                                       node.total(&Port::bytes_received), node.packets_dropped,
                                       node.packets_resent});
  }
}

void read_rules(const board::Run& run, Table& table) {
  for (board::RuleId id = 1; id <= run.board().rules().size(); ++id) {
    const board::RuleSlot* slot = run.board().rules().find(id);
    if (slot == nullptr || !slot->live()) continue;
    fabric_sim_stat_rule record{id, slot->matched, slot->fired};
    set_text(record.rule, rules::format_rule(slot->rule));
    table.add(record);
  }
}

void list_sources(Survey& survey) {
  Table& sources = table_like(survey, *built_in_layout("sources"));
  for (const Table& table : survey.tables) {
    if (&table == &sources) continue;
    fabric_sim_stat_source record{.records = table.count(),
                                  .record_size = table.layout.record_size};
    set_text(record.name, table.layout.name);
    sources.add(record);
  }
}

}  // namespace

const Table* Survey::find(std::string_view name) const {
  const auto found =
      std::ranges::find_if(tables, [&](const Table& table) { return table.layout.name == name; });
  return found != tables.end() ? &*found : nullptr;
}

Survey survey(const board::Run& run, Duration timeout, std::string_view name) {
  Survey result;
  for (const Layout& layout : built_in_layouts()) result.tables.push_back({layout});
  if (name != "counters" && name != "rules") ask_processes(run, timeout, result);
  read_counters(run, table_like(result, *built_in_layout("counters")));
  read_rules(run, table_like(result, *built_in_layout("rules")));
  list_sources(result);
  return result;
}

}  // namespace fabric::snapshot
