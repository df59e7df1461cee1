// Marks fill an EVD where it takes software events. Where it does not, there are two other ways:
// an async EVD is filled with real events, and any other is cut down to a length of one.
#include "interposer/dat/evd_fill.h"

#include <dlfcn.h>

#include <cstring>
#include <thread>

#include "interposer/dat/records.h"

namespace fabric::interposer {
namespace {

using namespace std::chrono_literals;

constinit char mark_target = 0;

DAT_RETURN post_mark(Abi abi, DAT_EVD_HANDLE handle) {
  DAT_EVENT mark{.event_number = DAT_SOFTWARE_EVENT};
  mark.event_data.software_event_data.pointer = &mark_target;
  return FABRIC_DAT(abi, dat_evd_post_se)(handle, &mark);
}

DAT_EVD_PARAM parameters_of(const Evd& evd) {
  DAT_EVD_PARAM parameters{};
  FABRIC_DAT(evd.abi, dat_evd_query)(evd.handle, DAT_EVD_FIELD_ALL, &parameters);
  return parameters;
}

// libdaplrxe reaps its CQs by itself. OFA's provider does so only inside a consumer's call.
bool reaps_by_itself(const Evd& evd) {
  const ProviderTable* provider = *static_cast<ProviderTable* const*>(evd.handle);
  Dl_info library{};
  return dladdr(provider->ia_open, &library) != 0 &&
         std::strstr(library.dli_fname, "libdaplrxe") != nullptr;
}

void keep(Evd& evd, const DAT_EVENT& event) {
  if (is_mark(event)) return;
  if (evd.fillers > 0) {
    --evd.fillers;
    return;
  }
  observe_event(evd, event);
  evd.set_aside.push_back(event);
}

// False if the provider refuses, as it does for an EVD that an overflow has killed.
bool empty_queue(Evd& evd) {
  DAT_EVENT event{};
  DAT_RETURN result = DAT_SUCCESS;
  while ((result = FABRIC_DAT(evd.abi, dat_evd_dequeue)(evd.handle, &event)) == DAT_SUCCESS) {
    keep(evd, event);
  }
  evd.fillers = 0;
  return is(result, DAT_QUEUE_EMPTY);
}

// The waiter comes back through our hook, which sees why and does not let it return.
void evict_consumers(Evd& evd, const DAT_EVD_PARAM& parameters) {
  if (evd.consumers == 0) return;
  const bool waitable = (parameters.evd_state & DAT_EVD_STATE_UNWAITABLE) == 0;
  evd.evicting = waitable;
  FABRIC_DAT(evd.abi, dat_evd_set_unwaitable)(evd.handle);
  // A consumer may be this very thread, if we are called from a proxy agent.
  for (const Instant limit = Clock::now() + 5s; evd.consumers > 0 && Clock::now() < limit;) {
    std::this_thread::sleep_for(50us);
  }
  if (waitable) FABRIC_DAT(evd.abi, dat_evd_clear_unwaitable)(evd.handle);
  evd.evicting = false;
}

DAT_RETURN post_marks(const Evd& evd, DAT_COUNT count) {
  DAT_RETURN result = DAT_SUCCESS;
  while (count-- > 0 && result == DAT_SUCCESS) result = post_mark(evd.abi, evd.handle);
  return result;
}

// OFA's provider reports each software event that it refuses as an overflow.
void overflow_scratch_evd(const Ia& ia, DAT_COUNT times) {
  DAT_EVD_HANDLE scratch = nullptr;
  if (FABRIC_DAT(ia.abi, dat_evd_create)(ia.handle, 1, nullptr, DAT_EVD_SOFTWARE_FLAG, &scratch) !=
      DAT_SUCCESS) {
    return;
  }
  for (DAT_COUNT i = 0; i <= times; ++i) post_mark(ia.abi, scratch);
  FABRIC_DAT(ia.abi, dat_evd_free)(scratch);
}

// An empty SRQ is below any low watermark.
void cross_scratch_watermark(const Ia& ia) {
  DAT_PZ_HANDLE pz = nullptr;
  if (FABRIC_DAT(ia.abi, dat_pz_create)(ia.handle, &pz) != DAT_SUCCESS) return;
  DAT_SRQ_ATTR attr{.max_recv_dtos = 2, .max_recv_iov = 1};
  DAT_SRQ_HANDLE srq = nullptr;
  if (FABRIC_DAT(ia.abi, dat_srq_create)(ia.handle, pz, &attr, &srq) == DAT_SUCCESS) {
    FABRIC_DAT(ia.abi, dat_srq_set_lw)(srq, 1);
    FABRIC_DAT(ia.abi, dat_srq_free)(srq);
  }
  FABRIC_DAT(ia.abi, dat_pz_free)(pz);
}

void occupy_without_marks(Evd& evd, DAT_COUNT length) {
  if (is_async(evd)) {
    overflow_scratch_evd(*evd.ia, length);
    evd.fillers = length;
  } else if (!evd.lazy && FABRIC_DAT(evd.abi, dat_evd_resize)(evd.handle, 1) == DAT_SUCCESS) {
    evd.clamped_from = length;  // OFA's provider would not survive this
  } else {
    note("an EVD that was made before its overflow-evd rule was added could not be filled");
    evd.filled = false;
  }
}

}  // namespace

bool is_mark(const DAT_EVENT& event) {
  return event.event_number == DAT_SOFTWARE_EVENT &&
         event.event_data.software_event_data.pointer == &mark_target;
}

void fill_evd(const Lock& /*lock*/, Evd& evd) {
  if (evd.filled) return;
  const Unobserved unobserved;
  evd.filled = true;
  evd.diverted = true;
  evd.lost = false;
  evd.lazy = !reaps_by_itself(evd);
  const DAT_EVD_PARAM parameters = parameters_of(evd);
  evict_consumers(evd, parameters);
  empty_queue(evd);
  evd.muted =
      parameters.cno_handle != nullptr && (parameters.evd_state & DAT_EVD_STATE_ENABLED) != 0;
  if (evd.muted) FABRIC_DAT(evd.abi, dat_evd_disable)(evd.handle);

  // Fewer marks fit if a real event slips in, and the program may need it in order to go on.
  constexpr int kAttempts = 20;
  DAT_RETURN result = post_marks(evd, parameters.evd_qlen);
  for (int attempt = 1; attempt < kAttempts && is(result, DAT_QUEUE_FULL) && !evd.lost; ++attempt) {
    empty_queue(evd);
    if (evd.muted) {  // the event triggered nothing, so a mark does it
      FABRIC_DAT(evd.abi, dat_evd_enable)(evd.handle);
      post_mark(evd.abi, evd.handle);
      FABRIC_DAT(evd.abi, dat_evd_disable)(evd.handle);
      empty_queue(evd);
    }
    result = post_marks(evd, parameters.evd_qlen);
  }
  if (is(result, DAT_INVALID_PARAMETER)) occupy_without_marks(evd, parameters.evd_qlen);
  if (!evd.filled && std::exchange(evd.muted, false)) {
    FABRIC_DAT(evd.abi, dat_evd_enable)(evd.handle);
  }
  update_diversion(evd);
}

void unfill_evd(const Lock& /*lock*/, Evd& evd) {
  if (!evd.filled) return;
  const Unobserved unobserved;
  if (const DAT_COUNT length = std::exchange(evd.clamped_from, 0)) {
    FABRIC_DAT(evd.abi, dat_evd_resize)(evd.handle, length);
  }
  evd.dead = !empty_queue(evd);
  if (std::exchange(evd.muted, false)) {
    FABRIC_DAT(evd.abi, dat_evd_enable)(evd.handle);
    // What arrived while it was muted has triggered nothing, so a mark does it.
    empty_queue(evd);
    if (!evd.set_aside.empty()) post_mark(evd.abi, evd.handle);
  }
  evd.filled = false;
  update_diversion(evd);
}

void collect(const Lock& /*lock*/, Evd& async) {
  if (async.filled) return;
  const Unobserved unobserved;
  async.diverted = true;
  if (async.consumers == 0) empty_queue(async);
  update_diversion(async);
}

bool offer_completions(const Lock& /*lock*/, Evd& evd) {
  if (!evd.lazy || (evd.flags & DAT_EVD_DTO_FLAG) == 0) return false;
  const Unobserved unobserved;
  DAT_EVENT event{};
  DAT_COUNT more = 0;
  const DAT_RETURN result = FABRIC_DAT(evd.abi, dat_evd_wait)(evd.handle, 0, 1, &event, &more);
  if (result == DAT_SUCCESS) {
    keep(evd, event);
    post_mark(evd.abi, evd.handle);
  }
  return is(result, DAT_QUEUE_FULL);
}

void provoke_async_event(const Lock& /*lock*/, const Ia& ia) {
  const Unobserved unobserved;
  ia.async->fillers > 0 ? overflow_scratch_evd(ia, 1) : cross_scratch_watermark(ia);
}

// Taking an event to find out would make room, so these are questions that take none.
bool confirm_death(const Lock& /*lock*/, Evd& async) {
  const Unobserved unobserved;
  DAT_EVENT event{};
  if (async.fillers == 0) {
    if (!is(post_mark(async.abi, async.handle), DAT_INVALID_STATE)) return false;
  } else {
    // OFA's provider gives the subtype only while the EVD lives.
    DAT_COUNT more = 0;
    FABRIC_DAT(async.abi, dat_evd_set_unwaitable)(async.handle);
    const DAT_RETURN refusal =
        FABRIC_DAT(async.abi, dat_evd_wait)(async.handle, 0, 1, &event, &more);
    FABRIC_DAT(async.abi, dat_evd_clear_unwaitable)(async.handle);
    if (!is(refusal, DAT_INVALID_STATE) || DAT_GET_SUBTYPE(refusal) != 0) return false;
  }
  const DAT_RETURN answer = FABRIC_DAT(async.abi, dat_evd_dequeue)(async.handle, &event);
  if (answer != DAT_SUCCESS) record_dat_failure(async.abi, "dat_evd_dequeue", async.handle, answer);
  async.set_aside.clear();
  return true;
}

}  // namespace fabric::interposer
