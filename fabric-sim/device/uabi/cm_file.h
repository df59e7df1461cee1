// An open /dev/infiniband/rdma_cm, which is an event channel: its identifiers and their events.
#pragma once

#include <netinet/in.h>
// After it, since the two headers define the same structures.
#include <rdma/rdma_user_cm.h>

#include <map>
#include <unordered_map>

#include "device/engine/cm_id.h"
#include "device/uabi/command.h"
#include "device/uabi/event_file.h"

namespace fabric::uabi {

class Id;

struct QueuedCmEvent {
  rdma_ucm_event_resp response;
  // A request brings its own identifier, which dies with the event if nobody reads it.
  std::unique_ptr<Id> newcomer;
};
using CmEvents = EventFile<QueuedCmEvent>;

class Id final : engine::CmId::Observer {
 public:
  // Without a user handle, which a passive id gets when it is accepted, it has no events.
  Id(CmEvents& channel, std::unique_ptr<engine::CmId> id, std::uint64_t user_handle);

  engine::CmId& id() { return *id_; }
  std::uint32_t handle() const { return handle_; }
  std::uint64_t user_handle() const { return user_handle_; }
  void set_user_handle(std::uint64_t handle) { user_handle_ = handle; }
  std::uint32_t events_reported() const;
  void move_to(CmEvents& channel);
  // An event of the program's own, for rdma_write_cm_event.
  void post(std::uint32_t type, std::uint32_t status, std::uint64_t argument);

  // Gives the membership's handle.
  std::uint32_t join(const wire::Gid& group, std::uint64_t user_handle);
  // Gives how many of its events were read; empty if this id has no such membership.
  std::optional<std::uint32_t> leave(std::uint32_t membership);

 private:
  void on_event(const engine::CmEvent& event) override;
  std::uint32_t unread_requests() const override { return events_.unread(); }
  void on_request(std::unique_ptr<engine::CmId> id, const engine::CmEvent& event) override;
  rdma_ucm_event_resp describe(const engine::CmEvent& event) const;

  const std::uint32_t handle_ = next_handle();
  std::uint64_t user_handle_;
  CmEvents::Source events_;
  std::map<std::uint32_t, CmEvents::Source> memberships_;
  std::uint32_t reported_by_former_memberships_ = 0;
  std::unique_ptr<engine::CmId> id_;
};

class CmFile final : public CmEvents {
 public:
  explicit CmFile(Kernel& kernel) : CmEvents(Kind::kConnections), kernel_(kernel) {}

  std::shared_ptr<File> successor(Kernel& kernel) override {
    return std::make_shared<CmFile>(kernel);
  }
  std::optional<dev_t> device_number() const override;

  // Whether the command is GET_EVENT, which needs a token from the descriptor first.
  static bool waits_for_event(wire::Bytes command);
  // False if there was no event after all. Throws Refusal or std::system_error.
  bool execute(wire::Bytes command);

  Kernel& kernel() { return kernel_; }
  Id& get(std::uint32_t handle) const;
  void add(std::unique_ptr<Id> id);
  std::unique_ptr<Id> remove(std::uint32_t handle);
  std::uint32_t leave(std::uint32_t membership);

 private:
  Kernel& kernel_;
  std::unordered_map<std::uint32_t, std::unique_ptr<Id>> ids_;
};

}  // namespace fabric::uabi
