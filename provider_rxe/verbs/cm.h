// rdma_cm channels, ids and events. An id never owns a QP: a DAT endpoint and its receives exist
// before the request that it will accept, so the provider drives its QPs itself.
#pragma once

#include <algorithm>
#include <array>
#include <cstdint>
#include <optional>
#include <span>

#include "verbs/address.h"
#include "verbs/owned.h"

namespace daplrxe::verbs {

using Bytes = std::span<const uint8_t>;

// A copy of the private data of one message.
class PrivateData {
 public:
  static constexpr size_t kCapacity = 196;  // That of a reply, the roomiest message.

  PrivateData() = default;
  explicit PrivateData(Bytes bytes) { append(bytes); }

  void append(Bytes bytes) {
    const size_t count = std::min(bytes.size(), kCapacity - size_);
    std::copy_n(bytes.begin(), count, bytes_.begin() + size_);
    size_ += count;
  }
  void pad_to(size_t size) { size_ = std::max(size_, size); }

  Bytes bytes() const { return {bytes_.data(), size_}; }
  size_t size() const { return size_; }
  void* pointer() { return size_ == 0 ? nullptr : bytes_.data(); }

 private:
  alignas(8) std::array<uint8_t, kCapacity> bytes_{};  // Consumers cast it to their structures.
  size_t size_ = 0;
};

// How many RDMA reads and atomics may be in flight, as seen from this end.
struct ReadDepths {
  uint8_t in;
  uint8_t out;
};

// What one end says of itself in a request or a reply.
struct Offer {
  uint32_t qp_number;
  bool shared_receives;
  ReadDepths reads;
  uint8_t retries;
  uint8_t rnr_retries;
};

// A device and one of its ports, as librdmacm knows them.
struct Port {
  ibv_context* context;  // Null for an id that is bound to no device.
  uint8_t number;
  bool operator==(const Port&) const = default;
};

struct QpChange {
  ibv_qp_attr attributes;
  int mask;
};

class CmChannel;

class CmId {
 public:
  CmId() = default;
  explicit CmId(const CmChannel& channel);
  explicit CmId(rdma_cm_id* arrived) : id_(arrived) {}

  explicit operator bool() const { return static_cast<bool>(id_); }

  // Comes back as CmEvent::owner.
  void set_owner(void* owner) { id_->context = owner; }

  Port port() const { return {id_->verbs, id_->port_num}; }
  Address local_address() const;
  Address remote_address() const;

  void bind(Address address);
  void listen();
  void resolve_address(std::optional<Address> source, Address destination, int timeout_ms);
  void resolve_route(int timeout_ms);
  void connect(const Offer& offer, Bytes data);
  void accept(const Offer& offer, Bytes data);
  void establish();
  QpChange change_for(ibv_qp_state state) const;

  // These serve paths that cannot turn back. After a failure, destroying the id tells the peer.
  bool reject(Bytes data);
  bool disconnect();
  void notify_established();

 private:
  Owned<rdma_cm_id> id_;
};

// An event that is already acknowledged, so that its handler may destroy any id.
struct CmEvent {
  rdma_cm_event_type type;
  int status;
  void* owner;  // For a request, the listener's.
  ReadDepths reads;
  PrivateData data;
  CmId arrived;  // For a request, the new id.

  const char* name() const { return rdma_event_str(type); }
};

class CmChannel {
 public:
  CmChannel();

  rdma_event_channel* get() const { return channel_.get(); }
  int fd() const { return channel_->fd; }
  std::optional<CmEvent> next_event();

 private:
  Owned<rdma_event_channel> channel_;
};

}  // namespace daplrxe::verbs
