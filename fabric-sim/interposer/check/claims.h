// Which bytes the outstanding requests hold, and what follows when two hold the same.
#pragma once

#include "interposer/check/state.h"

namespace fabric::interposer::check {

// "the send with wr_id 7"
std::string in_words(const Queue& queue, Op op, std::uint64_t id);
std::uint32_t conn_of(const Queue& queue);

// How many writes peers have aimed at this process, but for that queue's own.
std::uint64_t peer_writes(Session& session, const Queue& queue);
// Whether the claim's newest request is outstanding, and the program has heard from no peer since.
// Once it has, it may well know that the request has arrived.
bool is_in_doubt(Session& session, const Claim& claim);

// Makes the request the newest user of a claim like that one. `same` is that claim, if there is
// one.
Claims::Handle join(Claims& claims, std::optional<Claims::Handle> same, const Claim& wanted,
                    const Queue& queue, const Request& request);

// Claims the work's local segments for its request, and sets `whole`.
void claim_segments(Session& session, const Queue& queue, const Work& work, Request& request);
void release_claims(Session& session, Request& request);

// Lets the program touch the bytes again, as far as a tool is concerned.
void lift_ban(Claim& claim);

// Whether the request's bytes can have been changed only by the program, or by a peer's write.
bool is_undisturbed(const Request& request);

void disturb_claims(Session& session, Range range);
void free_under_claims(Session& session, const Hole& hole);
void deregister_under_claims(Session& session, const Region& region);

}  // namespace fabric::interposer::check
