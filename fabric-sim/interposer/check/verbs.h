// Verbs, as the checker follows it. Call these only if checking().
#pragma once

#include <infiniband/verbs.h>

#include "interposer/check/checking.h"

namespace fabric::interposer {
struct QpRecord;
}

namespace fabric::interposer::check {

// The thread is in a DAT call that makes something. Verbs objects made then are the provider's.
using InsideProvider = Scope<struct InsideProviderTag>;

// Once the context has our ops. It puts ours in front of those, so other runs pay nothing.
void opened(ibv_context& context);
void made_pd(const ibv_pd* pd);
void registered(const ibv_mr& mr, std::uint64_t iova, unsigned access);
// By any form of registration.
void issued_key(std::uint32_t lkey);
// `for_good` is false if it is only being changed.
void deregistered(const ibv_mr& mr, bool for_good = true);
// Also after a resize.
void made_cq(const ibv_cq& cq);
void made_srq(const ibv_srq& srq, std::uint32_t capacity);
void made_qp(const QpRecord& qp);
void will_open_qp(const QpRecord& qp);  // before the call that takes it to RTR
void modified_qp(const QpRecord& qp, const ibv_qp_attr& attr, int mask);

// Of any kind, once the library has agreed. It must not be followed.
void destroyed(const void* object);

// With whatever was left on it.
void closed(const ibv_context* context);

// What we put in the undefined fields of a failed completion.
inline constexpr std::uint32_t kJunk = 0x5eadbeef;

// A completion that the program is being given.
FABRIC_RARE void polled(const ibv_cq& cq, const ibv_wc& wc);
// The program reads that field of an extended CQ's failed completion.
FABRIC_RARE void read_undefined(std::string_view field);

}  // namespace fabric::interposer::check
