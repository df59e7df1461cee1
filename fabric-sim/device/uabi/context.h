// An open verbs device, /dev/infiniband/uverbsN: its objects by handle, and its commands.
#pragma once

#include <rdma/ib_user_verbs.h>

#include <unordered_map>

#include "device/engine/progress.h"
#include "device/uabi/arena.h"
#include "device/uabi/command.h"
#include "device/uabi/event_file.h"

namespace fabric::uabi {

using AsyncFile = EventFile<ib_uverbs_async_event_desc>;
using CompletionFile = EventFile<ib_uverbs_comp_event_desc>;

class Object {
 public:
  enum class Kind : std::uint8_t { kPd, kMr, kMw, kAh, kCq, kSrq, kQp };

  explicit Object(Kind object_kind) : kind(object_kind) {}
  Object(const Object&) = delete;
  virtual ~Object() = default;
  virtual bool in_use() { return users != 0; }

  const Kind kind;
  const std::uint32_t handle = next_handle();
  std::uint32_t users = 0;
};

// Keeps an object, if there is one, from being destroyed.
template <typename T>
class Use {
 public:
  explicit Use(T* object) : object_(object) {
    if (object_ != nullptr) ++object_->users;
  }
  Use(const Use&) = delete;
  ~Use() {
    if (object_ != nullptr) --object_->users;
  }

  explicit operator bool() const { return object_ != nullptr; }
  T& operator*() const { return *object_; }
  T* operator->() const { return object_; }

 private:
  T* object_;
};

// The driver's functions that accelerator.h has replaced.
struct DriverCalls {
  decltype(ibv_context_ops::poll_cq) poll_cq = nullptr;
  decltype(ibv_context_ops::post_recv) post_recv = nullptr;
  decltype(ibv_cq_ex::start_poll) start_poll = nullptr;
};

class Context final : public File {
 public:
  Context(Kernel& kernel, std::uint32_t device);
  ~Context() override;

  Fd make_descriptor() const override;
  std::shared_ptr<File> successor(Kernel& kernel) override;
  std::optional<dev_t> device_number() const override;

  // Throws Refusal or std::system_error.
  void execute(wire::Bytes command);
  static bool is_data_path(wire::Bytes command);

  Kernel& kernel() { return kernel_; }
  engine::Progress& progress();
  engine::Engine& engine() { return progress().engine(); }
  std::uint32_t device() const { return device_; }
  Arena& arena() { return arena_; }
  DriverCalls& driver_calls() { return driver_calls_; }

  int open_async_file();
  AsyncFile& async_file() const { return *async_file_; }

  template <typename T>
  T& get(std::uint32_t handle) const {
    const auto found = objects_.find(handle);
    if (found == objects_.end()) refuse_handle();
    require(found->second->kind == T::kKind);
    return static_cast<T&>(*found->second);
  }

  void add(std::unique_ptr<Object> object);

  // The object, for a last look before remove().
  template <typename T>
  T& get_unused(std::uint32_t handle) const {
    T& object = get<T>(handle);
    if (object.in_use()) refuse_in_use(object);
    return object;
  }
  void remove(const Object& object);

 private:
  [[noreturn]] static void refuse_in_use(const Object& object);
  [[noreturn]] static void refuse_handle();

  Kernel& kernel_;
  const std::uint32_t device_;
  Arena arena_{*this};
  std::shared_ptr<AsyncFile> async_file_;
  std::unordered_map<std::uint32_t, std::unique_ptr<Object>> objects_;
  std::array<std::uint32_t, wire::raw(Object::Kind::kQp) + 1> counts_{};  // By kind
  DriverCalls driver_calls_;
};

}  // namespace fabric::uabi
