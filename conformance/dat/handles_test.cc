// What holds for every slot of the provider table, and for every kind of handle.
#include <array>
#include <bit>

#include "harness/suite.h"

namespace conformance {
namespace {

// clang-format off
enum Kind { kIA, kPZ, kEVD, kCNO, kLMR, kRMR, kEP, kSRQ, kPSP, kRSP, kCR, kCSP, kANY };
// clang-format on

// Makes one object of any kind, and frees it.
struct Specimens {
  DAT_HANDLE make(Kind kind) {
    switch (kind) {
      case kIA: return other.emplace().handle;
      case kEVD: return ia.new_evd();
      case kCNO: return ia.new_cno();
      case kLMR: return ia.new_memory().handle;
      case kRMR: return ia.new_rmr();
      case kEP: return Ep(ia);
      case kSRQ: return ia.new_srq();
      case kPSP: return Listener(ia).handle;
      case kRSP: return Listener(ia, Ep(ia)).handle;
      case kCR: {
        const Listener listener(ia);
        Ep(ia).connect(listener);
        return listener.next_request();
      }
#if SUITE_DAT == 2
      case kCSP: return common_listener(ia).handle;
#endif
      default: return ia.new_pz();
    }
  }

  Result free(Kind kind, DAT_HANDLE handle) {
    switch (kind) {
      case kIA: return dat::ia_close(std::exchange(other->handle, nullptr), DAT_CLOSE_DEFAULT);
      case kEVD: return dat::evd_free(handle);
      case kCNO: return dat::cno_free(handle);
      case kLMR: return dat::lmr_free(handle);
      case kRMR: return dat::rmr_free(handle);
      case kEP: return dat::ep_free(handle);
      case kSRQ: return dat::srq_free(handle);
      case kPSP: return dat::psp_free(handle);
      case kRSP: return dat::rsp_free(handle);
      case kCR: return reject(handle);
#if SUITE_DAT == 2
      case kCSP: return dat::csp_free(handle);
#endif
      default: return dat::pz_free(handle);
    }
  }

