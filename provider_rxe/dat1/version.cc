// Where DAT 1.2 differs: three signatures, a few structures, and the numbers of the subtypes.
#include "front/version.h"

#include "front/calls.h"

namespace daplrxe::front {
namespace {

// DAT 2.0 inserted two subtypes, which moved all that follow.
constexpr uint16_t number_in_1_2(Subtype subtype) {
  if (subtype == Subtype::kSrqShutdown) return DAT_INVALID_STATE_SRQ_ERROR;
  return static_cast<uint16_t>(static_cast<int>(subtype) - (subtype > Subtype::kCsp) -
                               (subtype > Subtype::kSrqInUse));
}

static_assert(number_in_1_2(Subtype::kSrq) == DAT_INVALID_HANDLE_SRQ);
static_assert(number_in_1_2(Subtype::kFirstArgument) == DAT_INVALID_ARG1);
static_assert(number_in_1_2(Subtype::kSrqInUse) == DAT_INVALID_STATE_SRQ_IN_USE);
static_assert(number_in_1_2(Subtype::kNameNotRegistered) == DAT_NAME_NOT_REGISTERED);

DAT_RETURN cr_reject_without_data(DAT_CR_HANDLE handle) { return cr_reject(handle, 0, nullptr); }

DAT_RETURN lmr_create(DAT_IA_HANDLE handle, DAT_MEM_TYPE type, DAT_REGION_DESCRIPTION description,
                      DAT_VLEN length, DAT_PZ_HANDLE pz, DAT_MEM_PRIV_FLAGS privileges,
                      DAT_LMR_HANDLE* lmr, DAT_LMR_CONTEXT* lmr_context,
                      DAT_RMR_CONTEXT* rmr_context, DAT_VLEN* size, DAT_VADDR* address) {
  return with<core::Ia>(handle, [&](core::Ia& ia, Lock& lock) {
    create_lmr(ia, lock, type, description, length, pz, privileges,
               {lmr, lmr_context, rmr_context, size, address, 7});
  });
}

DAT_RETURN rmr_bind(DAT_RMR_HANDLE handle, const DAT_LMR_TRIPLET* range,
                    DAT_MEM_PRIV_FLAGS privileges, DAT_EP_HANDLE ep, DAT_RMR_COOKIE cookie,
                    DAT_COMPLETION_FLAGS flags, DAT_RMR_CONTEXT* context) {
  return with<core::Rmr>(handle, [&](core::Rmr& rmr) {
    bind_rmr(rmr, {range, privileges, ep, cookie, flags, context, 2, 6});
  });
}

}  // namespace

void add_version_calls(DAT_PROVIDER& table) {
  table.cr_reject_func = cr_reject_without_data;
  table.lmr_create_func = lmr_create;
  table.rmr_bind_func = rmr_bind;
}

uint16_t subtype_number(Subtype subtype) { return number_in_1_2(subtype); }

core::Slot* slot_of(DAT_HANDLE handle) { return static_cast<core::Slot*>(handle); }

DAT_IA_HANDLE consumer_handle(const core::Ia& ia) { return ia.handle(); }

core::Segment segment_of(const DAT_RMR_TRIPLET& triplet) {
  return {triplet.target_address, triplet.segment_length, triplet.rmr_context};
}

void add_version_fields(DAT_CNO_PARAM& result, const core::Cno& cno) {
  result.agent = {cno.agent().data, cno.agent().function};
}

// These structures have only the fields that both versions share.
void add_version_fields(DAT_EVENT&, const core::Event&) {}
void add_version_fields(DAT_IA_ATTR&) {}
void add_version_fields(DAT_PROVIDER_ATTR&, const core::Ia&) {}
void add_version_fields(DAT_EP_PARAM&) {}
void add_version_fields(DAT_RMR_PARAM&, const core::Rmr&) {}

}  // namespace daplrxe::front
