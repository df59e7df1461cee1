// Hooks on EVDs: the program's way to its events, past our marks and by way of those set aside.
#include <cstring>
#include <optional>
#include <thread>

#include "interposer/check/dat.h"
#include "interposer/dat/evd_fill.h"
#include "interposer/dat/overflow.h"
#include "interposer/dat/records.h"
#include "interposer/inventory.h"
#include "interposer/waits.h"

namespace fabric::interposer {
namespace {

using rules::Stream;
using std::chrono::microseconds;

// Counted in before it looks at `diverted`, which fill_evd() sets before it looks at the count.
class Consumer {
 public:
  explicit Consumer(Evd& evd) : evd_(evd), handle_(evd.handle) { ++evd_.consumers; }
  Consumer(const Consumer&) = delete;
  ~Consumer() {
    if (!orphaned()) --evd_.consumers;
  }
  // The EVD has been freed under it.
  bool orphaned() const { return evds.find(handle_) != &evd_; }

 private:
  Evd& evd_;
  DAT_EVD_HANDLE handle_;
};

void expect_any(Evd& evd) {
  if (!run().listens(rules::Point::kEvdEvent)) return;
  if ((evd.flags & (DAT_EVD_DTO_FLAG | DAT_EVD_RMR_BIND_FLAG)) != 0)
    expect_event(&evd, Stream::kDto);
  if ((evd.flags & DAT_EVD_CR_FLAG) != 0) expect_event(&evd, Stream::kCr);
  if ((evd.flags & DAT_EVD_CONNECTION_FLAG) != 0) expect_event(&evd, Stream::kConnection);
  if ((evd.flags & DAT_EVD_ASYNC_FLAG) != 0) expect_event(&evd, Stream::kAsync);
}

void fulfil(Evd& evd, const DAT_EVENT& event) {
  if (evd.expecting.load(std::memory_order_relaxed) != 0)
    evd.expecting &= ~stream_bit(stream_of(event));
}

enum class Aside : std::uint8_t { kTaken, kNothing, kOccupied };

FABRIC_RARE Aside take_set_aside(Evd& evd, DAT_EVENT* out, DAT_COUNT* more) {
  const Lock lock(Domain::kDat);
  if (evd.set_aside.empty()) return evd.filled ? Aside::kOccupied : Aside::kNothing;
  std::memcpy(out, &evd.set_aside.front(), event_size(evd.abi));
  evd.set_aside.pop_front();
  update_diversion(evd);
  if (more != nullptr) *more = static_cast<DAT_COUNT>(evd.set_aside.size());
  fulfil(evd, *out);
  return Aside::kTaken;
}

// One try, by way of ask(), which is the provider's wait or dequeue. Nothing if the program is to
// have no event yet.
template <typename Ask>
std::optional<DAT_RETURN> try_take(Evd& evd, DAT_EVENT* out, DAT_COUNT* more, Ask ask) {
  for (expect_any(evd);;) {
    if (const Consumer consumer(evd); !evd.diverted) {
      const DAT_RETURN result = ask();
      if (consumer.orphaned()) return result;
      if (result != DAT_SUCCESS) {
        if (!evd.evicting || !is(result, DAT_INVALID_STATE)) return result;
      } else if (!is_mark(*out)) {
        observe_event(evd, *out);
        fulfil(evd, *out);
        return result;
      }
    }

    const Aside aside = take_set_aside(evd, out, more);
    if (aside == Aside::kTaken) return DAT_SUCCESS;
    if (aside == Aside::kOccupied) return std::nullopt;
  }
}

DAT_RETURN taken(const Evd& evd, DAT_RETURN result, DAT_EVENT& event) {
  if (result == DAT_SUCCESS && check::checking()) check::took_event(evd, event);
  if (result == DAT_SUCCESS && stream_of(event) == Stream::kConnection) {
    record_ep_state(event.event_data.connect_event_data.ep_handle);
  }
  return result;
}

template <typename Call>
FABRIC_HOT DAT_RETURN dequeue(const Call& call, DAT_EVD_HANDLE handle, DAT_EVENT* out) {
  Evd* evd = evds.find(handle);
  if (evd == nullptr || out == nullptr) return call(handle, out);
  return call.around(handle, [&] {
    return taken(*evd,
                 try_take(*evd, out, nullptr, [&] { return call.next(handle, out); })
                     .value_or(error_return(DAT_QUEUE_EMPTY)),
                 *out);
  });
}

template <typename Call>
DAT_RETURN wait_for_event(const Call& call, DAT_EVD_HANDLE handle, DAT_TIMEOUT timeout,
                          DAT_COUNT threshold, DAT_EVENT* out, DAT_COUNT* more) {
  Evd* evd = evds.find(handle);
  if (evd == nullptr || out == nullptr || more == nullptr) {
    return call(handle, timeout, threshold, out, more);
  }
  const Waiting waiting(call.info, handle);
  const bool counts_down = timeout != 0 && timeout != DAT_TIMEOUT_INFINITE;
  const Instant deadline = counts_down ? Clock::now() + microseconds(timeout) : Instant();
  const auto time_left = [&]() -> DAT_TIMEOUT {
    if (!counts_down) return timeout;
    const auto left = std::chrono::ceil<microseconds>(deadline - Clock::now()).count();
    return static_cast<DAT_TIMEOUT>(std::max<decltype(left)>(left, 0));
  };
  bool asked = false;
  const auto ask = [&] {
    return call.next(handle, std::exchange(asked, true) ? time_left() : timeout, threshold, out,
                     more);
  };

  return call.around(handle, [&] {
    for (; evds.find(handle) == evd; std::this_thread::sleep_for(microseconds(500))) {
      if (const std::optional<DAT_RETURN> result = try_take(*evd, out, more, ask))
        return taken(*evd, *result, *out);
      asked = true;
      *more = 0;
      if (time_left() == 0) return error_return(DAT_TIMEOUT_EXPIRED);
    }
    return error_return(DAT_ABORT);
  });
}

template <typename Call>
DAT_RETURN create_evd(const Call& call, DAT_IA_HANDLE ia_handle, DAT_COUNT length,
                      DAT_CNO_HANDLE cno, unsigned flags, DAT_EVD_HANDLE* out) {
  Ia* ia = ias.find(ia_key(call.abi, ia_handle));
  if (ia == nullptr) return call(ia_handle, length, cno, flags, out);
  return call.around(ia_handle, [&] {
    // Only for a rule's sake: with the flag, the provider would no longer refuse software events.
    bool widened = flags != 0 && (flags & DAT_EVD_SOFTWARE_FLAG) == 0 &&
                   run().listens(rules::Point::kEvdEvent);
    DAT_RETURN result =
        call.next(ia_handle, length, cno, flags | (widened ? DAT_EVD_SOFTWARE_FLAG : 0), out);
    if (widened && is(result, DAT_INVALID_PARAMETER)) {
      widened = false;
      result = call.next(ia_handle, length, cno, flags, out);
    }
    if (result != DAT_SUCCESS) return result;
    add_item({.kind = Object::kEvd, .handle = handle_of(*out), .owner = ia->serial});
    track_evd(Lock(Domain::kDat), *ia, *out, flags).widened = widened;
    if (check::checking()) check::made_evd(call.abi, *out);
    return result;
  });
}

// For a call that is about the queue as the program knows it, and would be misled by our marks.
template <typename Call, typename... Arguments>
DAT_RETURN when_vacated(const Call& call, DAT_EVD_HANDLE handle, Arguments... arguments) {
  if (Evd* evd = evds.find(handle); evd != nullptr && evd->diverted) {
    end_overflow(Lock(Domain::kDat), *evd);
  }
  return call(handle, arguments...);
}

template <typename Call>
DAT_RETURN resize_evd(const Call& call, DAT_EVD_HANDLE handle, DAT_COUNT length) {
  const DAT_RETURN result = when_vacated(call, handle, length);
  if (result == DAT_SUCCESS && check::checking()) check::made_evd(call.abi, handle);
  return result;
}

template <typename Call>
DAT_RETURN free_evd(const Call& call, DAT_EVD_HANDLE handle) {
  if (evds.find(handle) == nullptr) return call(handle);
  return call.around(handle, [&] {
    const auto prepare = [](const Lock& lock, Evd& evd) { end_overflow(lock, evd); };
    return free_item(Object::kEvd, handle_of(handle), [&] {
      const DAT_RETURN result =
          evds.retire(handle_of(handle), prepare, [&] { return call.next(handle); });
      if (result == DAT_SUCCESS && check::checking()) check::freed(Object::kEvd, handle);
      return result;
    });
  });
}

template <typename Call>
DAT_RETURN post_software_event(const Call& call, DAT_EVD_HANDLE handle, const DAT_EVENT* event) {
  Evd* evd = evds.find(handle);
  if (evd == nullptr) return call(handle, event);
  return call.around(handle, [&] {
    if (evd->widened) return error_return(DAT_INVALID_PARAMETER, invalid_first_argument(call.abi));
    if ((evd->flags & DAT_EVD_SOFTWARE_FLAG) == 0) return call.next(handle, event);

    evd->expecting &= ~stream_bit(Stream::kSoftware);
    expect_event(evd, Stream::kSoftware);
    const DAT_RETURN result = call.next(handle, event);
    if (is(result, DAT_QUEUE_FULL) && evd->diverted) software_event_refused(*evd);
    return result;
  });
}

template <typename Call>
DAT_RETURN query_evd(const Call& call, DAT_EVD_HANDLE handle, unsigned mask, DAT_EVD_PARAM* out) {
  const DAT_RETURN result = call(handle, mask, out);
  const Evd* evd = evds.find(handle);
  if (result != DAT_SUCCESS || evd == nullptr || out == nullptr) return result;
  if (evd->widened) out->evd_flags = static_cast<DAT_EVD_FLAGS>(evd->flags);
  if (!evd->diverted) return result;

  const Lock lock(Domain::kDat);
  if (evd->clamped_from != 0) out->evd_qlen = evd->clamped_from;
  if (evd->muted) {
    out->evd_state = static_cast<DAT_EVD_STATE>((out->evd_state & ~DAT_EVD_STATE_DISABLED) |
                                                DAT_EVD_STATE_ENABLED);
  }
  return result;
}

template <typename Call>
DAT_RETURN wait_for_trigger(const Call& call, DAT_CNO_HANDLE cno, DAT_TIMEOUT timeout,
                            DAT_EVD_HANDLE* out) {
  const Waiting waiting(call.info, cno);
  return call(cno, timeout, out);
}

}  // namespace

// clang-format off
FABRIC_DAT_HOOK(dat_evd_create, (Handle ia, DAT_COUNT length, Handle cno, unsigned flags, Handle* out),
                create_evd(call, ia, length, cno, flags, out))
FABRIC_DAT_HOOK(dat_evd_free, (Handle evd), free_evd(call, evd))
FABRIC_DAT_HOOK(dat_evd_query, (Handle evd, unsigned mask, DAT_EVD_PARAM* out),
                query_evd(call, evd, mask, out))
FABRIC_DAT_HOOK(dat_evd_dequeue, (Handle evd, DAT_EVENT* out), dequeue(call, evd, out))
FABRIC_DAT_HOOK(dat_evd_wait,
                (Handle evd, DAT_TIMEOUT timeout, DAT_COUNT threshold, DAT_EVENT* out, DAT_COUNT* more),
                wait_for_event(call, evd, timeout, threshold, out, more))
FABRIC_DAT_HOOK(dat_evd_post_se, (Handle evd, const DAT_EVENT* event),
                post_software_event(call, evd, event))
FABRIC_DAT_HOOK(dat_evd_resize, (Handle evd, DAT_COUNT length), resize_evd(call, evd, length))
FABRIC_DAT_HOOK(dat_evd_modify_cno, (Handle evd, Handle cno), when_vacated(call, evd, cno))
FABRIC_DAT_HOOK(dat_evd_enable, (Handle evd), when_vacated(call, evd))
FABRIC_DAT_HOOK(dat_evd_disable, (Handle evd), when_vacated(call, evd))
FABRIC_DAT_HOOK(dat_evd_set_unwaitable, (Handle evd), when_vacated(call, evd))
FABRIC_DAT_HOOK(dat_evd_clear_unwaitable, (Handle evd), call(evd))
FABRIC_DAT_HOOK(dat_cno_wait, (Handle cno, DAT_TIMEOUT timeout, Handle* out),
                wait_for_trigger(call, cno, timeout, out))
// clang-format on

}  // namespace fabric::interposer
