// A listener: public (PSP), reserved for one EP (RSP), or named by a socket address (CSP).
#pragma once

#include "core/cr.h"
#include "core/evd.h"
#include "core/private_data.h"

namespace daplrxe::core {

class ServicePoint final : public Object, public LinkClient {
 public:
  struct Terms {
    Kind kind;
    verbs::Address address;  // With its port; 0 picks one.
    uint64_t qualifier;      // 0 means the port.
    Evd* evd;
    bool makes_eps;
    Ep* reserved;
  };

  ServicePoint(Ia& ia, const Terms& terms);
  ~ServicePoint() override;

  // One that can still take a request, or null.
  static ServicePoint* listening_on(Ia& ia, uint64_t qualifier);

  uint64_t qualifier() const { return qualifier_; }
  verbs::Address& address() { return address_; }
  Evd& evd() const { return *evd_.get(); }
  bool makes_eps() const { return makes_eps_; }
  Slot* ep_handle() const { return reserved_.slot; }

  // A request is made, given its link, and then announced, which destroys it if there is no room.
  Cr& make_request(const Arrival& arrival);
  void announce(Cr& request);

  void on_link_event(verbs::CmEvent& event) override;

 private:
  void listen(const verbs::Address& address);
  void on_request(verbs::CmEvent& event);

  Use<Evd> evd_;
  bool makes_eps_;
  Weak<Ep> reserved_{};
  bool spent_ = false;  // An RSP takes one request.
  LinkPtr link_;
  verbs::Address address_;
  uint64_t qualifier_;
  private_data::Assembler assembler_;
};

}  // namespace daplrxe::core
