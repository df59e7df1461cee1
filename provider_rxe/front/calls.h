// The calls that both versions have, by subject, and the parts of them that a version's own calls
// are built from.
#pragma once

#include "core/cno.h"
#include "core/connection.h"
#include "core/transfers.h"
#include "front/call.h"

namespace daplrxe::front {

// Each sets its slots of the table.
void add_ia_calls(DAT_PROVIDER& table);
void add_event_calls(DAT_PROVIDER& table);
void add_endpoint_calls(DAT_PROVIDER& table);
void add_connection_calls(DAT_PROVIDER& table);
void add_transfer_calls(DAT_PROVIDER& table);
void add_memory_calls(DAT_PROVIDER& table);
void add_srq_calls(DAT_PROVIDER& table);

DAT_RETURN ia_query(DAT_IA_HANDLE ia, DAT_EVD_HANDLE* async_evd, DAT_IA_ATTR_MASK ia_mask,
                    DAT_IA_ATTR* ia_attributes, DAT_PROVIDER_ATTR_MASK provider_mask,
                    DAT_PROVIDER_ATTR* provider_attributes);
DAT_RETURN ia_close(DAT_IA_HANDLE ia, DAT_CLOSE_FLAGS flags);

DAT_RETURN cno_wait(DAT_CNO_HANDLE cno, DAT_TIMEOUT timeout, DAT_EVD_HANDLE* evd);

// In the next three, the position is that of the first argument that they check.
verbs::Address checked_address(const sockaddr* address, int position);
verbs::Bytes checked_private_data(DAT_COUNT size, const void* data, int position);
void check_timeout(DAT_TIMEOUT timeout, int position);

DAT_RETURN cr_reject(DAT_CR_HANDLE cr, DAT_COUNT size, DAT_PVOID data);
core::Evd& find_request_evd(core::Ia& ia, DAT_EVD_HANDLE evd);

// Posts `request`, whose `local` is taken from the triplets.
DAT_RETURN post(DAT_EP_HANDLE ep, DAT_COUNT count, const DAT_LMR_TRIPLET* local,
                core::Request& request);
// The same, for an operation that has a remote triplet.
DAT_RETURN post_remote(DAT_EP_HANDLE ep, DAT_COUNT count, const DAT_LMR_TRIPLET* local,
                       const DAT_RMR_TRIPLET* remote, core::Request& request);

// A consumer's triplets in the core's form, on the stack.
class Segments {
 public:
  // The count is the argument at `position`, and the array the next.
  Status assign(DAT_COUNT count, const DAT_LMR_TRIPLET* triplets, int position);
  std::span<const core::Segment> view() const { return {segments_, count_}; }

 private:
  core::Segment segments_[core::Limits::kSegments];
  size_t count_ = 0;
};

inline core::Segment segment_of(const DAT_LMR_TRIPLET& triplet) {
  return {triplet.virtual_address, triplet.segment_length, triplet.lmr_context};
}

struct LmrResults {
  DAT_LMR_HANDLE* lmr;
  DAT_LMR_CONTEXT* lmr_context;
  DAT_RMR_CONTEXT* rmr_context;
  DAT_VLEN* size;
  DAT_VADDR* address;
  int position;  // Of the first.
};

void create_lmr(core::Ia& ia, Lock& lock, DAT_MEM_TYPE type, DAT_REGION_DESCRIPTION description,
                DAT_VLEN length, DAT_PZ_HANDLE pz, DAT_MEM_PRIV_FLAGS privileges,
                const LmrResults& results);

DAT_RETURN create_rmr(DAT_PZ_HANDLE pz, core::Rmr::Scope scope, DAT_RMR_HANDLE* rmr);

struct BindArguments {
  const DAT_LMR_TRIPLET* range;
  DAT_MEM_PRIV_FLAGS privileges;
  DAT_EP_HANDLE ep;
  DAT_RMR_COOKIE cookie;
  DAT_COMPLETION_FLAGS flags;
  DAT_RMR_CONTEXT* context;
  int range_position;  // The privileges follow it.
  int flags_position;  // The context follows it.
};

void bind_rmr(core::Rmr& rmr, const BindArguments& arguments);

}  // namespace daplrxe::front
