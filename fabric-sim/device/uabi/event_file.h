// A queue of events behind a semaphore eventfd, which holds one token for each. A reader takes a
// token with a real, blocking read, and only then the lock and the event.
#pragma once

#include <sys/eventfd.h>
#include <sys/uio.h>

#include <list>

#include "base/error.h"
#include "device/uabi/file.h"

namespace fabric::uabi {

template <typename Event>
class EventFile : public File {
  struct Entry;
  using Queue = std::list<Entry>;

 public:
  // An object that events are about. Destroying it withdraws those that have not been read.
  class Source {
   public:
    // The file must outlive it.
    explicit Source(EventFile& file) : file_(&file) {}
    Source(const Source&) = delete;
    ~Source() { withdraw(); }

    void post(Event event) {
      unread_.push_back(file_->queue_.insert(file_->queue_.end(), {this, std::move(event)}));
      const std::uint64_t one = 1;
      ::syscall(SYS_write, file_->fd(), &one, sizeof one);
    }

    // Takes the unread events along.
    void move_to(EventFile& other) {
      std::vector<Event> events = withdraw();
      file_ = &other;
      for (Event& event : events) post(std::move(event));
    }

    EventFile& file() const { return *file_; }
    // The library's destroy call waits until the program has acknowledged this many.
    std::uint32_t reported() const { return reported_; }
    std::uint32_t unread() const { return static_cast<std::uint32_t>(unread_.size()); }

   private:
    friend class EventFile;

    std::vector<Event> withdraw() {
      std::vector<Event> events;
      for (const auto entry : std::exchange(unread_, {})) {
        events.push_back(std::move(entry->event));
        file_->queue_.erase(entry);
        // A reader may have the token already. It then finds no event, and waits again.
        std::uint64_t token = 0;
        const iovec into{&token, sizeof token};
        ::syscall(SYS_preadv2, file_->fd(), &into, 1, -1L, 0L, long{RWF_NOWAIT});
      }
      return events;
    }

    EventFile* file_;
    std::list<typename Queue::iterator> unread_;
    std::uint32_t reported_ = 0;
  };

  using File::File;

  Fd make_descriptor() const override {
    return Fd(checked(::eventfd(0, EFD_SEMAPHORE | EFD_CLOEXEC), "opening an event descriptor"));
  }
  std::shared_ptr<File> successor(Kernel& /*kernel*/) override {
    return std::make_shared<EventFile>(kind());
  }

  std::optional<Event> take() {
    if (queue_.empty()) return std::nullopt;
    Entry entry = std::move(queue_.front());
    queue_.pop_front();
    entry.source->unread_.pop_front();
    ++entry.source->reported_;
    return std::move(entry.event);
  }

 private:
  struct Entry {
    Source* source;
    Event event;
  };

  Queue queue_;
};

}  // namespace fabric::uabi
