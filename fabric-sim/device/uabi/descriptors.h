// Which of the program's descriptors are ours. Every read, write and close of the program asks, so
// the question takes two loads and no lock. Changes are made under the kernel's lock.
#pragma once

#include <array>
#include <atomic>

#include "device/uabi/file.h"

namespace fabric::uabi {

class Descriptors {
 public:
  static File* find(int fd) {
    if (static_cast<unsigned>(fd) >= kPages * kPageSize) return nullptr;
    const Page* page = pages_[fd / kPageSize].load(std::memory_order_acquire);
    return page == nullptr ? nullptr : (*page)[fd % kPageSize].load(std::memory_order_acquire);
  }
  // The lowest of ours from `first` on; -1 if there is none.
  static int next(unsigned first);

  // Gives the program a new descriptor for the file. Throws std::system_error.
  static int install(const std::shared_ptr<File>& file);
  static void add_duplicate(File& file, int fd);
  static void remove(int fd);

  // From now on every file is inherited. They are never destroyed: that would tell the parent's
  // peers that its connections have ended.
  static void after_fork() { ++generation_; }
  static bool is_inherited(const File& file) { return file.generation_ != generation_; }
  // The file itself or, if it is inherited, its successor, now under the same numbers.
  static std::shared_ptr<File> renew(File& file, Kernel& kernel);

 private:
  static constexpr unsigned kPages = 4096;
  static constexpr unsigned kPageSize = 256;
  using Page = std::array<std::atomic<File*>, kPageSize>;

  static void set(int fd, File* file);

  static inline constinit std::array<std::atomic<Page*>, kPages> pages_{};
  static inline constinit unsigned generation_ = 0;
};

}  // namespace fabric::uabi
