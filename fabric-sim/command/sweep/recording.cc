#include "command/sweep/recording.h"

#include <algorithm>
#include <map>
#include <set>
#include <tuple>

#include "command/launch/files.h"
#include "command/launch/status.h"
#include "command/sweep/symptom.h"
#include "shared/trace/reader.h"

namespace fabric::sweep {
namespace {

class Folder {
 public:
  explicit Folder(Recording& recording) : recording_(recording) {}

  void add(trace::Entry entry) {
    if (entry.kind == trace::Kind::kCompletion && !entry.forged && !is_trouble(entry)) {
      const auto [first, fresh] = firsts_.try_emplace(
          {entry.node, entry.pid, entry.conn, entry.name, entry.op}, recording_.entries.size());
      if (!fresh) {
        ++recording_.counts[first->second];
        return;
      }
    } else {
      firsts_.clear();
    }
    // The last words of a process that has died are recorded by its peer.
    if (entry.kind == trace::Kind::kMessage && entry.from != 0) entry.node = entry.from;
    if (loses(entry) && entry.packet == 0) lose_message(entry);
    recording_.entries.push_back(std::move(entry));
    recording_.counts.push_back(1);
  }

 private:
  // A connection message is recorded as it is sent, and then the faults that it meets.
  void lose_message(const trace::Entry& fault) {
    const auto sent =
        std::find_if(recording_.entries.rbegin(), recording_.entries.rend(), [&](auto& one) {
          return one.kind == trace::Kind::kMessage && one.pid == fault.pid &&
                 one.conn == fault.conn;
        });
    if (sent != recording_.entries.rend()) sent->status = "lost";
  }

  using Likeness =
      std::tuple<std::uint32_t, std::uint32_t, std::uint32_t, std::string, std::string>;

  Recording& recording_;
  std::map<Likeness, std::size_t> firsts_;  // of the present stretch
};

// Whether the trace has the end of the command, and each rule that the outcome says has fired.
bool is_whole(const Recording& recording) {
  const supervisor::Outcome& outcome = recording.outcome;
  bool ended = false;
  std::set<std::size_t> fired;
  for (const trace::Entry& entry : recording.entries) {
    ended |= entry.kind == trace::Kind::kExit && entry.name == "command";
    if (entry.kind == trace::Kind::kFault) fired.insert(entry.rule);
  }
  for (std::size_t i = 0; i < outcome.rules.size(); ++i) {
    const supervisor::RuleResult& rule = outcome.rules[i];
    if (!rule.live && rule.fired != 0 && !fired.contains(i + 1)) return false;
  }
  return outcome.command ? ended : !recording.entries.empty();
}

}  // namespace

std::string results_directory(const std::string& path, const launch::Words& other_files) {
  if (!launch::exists(path)) throw launch::Refusal(path + ": no such file or directory");
  if (launch::exists(path + "/.")) return path;
  const std::size_t name = path.rfind('/') + 1;
  const bool ours = path.substr(name) == supervisor::kOutcomeFile ||
                    path.substr(name) == trace::kFileName ||
                    std::ranges::count(other_files, path.substr(name)) != 0;
  if (!ours) {
    throw launch::Refusal(path + " is neither a directory that --out wrote, nor one of its files");
  }
  return name == 0 ? "." : path.substr(0, name);
}

Recording load_recording(const std::string& directory) {
  const std::string path = directory + '/' + supervisor::kOutcomeFile;
  const std::string json = launch::try_read_file(path).value_or("");
  if (json.empty()) {
    throw launch::Refusal(directory +
                          " holds no finished run; make one with: fabric-sim run --out");
  }
  Recording recording;
  try {
    recording.outcome = supervisor::parse_outcome(json);
  } catch (const launch::Refusal& refusal) {
    throw launch::Refusal(path + ": " + refusal.what());
  }

  trace::Reader reader(directory + '/' + std::string(trace::kFileName));
  for (Folder folder(recording);;) {
    try {
      std::optional<trace::Entry> entry = reader.next();
      if (!entry) return recording;
      folder.add(std::move(*entry));
    } catch (const trace::FormatError& error) {
      if (reader.lines() <= 1) throw launch::Refusal(error.what());  // the header
      ++recording.damaged_lines;
    }
  }
}

launch::Words pinned_faults(const Recording& recording) {
  if (recording.damaged_lines != 0) {
    throw launch::Refusal("the trace has damaged lines, so which faults fired is not known");
  }
  launch::Words pins;
  std::set<std::string> seen;
  for (const trace::Entry& entry : recording.entries) {
    if (entry.kind == trace::Kind::kTruncated && entry.name != "details") {
      throw launch::Refusal("the trace was cut short, so which faults fired is not known");
    }
    const bool given = entry.rule <= recording.outcome.options.faults.size();
    if (entry.kind != trace::Kind::kFault || !given) continue;
    // A rule for a whole node is traced when it is due, and may then have found nobody to strike.
    const auto& rules = recording.outcome.rules;
    const bool in_vain = entry.rule - 1 < rules.size() && rules[entry.rule - 1].fired == 0;
    if (!in_vain && seen.insert(entry.pin).second) pins.push_back(entry.pin);
  }
  if (!is_whole(recording)) {
    throw launch::Refusal("the trace lacks part of its run, so which faults fired is not known");
  }
  return pins;
}

launch::Options with_faults(launch::Options options, launch::Words rules) {
  options.faults = std::move(rules);
  options.out.clear();
  options.pcap.clear();
  return options;
}

}  // namespace fabric::sweep
