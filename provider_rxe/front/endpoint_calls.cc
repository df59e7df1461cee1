// The dat_ep_* calls that neither connect nor post.
#include "core/ep.h"
#include "core/srq.h"
#include "front/calls.h"
#include "front/version.h"

namespace daplrxe::front {
namespace {

using core::Ep;
using core::EpAttributes;
using core::EpConfig;
using core::EpState;

static_assert(static_cast<int>(EpState::kCompletionPending) == DAT_EP_STATE_COMPLETION_PENDING);
static_assert(core::flag::kThreshold == DAT_COMPLETION_EVD_THRESHOLD_FLAG);

constexpr DAT_EP_PARAM_MASK kSpecificFields =
    DAT_EP_FIELD_EP_ATTR_NUM_TRANSPORT_ATTR | DAT_EP_FIELD_EP_ATTR_TRANSPORT_SPECIFIC_ATTR |
    DAT_EP_FIELD_EP_ATTR_NUM_PROVIDER_ATTR | DAT_EP_FIELD_EP_ATTR_PROVIDER_SPECIFIC_ATTR;
constexpr DAT_EP_PARAM_MASK kModifiableFields =
    DAT_EP_FIELD_PZ_HANDLE | DAT_EP_FIELD_RECV_EVD_HANDLE | DAT_EP_FIELD_REQUEST_EVD_HANDLE |
    DAT_EP_FIELD_CONNECT_EVD_HANDLE | DAT_EP_FIELD_EP_ATTR_ALL;

// Calls `visit` with the mask bit, our field and DAT's, for each attribute that we keep.
template <class Ours, class Theirs, class Visit>
void pair_attributes(Ours& ours, Theirs& theirs, Visit visit) {
  visit(DAT_EP_FIELD_EP_ATTR_MAX_MESSAGE_SIZE, ours.message_size, theirs.max_message_size);
  visit(DAT_EP_FIELD_EP_ATTR_MAX_RDMA_SIZE, ours.rdma_size, theirs.max_rdma_size);
  visit(DAT_EP_FIELD_EP_ATTR_RECV_COMPLETION_FLAGS, ours.receive_flags,
        theirs.recv_completion_flags);
  visit(DAT_EP_FIELD_EP_ATTR_REQUEST_COMPLETION_FLAGS, ours.request_flags,
        theirs.request_completion_flags);
  visit(DAT_EP_FIELD_EP_ATTR_MAX_RECV_DTOS, ours.receives, theirs.max_recv_dtos);
  visit(DAT_EP_FIELD_EP_ATTR_MAX_REQUEST_DTOS, ours.requests, theirs.max_request_dtos);
  visit(DAT_EP_FIELD_EP_ATTR_MAX_RECV_IOV, ours.receive_segments, theirs.max_recv_iov);
  visit(DAT_EP_FIELD_EP_ATTR_MAX_REQUEST_IOV, ours.request_segments, theirs.max_request_iov);
  visit(DAT_EP_FIELD_EP_ATTR_MAX_RDMA_READ_IN, ours.reads_in, theirs.max_rdma_read_in);
  visit(DAT_EP_FIELD_EP_ATTR_MAX_RDMA_READ_OUT, ours.reads_out, theirs.max_rdma_read_out);
  visit(DAT_EP_FIELD_EP_ATTR_SRQ_SOFT_HW, ours.soft_watermark, theirs.srq_soft_hw);
  visit(DAT_EP_FIELD_EP_ATTR_MAX_RDMA_READ_IOV, ours.read_segments, theirs.max_rdma_read_iov);
  visit(DAT_EP_FIELD_EP_ATTR_MAX_RDMA_WRITE_IOV, ours.write_segments, theirs.max_rdma_write_iov);
}

// The provider knows no named attributes, and ignores them as DAT allows.
void take_attributes(EpAttributes& ours, const DAT_EP_ATTR& theirs, DAT_EP_PARAM_MASK mask,
                     int position) {
  if ((mask & DAT_EP_FIELD_EP_ATTR_SERVICE_TYPE) != 0 &&
      theirs.service_type != DAT_SERVICE_TYPE_RC) {
    throw std::cmp_less(+theirs.service_type, kServiceTypes) ? kNotSupported
                                                             : bad_argument(position);
  }
  if ((mask & DAT_EP_FIELD_EP_ATTR_QOS) != 0 && theirs.qos != DAT_QOS_BEST_EFFORT) {
    throw kNotSupported;
  }
  pair_attributes(ours, theirs, [&](DAT_EP_PARAM_MASK bit, auto& field, auto value) {
    if ((mask & bit) != 0) field = value;
  });
}

void take_handles(core::Ia& ia, EpConfig& config, const DAT_EP_PARAM& from,
                  DAT_EP_PARAM_MASK mask) {
  using namespace core::stream;
  if ((mask & DAT_EP_FIELD_PZ_HANDLE) != 0) {
    config.pz = find_optional<core::Pz>(ia, from.pz_handle, Subtype::kPz);
  }
  if ((mask & DAT_EP_FIELD_RECV_EVD_HANDLE) != 0) {
    config.receive_evd = find_evd(ia, from.recv_evd_handle, kTransfers, Subtype::kReceiveEvd);
  }
  if ((mask & DAT_EP_FIELD_REQUEST_EVD_HANDLE) != 0) {
    config.request_evd = find_evd(ia, from.request_evd_handle, kTransfers, Subtype::kRequestEvd);
  }
  if ((mask & DAT_EP_FIELD_CONNECT_EVD_HANDLE) != 0) {
    config.connect_evd = find_evd(ia, from.connect_evd_handle, kConnections, Subtype::kConnectEvd);
  }
}

// `position` is that of the attributes; the result follows them.
void create_ep(core::Ia& ia, const DAT_EP_PARAM& handles, core::Srq* srq,
               const DAT_EP_ATTR* attributes, DAT_EP_HANDLE* result, int position) {
  EpConfig config{.srq = srq, .attributes = EpAttributes::defaults(ia.limits())};
  take_handles(ia, config, handles, DAT_EP_FIELD_ALL);
  if (attributes != nullptr) {
    take_attributes(config.attributes, *attributes, DAT_EP_FIELD_ALL, position);
  }
  if (result == nullptr) throw bad_argument(position + 1);
  *result = ia.create<Ep>(config, position).handle();
  ia.counters().count(core::IaCounter::kEpCreate);
}

DAT_EP_PARAM handles_of(DAT_PZ_HANDLE pz, DAT_EVD_HANDLE receives, DAT_EVD_HANDLE requests,
                        DAT_EVD_HANDLE connections) {
  return {.pz_handle = pz,
          .recv_evd_handle = receives,
          .request_evd_handle = requests,
          .connect_evd_handle = connections};
}

DAT_RETURN ep_create(DAT_IA_HANDLE handle, DAT_PZ_HANDLE pz, DAT_EVD_HANDLE receives,
                     DAT_EVD_HANDLE requests, DAT_EVD_HANDLE connections,
                     const DAT_EP_ATTR* attributes, DAT_EP_HANDLE* result) {
  return with<core::Ia>(handle, [&](core::Ia& ia) {
    create_ep(ia, handles_of(pz, receives, requests, connections), nullptr, attributes, result, 6);
  });
}

DAT_RETURN ep_create_with_srq(DAT_IA_HANDLE handle, DAT_PZ_HANDLE pz, DAT_EVD_HANDLE receives,
                              DAT_EVD_HANDLE requests, DAT_EVD_HANDLE connections,
                              DAT_SRQ_HANDLE srq, const DAT_EP_ATTR* attributes,
                              DAT_EP_HANDLE* result) {
  return with<core::Ia>(handle, [&](core::Ia& ia) {
    auto& shared = find<core::Srq>(ia, srq, Subtype::kSrq);
    if (attributes == nullptr) throw bad_argument(7);
    create_ep(ia, handles_of(pz, receives, requests, connections), &shared, attributes, result, 7);
  });
}

DAT_RETURN ep_query(DAT_EP_HANDLE handle, DAT_EP_PARAM_MASK mask, DAT_EP_PARAM* result) {
  return with<Ep>(handle, [&](Ep& ep) {
    check_query(mask, DAT_EP_FIELD_ALL, result);
    const EpConfig& config = ep.config();
    core::Connection& connection = ep.connection();
    core::Peer& peer = connection.peer();
    *result = handles_of(handle_of(config.pz), handle_of(config.receive_evd),
                         handle_of(config.request_evd), handle_of(config.connect_evd));
    result->ia_handle = consumer_handle(ep.ia());
    result->ep_state = static_cast<DAT_EP_STATE>(connection.state());
    result->local_ia_address_ptr = ep.ia().location().address.get();
    result->local_port_qual = connection.local_qualifier();
    result->remote_ia_address_ptr = peer.address.get();
    result->remote_port_qual = peer.qualifier;
    result->srq_handle = handle_of(config.srq);
    pair_attributes(
        config.attributes, result->ep_attr,
        []<class T>(DAT_EP_PARAM_MASK, auto value, T& field) { field = static_cast<T>(value); });
    add_version_fields(*result);
  });
}

DAT_RETURN ep_modify(DAT_EP_HANDLE handle, DAT_EP_PARAM_MASK mask, const DAT_EP_PARAM* changes) {
  return with<Ep>(handle, [&](Ep& ep) {
    check_query(mask, kModifiableFields, changes);
    EpConfig config = ep.config();
    take_handles(ep.ia(), config, *changes, mask);
    take_attributes(config.attributes, changes->ep_attr, mask, 3);
    ep.modify(config, {.pz = (mask & DAT_EP_FIELD_PZ_HANDLE) != 0,
                       .specific_attributes = (mask & kSpecificFields) != 0});
  });
}

DAT_RETURN ep_get_status(DAT_EP_HANDLE handle, DAT_EP_STATE* state, DAT_BOOLEAN* receives_idle,
                         DAT_BOOLEAN* requests_idle) {
  return with<Ep>(handle, [&](Ep& ep) {
    ep.ia().completions().reap();
    set_if_wanted(state, static_cast<DAT_EP_STATE>(ep.connection().state()));
    set_if_wanted(receives_idle, boolean(ep.transfers().receives_are_idle()));
    set_if_wanted(requests_idle, boolean(ep.transfers().requests_are_idle()));
  });
}

DAT_RETURN ep_recv_query(DAT_EP_HANDLE handle, DAT_COUNT* buffers, DAT_COUNT* span) {
  return with<Ep>(handle, [&](Ep& ep) {
    if (buffers == nullptr && span == nullptr) throw bad_argument(2);
    ep.ia().completions().reap();
    set_if_wanted(buffers, ep.transfers().buffers());
    set_if_wanted(span, ep.transfers().buffers());  // Messages arrive in order, leaving no gaps.
  });
}

DAT_RETURN ep_set_watermark(DAT_EP_HANDLE handle, DAT_COUNT soft, DAT_COUNT hard) {
  return with<Ep>(handle, [&](Ep& ep) { ep.set_watermarks(soft, hard); });
}

DAT_RETURN ep_free(DAT_EP_HANDLE handle) {
  return free_object(handle, Kind::kEp, core::IaCounter::kEpFree);
}

}  // namespace

void add_endpoint_calls(DAT_PROVIDER& table) {
  table.ep_create_func = ep_create;
  table.ep_create_with_srq_func = ep_create_with_srq;
  table.ep_query_func = ep_query;
  table.ep_modify_func = ep_modify;
  table.ep_get_status_func = ep_get_status;
  table.ep_recv_query_func = ep_recv_query;
  table.ep_set_watermark_func = ep_set_watermark;
  table.ep_free_func = ep_free;
}

}  // namespace daplrxe::front
