// A descriptor that the kernel would have opened: a device node, or a source of events. Behind each
// stands a real descriptor, so that poll, epoll, O_NONBLOCK and mmap work without a hook.
#pragma once

#include <sys/types.h>

#include <memory>
#include <optional>
#include <vector>

#include "base/fd.h"
#include "device/wire/types.h"

namespace fabric::uabi {

class Kernel;

class File : public std::enable_shared_from_this<File> {
 public:
  enum class Kind : std::uint8_t { kVerbs, kConnections, kAsyncEvents, kCompletionEvents };

  explicit File(Kind kind) : kind_(kind) {}
  File(const File&) = delete;
  virtual ~File() = default;

  Kind kind() const { return kind_; }
  // One of the program's numbers for it; -1 once it has closed them all.
  int fd() const { return numbers_.empty() ? -1 : numbers_.front(); }

  // Makes the real descriptor. Throws std::system_error.
  virtual Fd make_descriptor() const = 0;
  // What takes this file's place in the child of a fork, where the parent's objects do not exist.
  virtual std::shared_ptr<File> successor(Kernel& kernel) = 0;
  virtual std::optional<dev_t> device_number() const { return std::nullopt; }

 private:
  friend class Descriptors;
  const Kind kind_;
  std::vector<int> numbers_;
  std::shared_ptr<File> while_open_;
  std::shared_ptr<File> renewed_;
  unsigned generation_ = 0;
};

}  // namespace fabric::uabi
