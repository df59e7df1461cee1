// What every hooked call goes through: `fail` and `stall` before it, and the trace if it fails.
#pragma once

#include <array>
#include <cerrno>
#include <cstdint>
#include <string_view>
#include <type_traits>

#include "base/hints.h"
#include "interposer/devices.h"
#include "interposer/process.h"

namespace fabric::interposer {

// How a function that returns a number says that it failed. A pointer is null, with errno set.
enum class Convention : std::uint8_t {
  kErrorNumber,  // returns the errno
  kMinusOne,     // returns -1, and sets errno
  kNegated,      // returns a count, or minus the errno
  kDat,          // returns a DAT_RETURN
};

// Made at compile time, from the name by which rules know the call.
struct CallInfo {
  consteval CallInfo(const char* text) : id(rules::call_named(text)) {
    const std::string_view name = text;
    const auto mentions = [name](std::initializer_list<std::string_view> words) {
      for (const std::string_view word : words) {
        if (name.find(word) != std::string_view::npos) return true;
      }
      return false;
    };
    if (name.starts_with("dat_")) {
      convention = Convention::kDat;
    } else if (name == "ibv_poll_cq") {
      convention = Convention::kNegated;
    } else if (name.starts_with("rdma_") ||
               mentions({"_event", "_gid", "_pkey", "close", "rereg"})) {
      convention = Convention::kMinusOne;
    }
    acquires = mentions({"_create", "_alloc", "_open", "_reg", "_rereg", "_resize", "_post",
                         "_bind", "_connect", "_accept", "_get_device", "malloc"});
    needs_device =
        convention != Convention::kDat &&
        mentions({"ibv_create", "ibv_alloc", "_open", "_reg", "_rereg", "_resize", "_query",
                  "_attach", "ibv_modify_srq", "_create_qp", "_create_srq", "_create_ep",
                  "_bind_addr", "_resolve", "_listen", "_connect", "_accept", "_join"});
  }

  rules::Call id;
  Convention convention = Convention::kErrorNumber;
  // Its usual failure is a lack of resources.
  bool acquires = false;
  // It fails once the device is lost, unlike what it takes to close down.
  bool needs_device = false;
};

// A site on this node, and on that connection if there is one.
rules::Site site_at(rules::Point point, const board::Connection& link = {});

inline bool selects_link(const rules::Selectors& where, const board::Connection& link) {
  return where.conn.has(link.number) &&
         (where.side == rules::Side::kNone || where.side == link.side);
}

// By call: the board's generation, plus one, in which no rule was found to name it on this node.
inline constinit std::array<std::atomic<std::uint32_t>, rules::kCallNames.size() + 1> unnamed_in{};

inline bool may_be_provoked(const board::Run& joined, rules::Call call) {
  return joined.listens(rules::Point::kCall) &&
         unnamed_in[static_cast<std::size_t>(call)].load(std::memory_order_relaxed) !=
             joined.board().generation() + 1;
}

// Carries out the rules that fire at the call. Gives the code to fail it with, or zero.
FABRIC_RARE std::uint32_t provoke(CallInfo call, const board::Connection& link = {});

// How many of this thread's calls have failed. It tells a DAT call that one beneath it has.
inline constinit thread_local std::uint32_t failed_calls = 0;

// Traces a failure, unless it is only the answer that nothing has arrived yet. Keeps errno.
FABRIC_RARE void record_failure(CallInfo call, trace::Record record, std::uint32_t code);

template <typename Result>
Result failure(CallInfo call, int code) {
  errno = code;
  if constexpr (std::is_pointer_v<Result>) {
    return nullptr;
  } else if (call.convention == Convention::kErrorNumber) {
    return code;
  } else {
    return call.convention == Convention::kNegated ? -code : -1;
  }
}

// The errno that a result stands for; zero for success.
template <typename Result>
int error_in(CallInfo call, Result result) {
  if constexpr (std::is_pointer_v<Result>) {
    return result != nullptr ? 0 : errno;
  } else if (call.convention == Convention::kNegated) {
    return result >= 0 ? 0 : -result;
  } else if (result == 0) {
    return 0;
  } else {
    return call.convention == Convention::kErrorNumber && result > 0 ? result : errno;
  }
}

// Makes a verbs or rdma_cm call by way of body(), unless a rule fails it first. Link converts to
// the call's connection; the data path passes something that does so only if it is needed.
template <typename Body, typename Link = board::Connection>
auto intercept(CallInfo call, Body body, Link link = {}) {
  using Result = decltype(body());
  const board::Run* joined = current_run();
  if (joined == nullptr || Unobserved::active()) return body();

  if (call.needs_device || may_be_provoked(*joined, call.id)) [[unlikely]] {
    if (const std::uint32_t code = provoke(call, link)) {
      record_failure(call, {.conn = board::Connection(link).number, .forged = true}, code);
      return failure<Result>(call, static_cast<int>(code));
    }
  }
  const Result result = body();
  if (const int code = error_in(call, result)) [[unlikely]] {
    record_failure(call, {.conn = board::Connection(link).number}, code);
  }
  return result;
}

// The same for a list of work requests, of which a failure must name the first that was not posted.
template <typename Request, typename Link, typename Body>
int intercept_post(CallInfo call, Request* requests, Request** refused, Link link, Body body) {
  bool reached = false;
  const int code = intercept(
      call, [&] { return reached = true, body(); }, link);
  if (!reached && refused != nullptr) *refused = requests;
  return code;
}

}  // namespace fabric::interposer
