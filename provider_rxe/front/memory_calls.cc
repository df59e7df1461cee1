// The dat_pz_*, dat_lmr_* and dat_rmr_* calls.
#include <cstring>

#include "core/ep.h"
#include "front/calls.h"
#include "front/version.h"

namespace daplrxe::front {
namespace {

using core::IaCounter;
using core::Lmr;
using core::Pz;
using core::Region;
using core::Rmr;

static_assert(static_cast<int>(Region::Kind::kShared) == DAT_MEM_TYPE_SHARED_VIRTUAL);
static_assert(sizeof(Region::cookie) == DAT_LMR_COOKIE_SIZE);

DAT_RETURN pz_create(DAT_IA_HANDLE handle, DAT_PZ_HANDLE* result) {
  return with<core::Ia>(handle, [&](core::Ia& ia) {
    if (result == nullptr) throw bad_argument(2);
    *result = ia.create<Pz>().handle();
    ia.counters().count(IaCounter::kPzCreate);
  });
}

DAT_RETURN pz_query(DAT_PZ_HANDLE handle, DAT_PZ_PARAM_MASK mask, DAT_PZ_PARAM* result) {
  return with<Pz>(handle, [&](Pz& pz) {
    check_query(mask, DAT_PZ_FIELD_ALL, result);
    result->ia_handle = consumer_handle(pz.ia());
  });
}

DAT_RETURN pz_free(DAT_PZ_HANDLE handle) {
  return free_object(handle, Kind::kPz, IaCounter::kPzFree);
}

Region region_of(core::Ia& ia, DAT_MEM_TYPE type, const DAT_REGION_DESCRIPTION& description,
                 DAT_VLEN length) {
  Region region{static_cast<Region::Kind>(type), description.for_va, length};
  if (type == DAT_MEM_TYPE_LMR) {
    Lmr& source = find<Lmr>(ia, description.for_lmr_handle, Subtype::kLmr);
    region.address = source.region().address;
    region.length = source.region().length;
    region.source = source.handle();
  } else if (type == DAT_MEM_TYPE_SHARED_VIRTUAL) {
    const DAT_SHARED_MEMORY& shared = description.for_shared_memory;
    if (shared.shared_memory_id == nullptr) throw bad_argument(3);
    std::memcpy(region.cookie.data(), shared.shared_memory_id, region.cookie.size());
  } else if (type != DAT_MEM_TYPE_VIRTUAL) {
    throw bad_argument(2);
  }
  // DAT lists no length error for this call, but dapltest expects one for a null, empty region.
  if (region.address == nullptr && length == 0) throw Status{core::Type::kLengthError};
  if (region.address == nullptr) throw bad_argument(3);
  const uint64_t room = UINTPTR_MAX - reinterpret_cast<uintptr_t>(region.address);
  if (region.length == 0 || region.length > std::min(room, ia.device().limits().max_mr_size)) {
    throw bad_argument(4);
  }
  return region;
}

DAT_REGION_DESCRIPTION description_of(Region& region) {
  if (region.kind == Region::Kind::kLmr) return {.for_lmr_handle = region.source};
  auto* cookie = reinterpret_cast<DAT_LMR_COOKIE>(&region.cookie);
  return {.for_shared_memory = {region.address,
                                region.kind == Region::Kind::kShared ? cookie : nullptr}};
}

DAT_RETURN lmr_query(DAT_LMR_HANDLE handle, DAT_LMR_PARAM_MASK mask, DAT_LMR_PARAM* result) {
  return with<Lmr>(handle, [&](Lmr& lmr) {
    check_query(mask, DAT_LMR_FIELD_ALL, result);
    *result = {.ia_handle = consumer_handle(lmr.ia()),
               .mem_type = static_cast<DAT_MEM_TYPE>(lmr.region().kind),
               .region_desc = description_of(lmr.region()),
               .length = lmr.extent().length,
               .pz_handle = lmr.pz().handle(),
               .mem_priv = static_cast<DAT_MEM_PRIV_FLAGS>(lmr.privileges()),
               .lmr_context = lmr.extent().context,
               .rmr_context = lmr.remote_context(),
               .registered_size = lmr.extent().length,
               .registered_address = lmr.extent().address};
  });
}

DAT_RETURN lmr_free(DAT_LMR_HANDLE handle) {
  return free_object(handle, Kind::kLmr, IaCounter::kLmrFree);
}

// Verbs memory is coherent, so there is nothing to do but check the arguments.
DAT_RETURN lmr_sync(DAT_IA_HANDLE handle, const DAT_LMR_TRIPLET* triplets, DAT_VLEN count) {
  return with<core::Ia>(handle, [&](core::Ia& ia) {
    if (count > 0 && triplets == nullptr) throw bad_argument(2);
    for (const DAT_LMR_TRIPLET& triplet : std::span(triplets, count)) {
      const Lmr* lmr = ia.indexes().lmrs.find(triplet.lmr_context);
      if (lmr == nullptr || !lmr->extent().contains(segment_of(triplet))) throw bad_argument(2);
    }
  });
}

DAT_RETURN rmr_create(DAT_PZ_HANDLE pz, DAT_RMR_HANDLE* result) {
  return create_rmr(pz, Rmr::Scope::kPz, result);
}

DAT_RETURN rmr_query(DAT_RMR_HANDLE handle, DAT_RMR_PARAM_MASK mask, DAT_RMR_PARAM* result) {
  return with<Rmr>(handle, [&](Rmr& rmr) {
    check_query(mask, DAT_RMR_FIELD_ALL, result);
    const core::Binding& binding = rmr.binding();
    *result = {.ia_handle = consumer_handle(rmr.ia()), .pz_handle = rmr.pz().handle()};
    add_version_fields(*result, rmr);
    if (!binding.lmr) return;
    DAT_LMR_TRIPLET& triplet = result->lmr_triplet;
    triplet.lmr_context = binding.lmr->extent().context;
    triplet.virtual_address = binding.range.address;
    triplet.segment_length = static_cast<decltype(triplet.segment_length)>(binding.range.length);
    result->mem_priv = static_cast<DAT_MEM_PRIV_FLAGS>(binding.privileges);
    result->rmr_context = binding.range.context;
  });
}

DAT_RETURN rmr_free(DAT_RMR_HANDLE handle) {
  return free_object(handle, Kind::kRmr, IaCounter::kRmrFree);
}

}  // namespace

void create_lmr(core::Ia& ia, Lock& lock, DAT_MEM_TYPE type, DAT_REGION_DESCRIPTION description,
                DAT_VLEN length, DAT_PZ_HANDLE pz, DAT_MEM_PRIV_FLAGS privileges,
                const LmrResults& results) {
  const Region region = region_of(ia, type, description, length);
  Pz& zone = find<Pz>(ia, pz, Subtype::kPz);
  if ((privileges & ~kPrivileges) != 0) throw bad_argument(6);
  if (results.lmr == nullptr) throw bad_argument(results.position);
  if (results.lmr_context == nullptr) throw bad_argument(results.position + 1);
  const Lmr& lmr = Lmr::create(lock, zone, region, privileges);
  *results.lmr = lmr.handle();
  *results.lmr_context = lmr.extent().context;
  set_if_wanted(results.rmr_context, lmr.remote_context());
  set_if_wanted(results.size, lmr.extent().length);
  set_if_wanted(results.address, lmr.extent().address);
  ia.counters().count(IaCounter::kLmrCreate);
}

DAT_RETURN create_rmr(DAT_PZ_HANDLE handle, Rmr::Scope scope, DAT_RMR_HANDLE* result) {
  return with<Pz>(handle, [&](Pz& pz) {
    if (result == nullptr) throw bad_argument(2);
    *result = pz.ia().create<Rmr>(pz, scope).handle();
    pz.ia().counters().count(IaCounter::kRmrCreate);
  });
}

void bind_rmr(Rmr& rmr, const BindArguments& a) {
  if (a.range == nullptr) throw bad_argument(a.range_position);
  if ((a.privileges & ~kPrivileges) != 0) throw bad_argument(a.range_position + 1);
  auto& ep = find<core::Ep>(rmr.ia(), a.ep, Subtype::kEp);
  if (a.context == nullptr) throw bad_argument(a.flags_position + 1);
  const core::Binding binding = rmr.plan(segment_of(*a.range), a.privileges, a.range_position);
  *a.context = ep.transfers().bind(rmr, binding, a.cookie.as_64, a.flags, a.flags_position);
}

void add_memory_calls(DAT_PROVIDER& table) {
  table.pz_create_func = pz_create;
  table.pz_query_func = pz_query;
  table.pz_free_func = pz_free;
  table.lmr_query_func = lmr_query;
  table.lmr_free_func = lmr_free;
  table.lmr_sync_rdma_read_func = lmr_sync;
  table.lmr_sync_rdma_write_func = lmr_sync;
  table.rmr_create_func = rmr_create;
  table.rmr_query_func = rmr_query;
  table.rmr_free_func = rmr_free;
}

}  // namespace daplrxe::front
