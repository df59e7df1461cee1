// DAT, as the checker follows it. A buffer is the provider's until the program has its event,
// however early the provider was done with it. Call these only if checking().
#pragma once

#include "interposer/check/checking.h"
#include "interposer/check/ledger.h"
#include "interposer/dat/objects.h"
#include "interposer/inventory.h"

namespace fabric::interposer::check {

// The arguments of one of the calls that post.
struct Transfer {
  Handle handle;  // of the EP or the SRQ
  Op op;
  DAT_COUNT count = 0;
  const void* local = nullptr;  // triplets, of either version
  std::uint64_t cookie = 0;
  unsigned flags = 0;
  const void* remote = nullptr;
  Handle rmr = nullptr;  // that it binds
};

// Lives around the provider's call.
class DatPost {
 public:
  FABRIC_RARE DatPost(Abi abi, const Transfer& transfer);
  FABRIC_RARE DAT_RETURN end(DAT_RETURN result);

 private:
  std::array<ibv_sge, 64> segments_;
  Work work_;
  Post post_;
  Post* outer_;
};

template <typename Call>
FABRIC_RARE DAT_RETURN checked_post(Abi abi, Transfer transfer, Call call) {
  DatPost post(abi, transfer);
  return post.end(call());
}

// This one may be called in any run.
template <typename Call>
[[gnu::always_inline]] inline DAT_RETURN post(Abi abi, const Transfer& transfer, Call call) {
  return checking() ? checked_post(abi, transfer, call) : call();
}

// Nothing if that extension posts nothing. `words` are its arguments after the operation.
std::optional<Transfer> transfer_in(Handle handle, int op, std::span<const std::uintptr_t> words);

// Also after a resize.
void made_evd(Abi abi, Handle evd);
// Of any other kind.
void made_dat_object(Object kind, Handle handle);
// Also after a change of its EVDs.
void made_ep(const Ep& ep, Handle srq = nullptr);

// The program is being given the event.
FABRIC_RARE void took_event(const Evd& evd, DAT_EVENT& event);
// It has learnt that those queues of the EP are idle.
void idled(Handle ep, bool receives, bool requests);
void disconnected(Handle ep);
void was_reset(Handle ep);

// Of any kind, once the provider has agreed.
void freed(Object kind, Handle handle);
// Before an IA is closed, which may free all that it has.
void closing(const Ia& ia);

}  // namespace fabric::interposer::check