  Ia ia;
  std::optional<Ia> other;
};

struct KindInfo {
  const char* name;
  Kind kind;
  DAT_HANDLE_TYPE type;
  Error refusal;
};

// DAT has subtypes for an EVD's roles, but none for an EVD as such.
constexpr KindInfo kKinds[] = {
    {"Ia", kIA, DAT_HANDLE_TYPE_IA, bad_handle(DAT_INVALID_HANDLE_IA)},
    {"Pz", kPZ, DAT_HANDLE_TYPE_PZ, bad_handle(DAT_INVALID_HANDLE_PZ)},
    {"Evd", kEVD, DAT_HANDLE_TYPE_EVD, DAT_INVALID_HANDLE},
    {"Cno", kCNO, DAT_HANDLE_TYPE_CNO, bad_handle(DAT_INVALID_HANDLE_CNO)},
    {"Lmr", kLMR, DAT_HANDLE_TYPE_LMR, bad_handle(DAT_INVALID_HANDLE_LMR)},
    {"Rmr", kRMR, DAT_HANDLE_TYPE_RMR, bad_handle(DAT_INVALID_HANDLE_RMR)},
    {"Ep", kEP, DAT_HANDLE_TYPE_EP, bad_handle(DAT_INVALID_HANDLE_EP)},
    {"Srq", kSRQ, DAT_HANDLE_TYPE_SRQ, bad_handle(DAT_INVALID_HANDLE_SRQ)},
    {"Psp", kPSP, DAT_HANDLE_TYPE_PSP, bad_handle(DAT_INVALID_HANDLE_PSP)},
    {"Rsp", kRSP, DAT_HANDLE_TYPE_RSP, bad_handle(DAT_INVALID_HANDLE_RSP)},
    {"Cr", kCR, DAT_HANDLE_TYPE_CR, bad_handle(DAT_INVALID_HANDLE_CR)},
#if SUITE_DAT == 2
    {"Csp", kCSP, DAT_HANDLE_TYPE_CSP, bad_handle(DAT_INVALID_HANDLE_CSP)},
#endif
};

// Runs `visit` on each call whose first argument is a handle of that kind.
template <typename Visit>
void for_each_call(Kind wanted, Visit visit) {
#define SUITE_VISIT(call, kind) \
  if (wanted == k##kind) visit(dat::call);
  SUITE_CALLS_OF_1_2(SUITE_VISIT)
  SUITE_CALLS_OF_2_0(SUITE_VISIT)
}

void refuses(const Ia& ia, Kind kind, DAT_HANDLE handle, Error refusal) {
  for_each_call(kind,
                [&](const auto& call) { call.with_zeros(table_of(ia), handle).gives(refusal); });
}

void refuses_null_and_wrong_kinds(const KindInfo& info) {
  const Ia ia;
  DAT_HANDLE wrong = info.kind == kPZ ? ia.async.handle : ia.pz;
  refuses(ia, info.kind, wrong, info.refusal);
  refuses(ia, info.kind, nullptr, info.refusal);
  DAT_HANDLE_TYPE type{};
  dat::get_handle_type(wrong, &type);  // unharmed
}

void refuses_a_freed_one(const KindInfo& info) {
  Specimens specimens;
  DAT_HANDLE handle = specimens.make(info.kind);
  DAT_HANDLE stale = provider_handle(handle);
  specimens.free(info.kind, handle);
  specimens.make(info.kind);  // must not take the freed one's place
  EXPECT_EQ(&table_of(stale), &table_of(specimens.ia)) << "libdat follows this word";
  refuses(specimens.ia, info.kind, stale, info.refusal);
  refuses(specimens.ia, kANY, stale, DAT_INVALID_HANDLE);
}

void has_a_type_and_a_context(const KindInfo& info) {
  Specimens specimens;
  if (info.kind == kRMR) specimens.ia.needs_rmrs();
  DAT_HANDLE handle = specimens.make(info.kind);
  DAT_HANDLE_TYPE type{};
  dat::get_handle_type(handle, &type);
  EXPECT_EQ(type, info.type);
  dat::set_consumer_context(handle, cookie_of(0xFEDCBA9876543210));
  dat::set_consumer_context(specimens.ia.pz, cookie_of(1));
  DAT_CONTEXT context{};
  dat::get_consumer_context(handle, &context);
  EXPECT_EQ(context.as_64, 0xFEDCBA9876543210);
}

// With every other argument zero a call may fail in many ways, but not in these.
void has_every_call(const KindInfo& info) {
  Specimens specimens;
  DAT_HANDLE handle = nullptr;
  for_each_call(info.kind, [&](const auto& call) {
    if (std::string_view(call.name) == "dat_ia_close") return;  // libdat would not hear of it
    if (!handle) handle = provider_handle(specimens.make(info.kind));
    const DAT_RETURN_TYPE type = call.with_zeros(table_of(handle), handle).type();
    if (type == DAT_GET_TYPE(DAT_NOT_IMPLEMENTED) || type == DAT_MODEL_NOT_SUPPORTED) {
      fail(std::string(call.name) + " is not implemented");
    }
    if (type == DAT_SUCCESS && info.kind != kIA) handle = nullptr;  // perhaps it was freed
  });
}

template <typename Mask, typename Param>
void add_query_test(Kind kind, const Call<DAT_RETURN (*)(DAT_HANDLE, Mask, Param*)>& query,
                    std::type_identity_t<Mask> all) {
  add_test(kOurChoice, "Handles", std::string(kKinds[kind].name) + "QueryChecksItsArguments", [=] {
    Specimens specimens;
    DAT_HANDLE handle = specimens.make(kind);
    Param param{};
    query(handle, all, &param);
    query(handle, kUndefined, &param).gives(bad_argument(2));
    query(handle, all, nullptr).gives(bad_argument(3));
  });
}

const bool kHandleTests = [] {
  for (const KindInfo& info : kKinds) {
    const std::string name = info.name;
    add_test(kOurChoice, "Handles", name + "CallsRefuseNullAndOtherKinds",
             [&] { refuses_null_and_wrong_kinds(info); });
    add_test(kOurChoice, "Handles", name + "CallsRefuseAFreedOne",
             [&] { refuses_a_freed_one(info); });
    const bool optional = info.kind == kRMR || info.kind == kSRQ || info.kind == kCSP;
    add_test(optional ? kOptional : kRequired, "Handles", name + "HasATypeAndAContext",
             [&] { has_a_type_and_a_context(info); });
    add_test(kOurChoice, "Table", name + "CallsAreAllImplemented", [&] { has_every_call(info); });
  }
  add_query_test(kPZ, dat::pz_query, DAT_PZ_FIELD_ALL);
  add_query_test(kEVD, dat::evd_query, DAT_EVD_FIELD_ALL);
  add_query_test(kCNO, dat::cno_query, DAT_CNO_FIELD_ALL);
  add_query_test(kLMR, dat::lmr_query, DAT_LMR_FIELD_ALL);
  add_query_test(kRMR, dat::rmr_query, DAT_RMR_FIELD_PZ_HANDLE);
  add_query_test(kEP, dat::ep_query, DAT_EP_FIELD_ALL);
  add_query_test(kSRQ, dat::srq_query, DAT_SRQ_FIELD_ALL);
  add_query_test(kPSP, dat::psp_query, DAT_PSP_FIELD_ALL);
  add_query_test(kRSP, dat::rsp_query, DAT_RSP_FIELD_ALL);
  add_query_test(kCR, dat::cr_query, DAT_CR_FIELD_ALL);
#if SUITE_DAT == 2
  add_query_test(kCSP, dat::csp_query, DAT_CSP_FIELD_ALL);
#endif
  add_test(kRequired, "Table", "NoSlotIsEmpty", [] {
    constexpr size_t kSlots = kDat2 ? 79 : 68;
    static_assert(sizeof(DAT_PROVIDER) == (2 + kSlots) * sizeof(void*));
    const Ia ia;
    const auto words = std::bit_cast<std::array<void*, 2 + kSlots>>(table_of(ia));
    for (size_t slot = 1; slot <= kSlots; ++slot) EXPECT_NE(words[1 + slot], nullptr) << slot;
  });
  add_test(kOurChoice, "Handles", "GettersNeedAnOutput", [] {
    const Ia ia;
    dat::get_consumer_context(ia.pz, nullptr).gives(bad_argument(2));
    dat::get_handle_type(ia.pz, nullptr).gives(bad_argument(2));
  });
  add_test(kOurChoice, "Handles", "ObjectsOfAnotherIaAreRefused", [] {
    Pair pair;
    const Ia& ia = pair.ia;
    const Ep& foreign = pair.server;
    DAT_HANDLE out = nullptr;
    dat::ep_create(ia, pair.server_ia.pz, nullptr, nullptr, nullptr, nullptr, &out)
        .gives(bad_handle(DAT_INVALID_HANDLE_PZ));
    dat::ep_create(ia, ia.pz, foreign.receives, nullptr, nullptr, nullptr, &out)
        .gives(bad_handle(DAT_INVALID_HANDLE_EVD_RECV));
    dat::evd_create(ia, 4, pair.server_ia.new_cno(), DAT_EVD_DTO_FLAG, &out)
        .gives(bad_handle(DAT_INVALID_HANDLE_CNO));
    dat::psp_create(ia, free_qualifier(ia), pair.listener.evd, DAT_PSP_CONSUMER_FLAG, &out)
        .gives(bad_handle(DAT_INVALID_HANDLE_EVD_CR));
    EXPECT_EQ(out, nullptr);
  });
  return true;
}();

}  // namespace
}  // namespace conformance
