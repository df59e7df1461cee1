// The objects that the program has made and not yet freed: for `limit`, for snapshots, and for the
// list of leaks when it exits.
#pragma once

#include <array>
#include <cstdint>
#include <functional>
#include <optional>
#include <string_view>

#include "interposer/process.h"

namespace fabric::interposer {

// clang-format off
enum class Object : std::uint8_t {
  kContext, kPd, kMr, kMw, kAh, kChannel, kCq, kQp, kSrq, kCmChannel, kCmId,
  kIa, kPz, kLmr, kRmr, kCno, kEvd, kEp, kPsp, kRsp, kDatSrq, kCsp,
};
inline constexpr auto kObjectNames = std::to_array<std::string_view>({
    "ibv_context", "ibv_pd", "ibv_mr", "ibv_mw", "ibv_ah", "ibv_comp_channel", "ibv_cq", "ibv_qp",
    "ibv_srq", "rdma_event_channel", "rdma_cm_id",
    "dat_ia", "dat_pz", "dat_lmr", "dat_rmr", "dat_cno", "dat_evd", "dat_ep", "dat_psp", "dat_rsp",
    "dat_srq", "dat_csp"});
// clang-format on

struct Item {
  Object kind;
  std::uint64_t handle;
  std::uint64_t owner = 0;   // the serial of the IA whose abrupt close frees it
  std::uint64_t pinned = 0;  // bytes
};

// Outside a run these do nothing.
void add_item(const Item& item);
std::optional<Item> remove_item(Object kind, std::uint64_t handle);
void remove_items_of(std::uint64_t owner);

std::optional<Item> find_item(Object kind, std::uint64_t handle);
std::uint64_t item_count(const Lock& lock, Object kind);
std::uint64_t pinned_bytes(const Lock& lock);
void for_each_item(const Lock& lock, Object kind, const std::function<void(const Item&)>& visit);

// Frees the object by way of release(), which returns zero on success. It leaves the inventory
// first: once it is freed, another thread may be given the same handle.
template <typename Release>
auto free_item(Object kind, std::uint64_t handle, Release release) {
  const std::optional<Item> item = remove_item(kind, handle);
  const auto result = release();
  if (result != 0 && item) add_item(*item);
  return result;
}

}  // namespace fabric::interposer
