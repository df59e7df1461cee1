#include "interposer/check/bulletin.h"

#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include <cstdio>
#include <system_error>

#include "base/fd.h"
#include "interposer/process.h"
#include "shared/board/reserve.h"

namespace fabric::interposer::check {
namespace {

// A word of Notice::digests has, from the top: this bit, 19 of the message's number, 12 of its
// length, and 32 of its digest.
constexpr std::uint64_t kKnownBit = std::uint64_t{1} << 63;
std::uint64_t label_of(std::uint64_t number, std::uint64_t length) {
  return kKnownBit | number << 44 | (length & 0xfff) << 32;
}

void raise_to(std::atomic<std::uint64_t>& value, std::uint64_t least) {
  std::uint64_t seen = value.load(std::memory_order_relaxed);
  while (seen < least && !value.compare_exchange_weak(seen, least)) {
  }
}

std::string bulletin_folder() { return run().directory() + "/check/"; }

std::string link_path(board::Endpoint qp) {
  return bulletin_folder() + std::to_string(qp.node) + '-' + std::to_string(qp.qp);
}

}  // namespace

void Notice::tell_message(std::optional<std::uint64_t> digest, std::uint64_t length) {
  const std::uint64_t number = messages.load(std::memory_order_relaxed);
  digests[number % digests.size()].store(
      digest ? label_of(number, length) | static_cast<std::uint32_t>(*digest) : 0,
      std::memory_order_release);
  messages.store(number + 1, std::memory_order_release);
}

bool Notice::knows(std::uint64_t number, std::uint64_t length) const {
  return digests[number % digests.size()] >> 32 == label_of(number, length) >> 32;
}

bool Notice::contradicts(std::uint64_t number, std::uint64_t length, std::uint64_t digest) const {
  const std::uint64_t word = digests[number % digests.size()];
  return word >> 32 == label_of(number, length) >> 32 &&
         static_cast<std::uint32_t>(word ^ digest) != 0 && !shuffled;
}

void Bulletin::tell_write(std::uint32_t rkey, Range range) {
  Hull& hull = written[slot_of(rkey, written.size())];
  raise_to(hull.inverted_start, ~range.start);
  raise_to(hull.end, range.end);
  ++writes;
}

bool Bulletin::may_have_been_written(Range range) const {
  return writes != 0 && std::ranges::any_of(written, [&](const Hull& hull) {
           return range.overlaps({~hull.inverted_start, hull.end});
         });
}

Bulletin* Bulletins::map(std::uint32_t token, int flags) try {
  if (const auto known = mapped_.find(token); known != mapped_.end()) {
    return &known->second.as<Bulletin>();
  }
  const std::string path = bulletin_folder() + std::to_string(token);
  const Fd file(::open(path.c_str(), O_RDWR | O_CLOEXEC | flags, 0600));
  if (!file || (flags != 0 && ::ftruncate(file.get(), sizeof(Bulletin)) != 0)) return nullptr;
  Mapping mapping = Mapping::shared(file.get(), sizeof(Bulletin));
  if (flags != 0 && !board::reserve_on_disk(mapping.data(), offsetof(Bulletin, notices))) {
    return nullptr;
  }
  return &mapped_.emplace(token, std::move(mapping)).first->second.as<Bulletin>();
} catch (const std::system_error&) {
  return nullptr;
}

Bulletin* Bulletins::own() {
  if (token_ != 0) return own_;
  const Uncancellable uncancellable;
  ::mkdir(bulletin_folder().c_str(), 0700);
  // Process IDs come round again, and each container counts its own.
  token_ = static_cast<std::uint32_t>(::getpid()) << 8 | run().node();
  while ((own_ = map(token_, O_CREAT | O_EXCL)) == nullptr && errno == EEXIST) token_ += 1 << 8;
  if (own_ == nullptr) note("--check cannot make a file, and leaves out what needs both ends");
  return own_;
}

Notice* Bulletins::open(board::Endpoint qp) {
  if (own() == nullptr) return nullptr;
  // A peer may yet have completions to poll, of messages from a QP that is gone.
  constexpr std::size_t kLingering = 64;
  Notice* notice = nullptr;
  if (closed_.size() > kLingering) {
    notice = closed_.front();
    closed_.pop_front();
  } else if (used_ < Bulletin::kNotices &&
             board::reserve_on_disk(&own_->notices[used_], sizeof(Notice))) {
    notice = &own_->notices[used_++];
  } else {
    return nullptr;
  }
  notice->id = std::uint64_t{token_} << 32 | ++opened_;
  notice->partner = notice->writes = notice->messages = 0;
  notice->depth = Notice::kUnknownDepth;
  notice->closed = notice->shuffled = notice->spins = false;
  for (auto& digest : notice->digests) digest.store(0, std::memory_order_relaxed);

  const std::string path = link_path(qp);
  const std::string target =
      std::to_string(token_) + ' ' + std::to_string(notice - own_->notices.data());
  // One may be left from a process that has died.
  while (::symlink(target.c_str(), path.c_str()) != 0 && errno == EEXIST &&
         ::unlink(path.c_str()) == 0) {
  }
  return notice;
}

void Bulletins::close(board::Endpoint qp, Notice& notice) {
  notice.closed = true;
  closed_.push_back(&notice);
  // Once the QP is destroyed, another process may have its number.
  if (find(qp).notice == &notice) ::unlink(link_path(qp).c_str());
}

Bulletins::Found Bulletins::find(board::Endpoint qp) {
  const Uncancellable uncancellable;
  std::array<char, 32> target{};
  unsigned token = 0;
  unsigned index = 0;
  if (::readlink(link_path(qp).c_str(), target.data(), target.size() - 1) < 0 ||
      std::sscanf(target.data(), "%u %u", &token, &index) != 2 || index >= Bulletin::kNotices) {
    return {};
  }
  Bulletin* bulletin = map(token, 0);
  return bulletin != nullptr ? Found{bulletin, &bulletin->notices[index]} : Found{};
}

}  // namespace fabric::interposer::check
