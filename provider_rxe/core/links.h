// An IA's rdma_cm ids, and the delivery of their events.
#pragma once

#include <list>
#include <memory>

#include "verbs/cm.h"

namespace daplrxe::core {

class Ia;
class Links;

class LinkClient {
 public:
  // It may release the link.
  virtual void on_link_event(verbs::CmEvent& event) = 0;

 protected:
  ~LinkClient() = default;
};

class Link {
 public:
  // A link whose disconnect request is unanswered outlives its client: destroying the id would stop
  // the retransmissions, and a peer that missed the first would stay connected.
  struct Release {
    void operator()(Link* link) const;
  };

  Link(Links& links, verbs::CmId id, LinkClient& client)
      : links_(links), id_(std::move(id)), client_(&client) {}

  verbs::CmId& id() { return id_; }
  void hand_to(LinkClient& client) { client_ = &client; }

  // Asks to disconnect, or answers the peer's request. False if the link is no more use.
  bool hang_up();
  bool awaits_answer() const { return awaits_answer_; }

 private:
  friend class Links;

  Links& links_;
  std::list<Link>::iterator position_;
  verbs::CmId id_;
  LinkClient* client_;
  bool peer_hung_up_ = false;
  bool awaits_answer_ = false;
};

using LinkPtr = std::unique_ptr<Link, Link::Release>;

class Links {
 public:
  explicit Links(Ia& ia) : ia_(ia) {}

  int fd() const { return channel_.fd(); }

  LinkPtr open(LinkClient& client) { return adopt(verbs::CmId(channel_), client); }
  LinkPtr adopt(verbs::CmId id, LinkClient& client);

  void take_events();

 private:
  friend struct Link::Release;

  void deliver(Link& link, verbs::CmEvent& event);

  Ia& ia_;
  verbs::CmChannel channel_;
  std::list<Link> links_;
};

}  // namespace daplrxe::core
