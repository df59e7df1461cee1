// Hears of memory that the program frees or unmaps.
//
// To export `free` would put us under every process of every run, and in the way of sanitizers and
// allocators. So in a checked process that opens a device, we redirect the loaded objects' own
// references instead. An allocator other than libc's or a sanitizer's is left alone.
#pragma once

namespace fabric::interposer::check {

// Call it without a Session, whenever the program may have loaded something new.
void watch_heap();
// A new object may be given a freed block before we watch it, so we forget which are free.
[[gnu::noinline]] void before_dlopen(const char* path);

// While it lives, the block that holds the object is not freed by this thread, and is ours instead.
class KeepBlock {
 public:
  explicit KeepBlock(const void* object) : object_(object), outer_(innermost_) {
    innermost_ = this;
  }
  KeepBlock(const KeepBlock&) = delete;
  ~KeepBlock() { innermost_ = outer_; }

  void* block() const { return block_; }
  static bool keeps(void* block);

 private:
  static inline constinit thread_local KeepBlock* innermost_ = nullptr;
  const void* object_;
  KeepBlock* outer_;
  void* block_ = nullptr;
};

}  // namespace fabric::interposer::check
