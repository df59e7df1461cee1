// A connection request, from its arrival until the consumer accepts, rejects or hands it off.
#pragma once

#include "core/connection.h"
#include "core/object.h"

namespace daplrxe::core {

class ServicePoint;

// What the peer asked for.
struct Arrival {
  Peer peer;
  verbs::ReadDepths reads;
  verbs::PrivateData data;
};

class Cr final : public Object, public LinkClient {
 public:
  static constexpr Kind kKind = Kind::kCr;

  Cr(Ia& ia, const Arrival& arrival, uint64_t qualifier);
  // Rejects the request, if it is still ours to answer, and lets go of its EP.
  ~Cr() override;

  Arrival& arrival() { return arrival_; }
  Ep* ep() const { return ep_; }
  bool brought_its_ep() const { return brought_its_ep_; }

  void take_link(LinkPtr link);
  void attach(Ep& reserved);
  void make_ep();

  // Each destroys the request, unless it throws.
  void accept(Ep* ep, verbs::Bytes data);
  void reject(verbs::Bytes data);
  void hand_off(uint64_t qualifier);

  void on_link_event(verbs::CmEvent& event) override;

 private:
  Arrival arrival_;
  uint64_t qualifier_;
  LinkPtr link_;  // Null once the peer has given up.
  Ep* ep_ = nullptr;
  bool brought_its_ep_ = false;
};

}  // namespace daplrxe::core
