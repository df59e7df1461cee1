// A file with no name, for what a program prints. Unlike a pipe it cannot block the writer, and a
// daemon that keeps it open cannot hold up the reader.
#pragma once

#include <fcntl.h>
#include <sys/mman.h>
#include <unistd.h>

#include <string>

#include "base/error.h"
#include "command/launch/files.h"

namespace fabric::launch {

class MemoryFile {
 public:
  explicit MemoryFile(std::string_view text = {})
      : fd_(checked(::memfd_create("scratch", MFD_CLOEXEC), "cannot make a scratch file")) {
    ::fcntl(fd(), F_SETFL, O_APPEND);  // or two writers may take the same offset
    write_all(fd(), text, "a scratch file");
    rewind();
  }

  int fd() const { return fd_.get(); }

  std::string text() const {
    rewind();
    return read_all(fd(), "a scratch file");
  }

 private:
  void rewind() const { ::lseek(fd(), 0, SEEK_SET); }

  Fd fd_;
};

}  // namespace fabric::launch
