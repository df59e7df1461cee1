#include "command/launch/directory.h"

#include <fcntl.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>

#include <cstdio>
#include <cstdlib>
#include <ctime>

#include "base/error.h"
#include "command/launch/files.h"
#include "command/launch/members.h"
#include "command/launch/status.h"
#include "command/launch/words.h"

namespace fabric::launch {
namespace {

constexpr std::string_view kRunPrefix = "fabric-run-";
constexpr std::string_view kIdPattern = "XXXXXX";
constexpr const char* kLockName = "/fabric-sim.lock";
constexpr const char* kDraftLockName = "/fabric-sim.lock.new";

// $TMPDIR serves only if it leaves room in a socket's address, and if LD_PRELOAD, PATH and dat.conf
// can hold it.
std::string temporary_directory() {
  constexpr std::size_t kLongest = 40;
  const char* variable = std::getenv("TMPDIR");
  std::string path = variable != nullptr ? variable : "";
  while (path.ends_with('/')) path.pop_back();
  const bool serves = path.starts_with('/') && path.size() <= kLongest && is_plain_path(path);
  return serves ? path : "/tmp";
}

// A lock means nothing to another kernel, such as a guest that shares our files. Inside a run,
// the plain path would give the node's ID.
std::string kernel_identity() {
  return try_read_file("/proc/sys/kernel/random/./boot_id").value_or("");
}

enum class Life { kNotOurs, kLive, kDead };

// Its maker was killed in the instant before it had a lock. Long enough ago to be sure of that.
bool is_stillborn(const std::string& path, const struct stat& status) {
  constexpr std::time_t kSeconds = 600;
  const Words names = list_directory(path);
  return (status.st_mode & 0777) == 0700 &&
         path.size() - path.rfind('/') - 1 == kRunPrefix.size() + kIdPattern.size() &&
         std::time(nullptr) > status.st_mtime + kSeconds &&
         (names.empty() || (names.size() == 1 && '/' + names[0] == kDraftLockName));
}

Life life_of(const std::string& path) {
  struct stat status {};
  if (::lstat(path.c_str(), &status) != 0 || !S_ISDIR(status.st_mode) ||
      status.st_uid != ::geteuid()) {
    return Life::kNotOurs;
  }
  const std::optional<std::string> kernel = try_read_file(path + kLockName);
  if (!kernel && errno == ENOENT && is_stillborn(path, status)) return Life::kDead;
  if (kernel != kernel_identity()) return Life::kNotOurs;
  const Fd lock(::open((path + kLockName).c_str(), O_RDONLY | O_CLOEXEC));
  if (!lock) return Life::kNotOurs;
  return ::flock(lock.get(), LOCK_SH | LOCK_NB) == 0 ? Life::kDead : Life::kLive;
}

Words runs_that_are(Life life) {
  Words parents{"/tmp"};
  if (temporary_directory() != parents[0]) parents.push_back(temporary_directory());
  Words paths;
  for (const std::string& parent : parents) {
    for (const std::string& name : list_directory(parent)) {
      if (!name.starts_with(kRunPrefix)) continue;
      std::string path = join({parent, name}, "/");
      if (life_of(path) == life) paths.push_back(std::move(path));
    }
  }
  return paths;
}

// The lock goes last, so that a removal which is cut short is finished by the next run.
void remove_run(const std::string& path) {
  for (const std::string& name : list_directory(path)) {
    if ('/' + name != kLockName) remove_tree(join({path, name}, "/"));
  }
  ::unlink((path + kLockName).c_str());
  ::unlink((path + kDraftLockName).c_str());
  ::rmdir(path.c_str());
}

std::string describe_runs(const Words& paths) {
  std::string text;
  for (const std::string& path : paths) {
    text += "\n  " + run_id(path) + "  " + try_read_file(path + "/command").value_or("");
  }
  return text;
}

}  // namespace

Directory::Directory(const std::string& description) {
  for (const std::string& dead : runs_that_are(Life::kDead)) {
    kill_members(dead);
    remove_run(dead);
  }

  const std::string parent = temporary_directory();
  path_ = parent + '/' + std::string(kRunPrefix) + std::string(kIdPattern);
  if (::mkdtemp(path_.data()) == nullptr) throw_errno("cannot make a directory in " + parent);
  try {
    // Locked before it has its name, or another run could take this one for dead.
    const std::string name = path_ + kLockName;
    const std::string draft = path_ + kDraftLockName;
    const std::string identity = kernel_identity();
    lock_ = open_file(draft, O_WRONLY | O_CREAT);
    write_all(lock_.get(), identity, name);
    checked(::flock(lock_.get(), LOCK_EX), "cannot lock the run's directory");
    checked(std::rename(draft.c_str(), name.c_str()), "cannot lock the run's directory");
    write_file(path_ + "/command", description);
  } catch (...) {
    remove();
    throw;
  }
}

Directory::~Directory() { remove(); }

void Directory::remove() {
  if (!path_.empty()) remove_run(path_);
}

std::string run_id(const std::string& directory) {
  return directory.substr(directory.rfind(kRunPrefix) + kRunPrefix.size());
}

bool is_plain_path(std::string_view path) {
  return path.find_first_of(" \t\r\n:;,#$\"'\\") == std::string_view::npos;
}

std::vector<std::string> live_runs() { return runs_that_are(Life::kLive); }

std::string find_run(const std::string& name) {
  const char* inside = std::getenv("FABRIC_RUN");
  if (name.empty() && inside != nullptr && *inside != '\0') {
    if (!exists(inside)) throw Refusal(std::string("the run in FABRIC_RUN has ended: ") + inside);
    return inside;
  }
  if (name.find('/') != std::string::npos) {
    if (life_of(name) == Life::kLive) return absolute_path(name);
    throw Refusal(name + " is not the directory of a live run of yours");
  }

  const Words runs = live_runs();
  if (runs.empty()) throw Refusal("you have no live run: start one with `fabric-sim run`");
  if (name.empty()) {
    if (runs.size() == 1) return runs[0];
    throw Refusal("you have several live runs; choose one with --run ID:" + describe_runs(runs));
  }
  for (const std::string& path : runs) {
    if (run_id(path) == name) return path;
  }
  throw Refusal("you have no live run '" + name + "'; these are live:" + describe_runs(runs));
}

}  // namespace fabric::launch
