#include "command/sweep/recording.h"

#include <algorithm>
#include <map>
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

launch::Options with_faults(launch::Options options, launch::Words rules) {
  options.faults = std::move(rules);
  options.out.clear();
  options.pcap.clear();
  return options;
}

}  // namespace fabric::sweep
