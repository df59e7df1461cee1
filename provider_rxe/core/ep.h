// An endpoint: its configuration and watermarks, joined to a connection and its transfers.
#pragma once

#include "core/connection.h"
#include "core/ep_config.h"
#include "core/transfers.h"

namespace daplrxe::core {

class Ep final : public Object {
 public:
  static constexpr Kind kKind = Kind::kEp;
  static constexpr int kNoWatermark = -1;

  // Which of the groups of dat_ep_modify a change touches.
  struct Change {
    bool pz;
    bool specific_attributes;
  };

  // Bad attributes are blamed on the argument at `position`.
  Ep(Ia& ia, const EpConfig& config, int position);
  ~Ep() override;
  void retire(Lock& lock) override;

  const EpConfig& config() const { return config_; }
  Evd* receive_evd() const { return config_.receive_evd; }
  Evd* request_evd() const { return config_.request_evd; }
  Srq* srq() const { return config_.srq; }
  Connection& connection() { return connection_; }
  Transfers& transfers() { return transfers_; }
  Counters<EpCounter>& counters() { return counters_; }

  void modify(const EpConfig& config, Change change);

  void set_watermarks(int soft, int hard);
  void on_buffer_added() {
    if (soft_watermark_ != kNoWatermark || hard_watermark_ != kNoWatermark) check_watermarks();
  }

 private:
  void adopt(EpConfig config, int position, const EpConfig* replaced);
  void check_watermarks();

  EpConfig config_{};
  Use<Pz> pz_;
  Use<Object> srq_;
  Use<Evd> connect_evd_;
  Evd::Feed receive_feed_;
  Evd::Feed request_feed_;
  int soft_watermark_ = kNoWatermark;  // Reverts once it has been reported.
  int hard_watermark_ = kNoWatermark;
  Counters<EpCounter> counters_;
  Transfers transfers_{*this};
  Connection connection_{*this};
};

}  // namespace daplrxe::core
