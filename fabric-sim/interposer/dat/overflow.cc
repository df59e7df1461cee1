// An episode runs from a rule's firing until the provider itself says that an event was lost: by
// an event on the async EVD, or, if we have filled that too, by its death.
#include "interposer/dat/overflow.h"

#include "interposer/agent.h"
#include "interposer/dat/evd_fill.h"

namespace fabric::interposer {
namespace {

using rules::Stream;
using Doom = Evd::Doom;

// So that the agent leaves the lock alone in a process that has never had an episode.
constinit std::atomic<bool> episodes_begun{false};

const board::Firing* worst_of(const board::Firings& firings) {
  const board::Firing* worst = nullptr;
  for (const board::Firing& firing : firings) {
    if (worst == nullptr || firing.rule->catastrophic) worst = &firing;
  }
  return worst;
}

void decide_for(const Lock& lock, Evd& evd, Stream stream) {
  if (evd.doom != Doom::kNone || evd.dead || evd.ia->async_dead || evd.ia->closing) return;
  rules::Site site = site_at(rules::Point::kEvdEvent);
  site.stream = stream;
  const board::Firings firings = run().decide(site);
  const board::Firing* firing = worst_of(firings);
  if (firing == nullptr) return;

  Evd* async = evd.ia->async;
  const bool catastrophic = async != nullptr && (firing->rule->catastrophic || async == &evd);
  evd.doom = catastrophic ? Doom::kCatastrophe : Doom::kOverflow;
  evd.doomed_by = firing->id;
  if (async != nullptr) collect(lock, *async);  // an older report is not about this episode
  evd.ia->overflowed = false;
  // In this order, or an event that overflows at once would still find room for its report.
  if (catastrophic) fill_evd(lock, *async);
  fill_evd(lock, evd);
  if (async == &evd) provoke_async_event(lock, *evd.ia);
  episodes_begun = true;
  wake_agent();
}

void hear_from_provider(const Lock& lock, Evd& evd) {
  if (offer_completions(lock, evd)) evd.lost = true;
  if (Evd* async = evd.ia->async) {
    collect(lock, *async);
    if (async->filled && !evd.ia->async_dead) evd.ia->async_dead = confirm_death(lock, *async);
  }
}

bool episode_over(const Lock& lock, Evd& evd) {
  if (!evd.filled) return true;
  hear_from_provider(lock, evd);
  // A removed rule has no more effect. One that has merely run out of firings still has this one.
  return evd.lost || evd.ia->overflowed || evd.ia->async_dead ||
         !run().board().rules().find(evd.doomed_by)->live();
}

}  // namespace

void meet_overflow_rules(Evd& evd, Stream stream) {
  if ((evd.expecting.load(std::memory_order_relaxed) & stream_bit(stream)) != 0 ||
      (evd.expecting.fetch_or(stream_bit(stream)) & stream_bit(stream)) != 0) {
    return;
  }
  const Lock lock(Domain::kDat);
  decide_for(lock, evd, stream);
  // Async events are rare, so that stream keeps time by the IA's other events.
  if (evd.ia->async != nullptr && stream != Stream::kAsync) {
    decide_for(lock, *evd.ia->async, Stream::kAsync);
  }
}

void software_event_refused(Evd& evd) {
  const Lock lock(Domain::kDat);
  if (evd.doom == Doom::kNone ||
      run().board().rules().find(evd.doomed_by)->rule.where.stream != Stream::kSoftware) {
    return;
  }
  hear_from_provider(lock, evd);
  end_overflow(lock, evd);
}

void end_overflow(const Lock& lock, Evd& evd) {
  const Doom doom = std::exchange(evd.doom, Doom::kNone);
  if (!evd.filled && doom == Doom::kNone) return;
  unfill_evd(lock, evd);
  evd.expecting = 0;

  bool async_needed = false;
  evds.for_each([&](const Evd& other) {
    async_needed = async_needed || (other.ia == evd.ia && other.doom == Doom::kCatastrophe);
  });
  if (!async_needed && evd.ia->async != nullptr) unfill_evd(lock, *evd.ia->async);
}

Instant tend_overflows() {
  if (!episodes_begun) return rules::kNever;
  const Lock lock(Domain::kDat);
  bool running = false;
  evds.for_each([&](Evd& evd) {
    if (evd.doom == Doom::kNone) return;
    if (episode_over(lock, evd)) {
      end_overflow(lock, evd);
    } else {
      running = true;
    }
  });
  // Waiting on the async EVD would shut the program out of it, so we look in now and then.
  return running ? Clock::now() + std::chrono::milliseconds(1) : rules::kNever;
}

}  // namespace fabric::interposer
