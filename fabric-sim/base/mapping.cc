#include "base/mapping.h"

#include <sys/mman.h>

#include "base/error.h"

namespace fabric {

Mapping::~Mapping() {
  if (data_ != nullptr) ::munmap(data_, size_);
}

Mapping Mapping::shared(int fd, std::size_t size, std::size_t offset) {
  void* address =
      ::mmap(nullptr, size, PROT_READ | PROT_WRITE, MAP_SHARED, fd, static_cast<off_t>(offset));
  if (address == MAP_FAILED) throw_errno("mapping shared memory");
  Mapping mapping;
  mapping.data_ = static_cast<std::byte*>(address);
  mapping.size_ = size;
  return mapping;
}

}  // namespace fabric
