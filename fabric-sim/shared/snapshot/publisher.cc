#include "shared/snapshot/publisher.h"

#include <fcntl.h>
#include <sys/file.h>
#include <sys/mman.h>
#include <sys/stat.h>

#include <cstdio>

#include "base/error.h"
#include "base/fd.h"

namespace fabric::snapshot {
namespace {

// Others see a file only once it is ready, and has been renamed.
Fd open_draft(const std::string& stem) {
  return Fd(checked(::open(stem.c_str(), O_RDWR | O_CREAT | O_TRUNC | O_CLOEXEC, 0644),
                    "making a snapshot's file"));
}

void publish_draft(const std::string& stem, std::string_view suffix) {
  checked(std::rename(stem.c_str(), (stem + std::string(suffix)).c_str()),
          "publishing a snapshot's file");
}

// It has a byte for each question.
std::string questions_path(const board::Run& run) { return directory_of(run) + "/questions"; }

// Root's process may be the first in another user's run, whose own directory keeps others out.
void make_directory(const board::Run& run) {
  if (::mkdir(directory_of(run).c_str(), 0777) == 0) ::chmod(directory_of(run).c_str(), 0777);
}

}  // namespace

std::uint32_t ask(const board::Run& run) {
  make_directory(run);
  const Fd file(checked(::open(questions_path(run).c_str(),
                               O_WRONLY | O_CREAT | O_APPEND | O_NOFOLLOW | O_CLOEXEC, 0666),
                        "asking for a snapshot"));
  ::fchmod(file.get(), 0666);
  checked(::write(file.get(), "?", 1), "asking for a snapshot");
  run.board().changed();
  return static_cast<std::uint32_t>(::lseek(file.get(), 0, SEEK_CUR));
}

std::uint32_t questions(const board::Run& run) {
  struct stat facts {};
  const bool asked = ::stat(questions_path(run).c_str(), &facts) == 0;
  return asked ? static_cast<std::uint32_t>(facts.st_size) : 0;
}

// The time tells apart two publishers of one process, and equal PIDs of two containers.
Publisher::Publisher(const board::Run& run)
    : run_(run),
      stem_(directory_of(run) + '/' + std::to_string(run.node()) + '-' +
            std::to_string(::getpid()) + '-' +
            std::to_string(Clock::now().time_since_epoch().count())) {
  make_directory(run);
  const Fd file = open_draft(stem_);
  checked(::flock(file.get(), LOCK_EX), "locking a snapshot's file");
  presence_ = Mapping::shared(file.get(), 1);
  ::madvise(presence_.data(), 1, MADV_DONTFORK);
  publish_draft(stem_, kPresenceSuffix);
}

bool Publisher::add(Layout layout, Collect collect) {
  check_layout(layout);
  const std::lock_guard lock(mutex_);
  const auto same = [&](const Source& source) { return source.layout.name == layout.name; };
  if (std::ranges::any_of(sources_, same)) return false;
  sources_.push_back({std::move(layout), std::move(collect)});
  return true;
}

bool Publisher::remove(std::string_view name) {
  const std::lock_guard lock(mutex_);
  return std::erase_if(sources_, [&](const Source& s) { return s.layout.name == name; }) != 0;
}

void Publisher::answer_if_asked() noexcept {
  try {
    const std::uint32_t question = questions(run_);
    if (question != std::exchange(answered_, question)) answer(question);
  } catch (const std::exception& error) {
    run_.trace().write({.kind = trace::Kind::kNote, .detail = error.what()});
  }
}

void Publisher::answer(std::uint32_t question) {
  Answer answer{.question = question};
  {
    const std::lock_guard lock(mutex_);
    for (const Source& source : sources_) {
      source.collect(answer.tables.emplace_back(Table{.layout = source.layout}));
    }
  }
  const std::string bytes = encode(answer);
  const Fd file = open_draft(stem_);
  for (std::string_view rest = bytes; !rest.empty();) {
    rest.remove_prefix(
        checked(::write(file.get(), rest.data(), rest.size()), "writing a snapshot"));
  }
  publish_draft(stem_, kAnswerSuffix);
}

}  // namespace fabric::snapshot
