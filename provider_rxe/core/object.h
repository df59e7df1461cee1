// What every DAT object has, and the two ways in which one object refers to another.
#pragma once

#include <cassert>
#include <cstdint>
#include <list>
#include <memory>
#include <utility>

#include "core/adapter.h"

namespace daplrxe::core {

// An object uses only those of later kinds, so this is the order in which an IA destroys them.
enum class Kind : uint8_t { kCr, kPsp, kRsp, kCsp, kEp, kSrq, kRmr, kLmr, kEvd, kCno, kPz, kIa };

class Object {
 public:
  Object(const Object&) = delete;
  virtual ~Object() {
    assert(!in_use());
    slot_.adapter->vacate(slot_);
  }

  Kind kind() const { return kind_; }
  Ia& ia() const { return ia_; }
  Slot* handle() const { return &slot_; }
  bool in_use() const { return users_ > 0; }

  // Called before the consumer frees the object. It refuses by throwing.
  virtual void retire(Lock&) {}

  uint64_t consumer_context = 0;

 protected:
  Object(Kind kind, Ia& ia);
  Object(Kind kind, Ia& ia, Adapter& adapter)
      : kind_(kind), ia_(ia), slot_(adapter.occupy_slot(*this)) {}

 private:
  friend class Ia;
  template <class T>
  friend class Use;

  Kind kind_;
  bool stuck_ = false;  // The device has refused to release it.
  uint32_t users_ = 0;
  Ia& ia_;
  Slot& slot_;
  std::list<std::unique_ptr<Object>>::iterator position_;
};

inline Slot* handle_of(const Object* object) { return object ? object->handle() : nullptr; }

// A reference, perhaps null, that keeps the consumer from freeing its object.
template <class T>
class Use {
 public:
  Use() = default;
  Use(T* object) : object_(object) {
    if (object_ != nullptr) ++object_->users_;
  }
  Use(const Use& other) : Use(other.get()) {}
  Use& operator=(Use other) {
    std::swap(object_, other.object_);
    return *this;
  }
  ~Use() {
    if (object_ != nullptr) --object_->users_;
  }

  T* get() const { return static_cast<T*>(object_); }
  T* operator->() const { return get(); }
  explicit operator bool() const { return object_ != nullptr; }

 private:
  Object* object_ = nullptr;
};

// A reference that becomes null when its object is freed. Trivial, so that it can sit in events.
template <class T>
struct Weak {
  static Weak to(const T& object) { return {object.handle(), object.handle()->generation}; }

  T* get() const {
    return slot != nullptr && slot->generation == generation ? static_cast<T*>(slot->object)
                                                             : nullptr;
  }

  Slot* slot;
  uint32_t generation;
};

}  // namespace daplrxe::core
