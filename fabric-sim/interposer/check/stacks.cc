#include "interposer/check/stacks.h"

#include <unwind.h>

#include <array>
#include <atomic>
#include <string>
#include <vector>

#include "shared/trace/stack.h"

namespace fabric::interposer::check {

class CallStack {
 public:
  struct Frame {
    const std::uintptr_t* slot;  // null if it was not found
    std::uintptr_t address;
  };

  const std::uintptr_t* top = nullptr;
  std::vector<Frame> frames;  // innermost first
  const CallStack* older = nullptr;
  mutable std::atomic<const std::string*> text{nullptr};
};

namespace {

constexpr std::size_t kMostFrames = 80;  // unoptimised, we and a provider may take half
// Deep recursion may never repeat a stack. Beyond this many, a new one is not known.
constexpr std::size_t kMostStacks = 1 << 17;
constexpr unsigned kStackBucketBits = 12;

constinit std::array<std::atomic<const CallStack*>, 1 << kStackBucketBits> known_stacks{};
constinit std::atomic<std::size_t> stack_count{0};

// Without arm64's signature in the top bits.
[[gnu::no_sanitize_address]] bool holds(const std::uintptr_t* slot, std::uintptr_t address) {
  return *slot << 16 == address << 16;
}

// Within the frame of the function that will return there.
const std::uintptr_t* slot_of(std::uintptr_t address, const std::uintptr_t* frame,
                              const std::uintptr_t* end) {
#ifdef __x86_64__
  frame = end - 1;
#endif
  constexpr std::ptrdiff_t kLargestFrame = 1 << 17;  // or else it is on another stack
  for (; frame < end && end - frame < kLargestFrame; ++frame) {
    if (holds(frame, address)) return frame;
  }
  return nullptr;
}

struct Unwinding {
  CallStack& stack;
  const std::uintptr_t* inner;  // where the last frame ended
};

_Unwind_Reason_Code take_frame(_Unwind_Context* context, void* data) {
  auto& [stack, inner] = *static_cast<Unwinding*>(data);
  const std::uintptr_t address = ::_Unwind_GetIP(context);
  const auto* end = reinterpret_cast<const std::uintptr_t*>(::_Unwind_GetCFA(context));
  const bool ours = stack.frames.empty() && end <= stack.top;
  if (!ours && address != 0) stack.frames.push_back({slot_of(address, inner, end), address});
  inner = end;
  return stack.frames.size() < kMostFrames ? _URC_NO_REASON : _URC_END_OF_STACK;
}

[[gnu::noinline]] const CallStack* unwind(const std::uintptr_t* top,
                                          std::atomic<const CallStack*>& bucket) {
  if (stack_count++ >= kMostStacks) return nullptr;
  auto* stack = new CallStack{.top = top};
  Unwinding unwinding{*stack, top};
  ::_Unwind_Backtrace(take_frame, &unwinding);
  stack->older = bucket.load();
  while (!bucket.compare_exchange_weak(stack->older, stack)) {
  }
  return stack;
}

// From the inside out, so that each place that is read belongs to a live frame.
bool is_current(const CallStack& stack) {
  for (const auto& [slot, address] : stack.frames) {
    if (slot != nullptr && !holds(slot, address)) return false;
  }
  return true;
}

}  // namespace

[[gnu::noinline]] const CallStack* current_stack() {
  const auto* top = static_cast<const std::uintptr_t*>(__builtin_frame_address(0));
  const std::uint64_t key = reinterpret_cast<std::uintptr_t>(top) * 0x9e3779b97f4a7c15;
  std::atomic<const CallStack*>& bucket = known_stacks[key >> (64 - kStackBucketBits)];
  for (const CallStack* stack = bucket.load(std::memory_order_acquire); stack != nullptr;
       stack = stack->older) {
    if (stack->top == top && is_current(*stack)) return stack;
  }
  return unwind(top, bucket);
}

std::string_view text_of(const CallStack* stack) {
  if (stack == nullptr) return {};
  if (stack->text == nullptr) {
    std::vector<std::uintptr_t> addresses;
    addresses.reserve(stack->frames.size());
    for (const CallStack::Frame& frame : stack->frames) addresses.push_back(frame.address);
    const auto* text = new std::string(trace::StackText(addresses).text());
    const std::string* none = nullptr;
    if (!stack->text.compare_exchange_strong(none, text)) delete text;
  }
  return *stack->text;
}

}  // namespace fabric::interposer::check
