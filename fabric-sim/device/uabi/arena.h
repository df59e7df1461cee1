// The memory of a context's queues. It is the file behind the context's descriptor, so the rxe
// driver maps a queue with an ordinary mmap at the offset that it is told.
#pragma once

#include <map>
#include <vector>

#include "base/mapping.h"
#include "device/uabi/file.h"

namespace fabric::uabi {

class Arena {
 public:
  struct Extent {
    std::byte* data = nullptr;
    std::uint64_t offset = 0;
    std::size_t size = 0;
  };

  explicit Arena(const File& file) : file_(file) {}

  // Whole pages, with any contents. Throws std::system_error.
  Extent allocate(std::size_t size);
  void free(const Extent& extent);

 private:
  const File& file_;
  std::vector<Mapping> chunks_;
  std::uint64_t file_size_ = 0;
  Extent unused_;  // Of the newest chunk.
  std::multimap<std::size_t, Extent> free_;
};

}  // namespace fabric::uabi
