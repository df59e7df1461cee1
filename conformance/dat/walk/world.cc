// Opens and closes the IA of a walk.
#include "walk/world.h"

#include "harness/names.h"

namespace conformance::walk {

World::World(const Plan& plan)
    : harm(plan.harm()), evd_length(256 + 2 * plan.threads * plan.steps), ia(evd_length) {
  constexpr DAT_EVD_FLAGS kStreams =
      kRequestStreams | DAT_EVD_CONNECTION_FLAG | DAT_EVD_CR_FLAG | DAT_EVD_SOFTWARE_FLAG;
  for (int n = 0; n < plan.threads; ++n) {
    Home& home = homes.emplace_back();
    if ((plan.seed + n) % 2) home.cno = ia.new_cno();
    home.evd = ia.new_evd(kStreams, evd_length, home.cno);
    dat::psp_create_any(ia, &home.qualifier, home.evd, DAT_PSP_CONSUMER_FLAG, &home.psp);
  }
}

void World::end() {
  for (const Conversation& each : conversations_) each.judge(harm);
  while (take_async_event()) continue;
  for (const Home& home : homes) {
    dat::psp_free(home.psp);
    dat::evd_free(home.evd);
    if (home.cno) dat::cno_free(home.cno);
  }
  dat::pz_free(ia.pz);
  ia.close(DAT_CLOSE_GRACEFUL_FLAG);
}

Conversation& World::new_conversation() {
  const std::lock_guard lock(mutex_);
  return conversations_.emplace_back(conversations_.size());
}

Conversation& World::conversation(uint32_t number) {
  const std::lock_guard lock(mutex_);
  if (number >= conversations_.size()) fail("a request came that nobody made");
  return conversations_[number];
}

bool World::granted(Result&& result) const {
  if (result.type() == DAT_SUCCESS) return true;
  // Fails the walk unless it was for want of resources, and there is a rule to blame.
  result.gives(harm == Harm::kRefusedCalls ? DAT_INSUFFICIENT_RESOURCES : DAT_SUCCESS);
  return false;
}

bool World::take_async_event() const {
  DAT_EVENT event{};
  Result result = dat::evd_dequeue(ia.async, &event);
  if (result.type() != DAT_SUCCESS) return result.gives(DAT_QUEUE_EMPTY), false;
  observe_event(event);
  const auto is_excused = [&] {
    switch (event.event_number) {
      case DAT_ASYNC_ERROR_TIMED_OUT:  // a disconnect went unanswered
      case DAT_ASYNC_ERROR_EP_BROKEN: return harm >= Harm::kBrokenConnections;
      case DAT_ASYNC_ERROR_EVD_OVERFLOW:
      case DAT_ASYNC_ERROR_PROVIDER_INTERNAL_ERROR: return harm >= Harm::kLostCompletions;
      default: return false;
    }
  };
  if (!is_excused()) fail("no rule explains " + name_of("DAT_EVENT_NUMBER", event.event_number));
  return true;
}

}  // namespace conformance::walk
