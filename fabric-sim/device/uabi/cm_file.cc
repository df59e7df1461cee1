#include "device/uabi/cm_file.h"

#include "device/uabi/qp_attributes.h"
#include "device/uabi/sysfs.h"

namespace fabric::uabi {
namespace {

template <typename Parameters>
void store_event_data(Parameters& parameters, wire::Bytes data) {
  std::ranges::copy(data, reinterpret_cast<std::byte*>(parameters.private_data));
  parameters.private_data_len = static_cast<std::uint8_t>(data.size());
}

}  // namespace

Id::Id(CmEvents& channel, std::unique_ptr<engine::CmId> id, std::uint64_t user_handle)
    : user_handle_(user_handle), events_(channel), id_(std::move(id)) {
  id_->set_observer(*this);
}

std::uint32_t Id::events_reported() const {
  std::uint32_t count = events_.reported() + reported_by_former_memberships_;
  for (const auto& [handle, events] : memberships_) count += events.reported();
  return count;
}

void Id::move_to(CmEvents& channel) {
  events_.move_to(channel);
  for (auto& [handle, events] : memberships_) events.move_to(channel);
}

void Id::post(std::uint32_t type, std::uint32_t status, std::uint64_t argument) {
  rdma_ucm_event_resp response{.uid = user_handle_, .id = handle_, .event = type, .status = status};
  std::memcpy(&response.param, &argument, sizeof argument);
  events_.post({response, nullptr});
}

rdma_ucm_event_resp Id::describe(const engine::CmEvent& event) const {
  rdma_ucm_event_resp response{.uid = user_handle_,
                               .id = handle_,
                               .event = wire::raw(event.type),
                               .status = static_cast<std::uint32_t>(event.status)};
  if (id_->is_datagram()) {
    rdma_ucm_ud_param& parameters = response.param.ud;
    store_event_data(parameters, event.private_data);
    if (event.message == nullptr) return response;
    parameters.qp_num = wire::raw(event.message->qp);
    parameters.qkey = event.message->qkey;
    copy_address(parameters.ah_attr, id_->address_of(id_->remote_gid()));
    return response;
  }
  rdma_ucm_conn_param& parameters = response.param.conn;
  store_event_data(parameters, event.private_data);
  if (const wire::CmMessage* message = event.message) {
    parameters.qp_num = wire::raw(message->qp);
    parameters.srq = message->srq;
    parameters.responder_resources = message->initiator_depth;
    parameters.initiator_depth = message->responder_resources;
    parameters.flow_control = message->flow_control;
    parameters.retry_count = message->retry_count;
    parameters.rnr_retry_count = message->rnr_retry_count;
  }
  return response;
}

void Id::on_event(const engine::CmEvent& event) {
  if (user_handle_ != 0) events_.post({describe(event), nullptr});
}

void Id::on_request(std::unique_ptr<engine::CmId> id, const engine::CmEvent& event) {
  auto newcomer = std::make_unique<Id>(events_.file(), std::move(id), 0);
  rdma_ucm_event_resp response = newcomer->describe(event);
  response.uid = user_handle_;
  events_.post({response, std::move(newcomer)});
}

std::uint32_t Id::join(const wire::Gid& group, std::uint64_t user_handle) {
  if (!id_->is_datagram() || !group.is_multicast())
    refuse(EINVAL, "bad-argument", "multicast needs an id of RDMA_PS_UDP and a multicast address");
  if (!id_->local_port()) refuse(EINVAL, "wrong-state", "the id is not bound to a device");
  const std::uint32_t membership = next_handle();
  rdma_ucm_event_resp response{.uid = user_handle,
                               .id = membership,
                               .event = wire::raw(engine::CmEventType::kMulticastJoin)};
  response.param.ud.qp_num = wire::raw(wire::kMulticastQp);
  response.param.ud.qkey = engine::CmId::kDatagramQkey;
  copy_address(response.param.ud.ah_attr, id_->address_of(group));
  memberships_.try_emplace(membership, events_.file()).first->second.post({response, nullptr});
  return membership;
}

std::optional<std::uint32_t> Id::leave(std::uint32_t membership) {
  const auto found = memberships_.find(membership);
  if (found == memberships_.end()) return std::nullopt;
  const std::uint32_t reported = found->second.reported();
  reported_by_former_memberships_ += reported;
  memberships_.erase(found);
  return reported;
}

std::optional<dev_t> CmFile::device_number() const { return cm_device_number(); }

Id& CmFile::get(std::uint32_t handle) const {
  const auto found = ids_.find(handle);
  require(found != ids_.end(), ENOENT);
  return *found->second;
}

void CmFile::add(std::unique_ptr<Id> id) {
  id->move_to(*this);
  const std::uint32_t handle = id->handle();
  ids_[handle] = std::move(id);
}

std::unique_ptr<Id> CmFile::remove(std::uint32_t handle) {
  get(handle);
  return std::move(ids_.extract(handle).mapped());
}

std::uint32_t CmFile::leave(std::uint32_t membership) {
  for (const auto& [handle, id] : ids_) {
    if (const auto reported = id->leave(membership)) return *reported;
  }
  throw Refusal{ENOENT, {}};
}

}  // namespace fabric::uabi
