// A completion queue: arming, notification and overrun. A subclass has the ring and the events.
#pragma once

#include <infiniband/verbs.h>

#include <cassert>

#include "base/hints.h"
#include "base/tsan.h"
#include "device/engine/engine.h"

namespace fabric::engine {

class Cq {
 public:
  explicit Cq(Engine& engine) : engine_(engine) { ++engine_.cqs(); }
  virtual ~Cq() {
    set_armed(Armed::kNo);
    --engine_.cqs();
  }

  void arm(bool solicited_only) {
    if (armed_ != Armed::kAny) set_armed(solicited_only ? Armed::kSolicited : Armed::kAny);
  }

  void post(const ibv_wc& completion, bool solicited) {
    if (dead()) return;
    tell_tsan_release();
    if (!push(completion)) return overrun();
    if (armed_ != Armed::kNo) notify_if_due(solicited || completion.status != IBV_WC_SUCCESS);
  }

  bool dead() const { return overrun_ && engine_.run().settings().overrun_kills_cq(); }

 protected:
  struct Facts {
    std::uint64_t handle;  // The program's
    std::uint32_t capacity;
    std::uint32_t polled;  // Since it was made or resized
  };

  virtual Facts facts() const = 0;
  // False if the ring is full.
  virtual bool push(const ibv_wc& completion) = 0;
  virtual void notify() = 0;
  virtual void raise(ibv_event_type event) = 0;

 private:
  enum class Armed : std::uint8_t { kNo, kSolicited, kAny };

  void set_armed(Armed armed) {
    engine_.armed_cqs() += (armed != Armed::kNo ? 1 : 0) - (armed_ != Armed::kNo ? 1 : 0);
    assert(engine_.armed_cqs() >= 0);
    armed_ = armed;
  }

  FABRIC_RARE void notify_if_due(bool urgent) {
    if (armed_ == Armed::kSolicited && !urgent) return;
    set_armed(Armed::kNo);
    notify();
  }

  void explain_overrun() const;
  FABRIC_RARE void overrun() {
    if (std::exchange(overrun_, true)) return;
    explain_overrun();
    raise(IBV_EVENT_CQ_ERR);
    if (dead()) engine_.note_dead_cq();
  }

  Engine& engine_;
  Armed armed_ = Armed::kNo;
  bool overrun_ = false;
};

}  // namespace fabric::engine
