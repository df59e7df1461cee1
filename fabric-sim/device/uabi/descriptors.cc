#include "device/uabi/descriptors.h"

#include <fcntl.h>

#include "base/error.h"
#include "base/hints.h"

namespace fabric::uabi {

void Descriptors::set(int fd, File* file) {
  if (static_cast<unsigned>(fd) >= kPages * kPageSize)
    throw_errno("opening an RDMA descriptor", EMFILE);
  std::atomic<Page*>& page = pages_[fd / kPageSize];
  if (page == nullptr) page = new Page{};
  (*page)[fd % kPageSize] = file;
}

int Descriptors::next(unsigned first) {
  for (unsigned fd = first; fd < kPages * kPageSize; ++fd) {
    if (pages_[fd / kPageSize] == nullptr) {
      fd |= kPageSize - 1;
    } else if (find(static_cast<int>(fd)) != nullptr) {
      return static_cast<int>(fd);
    }
  }
  return -1;
}

int Descriptors::install(const std::shared_ptr<File>& file) {
  Fd descriptor = file->make_descriptor();
  file->generation_ = generation_;
  add_duplicate(*file, descriptor.get());
  return descriptor.release();
}

void Descriptors::add_duplicate(File& file, int fd) {
  remove(fd);  // In case it was closed by a bare system call.
  set(fd, &file);
  file.numbers_.push_back(fd);
  file.while_open_ = file.shared_from_this();
}

void Descriptors::remove(int fd) {
  File* file = find(fd);
  if (file == nullptr) return;
  set(fd, nullptr);
  std::erase(file->numbers_, fd);
  if (file->numbers_.empty() && !is_inherited(*file)) {
    const std::shared_ptr<File> last = std::move(file->while_open_);
  }
}

FABRIC_RARE std::shared_ptr<File> Descriptors::renew(File& file, Kernel& kernel) {
  if (!is_inherited(file)) return file.shared_from_this();
  if (file.renewed_) return renew(*file.renewed_, kernel);
  std::shared_ptr<File> fresh = file.renewed_ = file.successor(kernel);
  fresh->generation_ = generation_;
  const Fd descriptor = fresh->make_descriptor();
  // Bare system calls: the hooked ones would ask for the lock that we hold.
  ::syscall(SYS_fcntl, descriptor.get(), F_SETFL, ::syscall(SYS_fcntl, file.fd(), F_GETFL));
  for (const int fd : std::vector(file.numbers_)) {
    checked(::syscall(SYS_dup3, descriptor.get(), fd, O_CLOEXEC),
            "renewing a descriptor after fork");
    add_duplicate(*fresh, fd);
  }
  return fresh;
}

}  // namespace fabric::uabi
