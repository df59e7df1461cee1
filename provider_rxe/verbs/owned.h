// One error convention and one owner type for all of rdma-core's calls and objects.
#pragma once

#include <infiniband/verbs.h>
#include <rdma/rdma_cma.h>

#include <cerrno>
#include <utility>

namespace daplrxe::verbs {

// Thrown when a call beneath the provider fails.
struct Error {
  const char* call;
  int code;  // An errno value.
};

[[noreturn]] void fail(const char* call, int code);

// rdma-core reports failure as an errno value, or as -1 with errno set. This gives 0 or the value.
int error_code(int result);

void check(const char* call, int result);

// For callers that carry on: logs a failure, and says whether the call worked.
bool attempt(const char* call, int result);

// For a read of a non-blocking event descriptor: false if there was no event.
bool got_event(const char* call, int result);

void make_nonblocking(int fd);

// Each gives code 0 on success.
Error destroy(ibv_context* context);
Error destroy(ibv_comp_channel* channel);
Error destroy(ibv_cq* cq);
Error destroy(ibv_mr* mr);
Error destroy(ibv_mw* mw);
Error destroy(ibv_pd* pd);
Error destroy(ibv_qp* qp);
Error destroy(ibv_srq* srq);
Error destroy(rdma_cm_id* id);
Error destroy(rdma_event_channel* channel);

template <class T>
class Owned {
 public:
  Owned() = default;
  explicit Owned(T* object) : object_(object) {}
  // Takes the result of `call`, which is null on failure.
  Owned(const char* call, T* object) : object_(object) {
    if (object == nullptr) fail(call, error_code(-1));
  }
  Owned(Owned&& other) noexcept : object_(std::exchange(other.object_, nullptr)) {}
  Owned& operator=(Owned&& other) noexcept {
    std::swap(object_, other.object_);
    return *this;
  }
  ~Owned() {
    // Nobody can be told of a refusal here, and the object would pin those that it uses: try twice.
    if (object_ == nullptr || destroy(object_).code == 0) return;
    const Error error = destroy(object_);
    attempt(error.call, error.code);
  }

  // Destroys the object now. If the device refuses, this throws and the object stays.
  void close() {
    if (object_ == nullptr) return;
    const Error error = destroy(object_);
    check(error.call, error.code);
    object_ = nullptr;
  }

  T* get() const { return object_; }
  T* operator->() const { return object_; }
  explicit operator bool() const { return object_ != nullptr; }

 private:
  T* object_ = nullptr;
};

}  // namespace daplrxe::verbs
