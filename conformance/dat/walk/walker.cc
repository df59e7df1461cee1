// Chooses the steps, and hands each event to its endpoint.
#include "walk/walker.h"

#include <algorithm>
#include <utility>

#include "harness/names.h"

namespace conformance::walk {
namespace {

constexpr size_t kMostEndpoints = 4;

}  // namespace

Walker::Walker(World& world, size_t number, uint32_t seed)
    : world_(world),
      number_(number),
      home_(world.homes[number]),
      random_(seed + (number << 30)),
      nudges_sent_(world.homes.size()),
      nudges_heard_(world.homes.size()) {}

void Walker::walk(int steps) {
  for (int n = 0; n < steps; ++n) step();

  const auto none = [&](bool (Endpoint::*is)() const) {
    return
        [this, is] { return std::none_of(endpoints_.begin(), endpoints_.end(), std::mem_fn(is)); };
  };
  serve_until(none(&Endpoint::is_waiting));
  meet_the_others();

  closing_ = true;
  for (const auto& endpoint : endpoints_) {
    if (endpoint->is_under_way() && !endpoint->is_doomed()) endpoint->disconnect(random_() % 2);
  }
  serve_until(none(&Endpoint::is_under_way));
  serve_until(none(&Endpoint::is_waiting));
  meet_the_others();

  while (!endpoints_.empty()) free(*endpoints_.back());
  while (!requests_.empty()) answer();
}

void Walker::step() {
  if (endpoints_.empty()) return create();
  Endpoint& endpoint = *endpoints_[random_() % endpoints_.size()];
  using enum Endpoint::Operation;
  // Left to the dice, most steps would be refusals.
  if (endpoint.has_ended() && random_() % 4 == 0) return endpoint.reset([&] { drain(); });
  if (endpoint.is_unconnected() && random_() % 4 == 0) {
    endpoint.connect(any_home());
    if (random_() % 4 != 0) settle(endpoint);
    return;
  }

  // Each line has so many chances in a hundred.
  int dice = static_cast<int>(random_() % 100);
  const auto chance = [&](int share) { return (dice -= share) < 0; };
  if (chance(18)) return endpoint.post(kSend);
  if (chance(16)) return endpoint.post(kReceive);
  if (chance(10)) return endpoint.post(kWrite);
  if (chance(8)) return endpoint.post(kRead);
  if (chance(2)) return endpoint.post(kBind);
  if (chance(2)) return endpoint.connect(any_home());
  if (chance(4)) return answer();
  if (chance(1)) return endpoint.disconnect(true);
  if (chance(1)) return endpoint.disconnect(false);
  if (chance(3)) return endpoint.reset([&] { drain(); });
  if (chance(1)) return create();
  if (chance(1)) return free(endpoint);
  if (chance(6)) return endpoint.check_state();
  if (chance(1)) return check_what_is_in_use(endpoint);
  if (chance(2)) return nudge(random_() % world_.homes.size());
  if (chance(1)) return void(world_.take_async_event());
  if (chance(2)) {
    const DAT_COUNT length = world_.evd_length + static_cast<DAT_COUNT>(random_() % 100);
    return void(world_.granted(dat::evd_resize(any_home().evd, length)));
  }
  if (chance(7)) return void(take_event(0));
  if (chance(4)) return drain();
  if (chance(2)) return void(take_event(1 + static_cast<DAT_TIMEOUT>(random_() % 200)));
  settle(endpoint);
}

void Walker::settle(const Endpoint& endpoint) {
  serve_until([&] { return !endpoint.is_waiting(); });
}

const World::Home& Walker::any_home() { return world_.homes[random_() % world_.homes.size()]; }

void Walker::create() {
  if (endpoints_.size() == kMostEndpoints) return;
  if (auto made = Endpoint::create(world_, home_.evd, random_)) {
    endpoints_.push_back(std::move(made));
  }
}

void Walker::free(const Endpoint& endpoint) {
  const auto place = std::find_if(endpoints_.begin(), endpoints_.end(),
                                  [&](const auto& each) { return each.get() == &endpoint; });
  (*place)->free([&] { drain(); });
  endpoints_.erase(place);
}

void Walker::answer() {
  if (requests_.empty()) return;
  const auto [handle, conversation] = requests_.front();
  requests_.pop_front();
  if (conversation && !closing_ && random_() % 10 != 0) {
    const auto is_spare = std::mem_fn(&Endpoint::is_unconnected);
    if (std::none_of(endpoints_.begin(), endpoints_.end(), is_spare)) create();
    const auto spare = std::find_if(endpoints_.begin(), endpoints_.end(), is_spare);
    if (spare != endpoints_.end() && (*spare)->accept(handle, *conversation)) return;
  }
  if (conversation) conversation->passive().quit = conversation->passive().rejected = true;
  reject(handle);
}

// A software event, which carries its sender and its place among that sender's.
void Walker::nudge(size_t walker) {
  world_.homes[walker].evd.post(nudges_sent_[walker]++ * world_.homes.size() + number_);
}

void Walker::check_what_is_in_use(const Endpoint& endpoint) {
  endpoint.check_what_is_in_use();
  const World::Home& home = any_home();
  dat::evd_free(home.evd).gives(bad_state(DAT_INVALID_STATE_EVD_IN_USE));
  if (home.cno) dat::cno_free(home.cno).gives(bad_state(DAT_INVALID_STATE_CNO_IN_USE));
  dat::ia_close(world_.ia, DAT_CLOSE_GRACEFUL_FLAG).gives(bad_state(DAT_INVALID_STATE_IA_IN_USE));
}

bool Walker::wait_on_evd(DAT_TIMEOUT timeout, DAT_EVENT& event) const {
  DAT_COUNT more = 0;
  Result result = timeout == 0 ? dat::evd_dequeue(home_.evd, &event)
                               : dat::evd_wait(home_.evd, timeout, 1, &event, &more);
  if (result.type() == DAT_SUCCESS) return true;
  result.gives(timeout == 0 ? DAT_QUEUE_EMPTY : DAT_TIMEOUT_EXPIRED);
  return false;
}

bool Walker::wait_on_cno(DAT_TIMEOUT timeout, DAT_EVENT& event) const {
  // A trigger is only a hint: its event may have been dequeued long ago.
  while (!wait_on_evd(0, event)) {
    DAT_EVD_HANDLE hint = nullptr;
    Result result = dat::cno_wait(home_.cno, timeout, &hint);
    if (result.type() != DAT_SUCCESS) return result.gives(DAT_QUEUE_EMPTY), false;
    if (hint != home_.evd.handle) fail("the CNO names another EVD");
  }
  return true;
}

bool Walker::take_event(DAT_TIMEOUT timeout) {
  DAT_EVENT event{};
  if (home_.cno && timeout != 0 ? wait_on_cno(timeout, event) : wait_on_evd(timeout, event)) {
    return dispatch(event), true;
  }
  for (const auto& endpoint : endpoints_) endpoint->on_no_event();
  return false;
}

void Walker::drain() {
  while (take_event(0)) continue;
}

void Walker::dispatch(const DAT_EVENT& event) {
  observe_event(event);
  if (event.evd_handle != home_.evd.handle) fail("the event does not name its EVD");
  if (event.event_number == DAT_CONNECTION_REQUEST_EVENT) {
    return on_request(event.event_data.cr_arrival_event_data);
  }
  if (event.event_number == DAT_SOFTWARE_EVENT) {
    const auto mark = reinterpret_cast<uintptr_t>(event.event_data.software_event_data.pointer);
    const size_t threads = world_.homes.size();
    if (mark / threads != nudges_heard_[mark % threads]++) fail("a software event is out of turn");
    return;
  }
  for (const auto& endpoint : endpoints_) {
    if (endpoint->is_named_by(event)) return endpoint->on_event(event);
  }
  fail(name_of("DAT_EVENT_NUMBER", event.event_number) + " names no endpoint of this thread");
}

void Walker::on_request(const DAT_CR_ARRIVAL_EVENT_DATA& arrival) {
  if (arrival.conn_qual != home_.qualifier) fail("a request came to the wrong listener");
  const DAT_CR_PARAM request = query_request(arrival.cr_handle);
  Conversation& conversation = world_.conversation(Conversation::number_in(request));
  if (!carries(request, conversation.active().greeting())) fail("private data was garbled");
  // A request is sent again if its rejection is lost or late.
  const bool is_repeat = std::exchange(conversation.requested, true);
  if (is_repeat) conversation.passive().rejected = true;
  requests_.push_back({arrival.cr_handle, is_repeat ? nullptr : &conversation});
}

void Walker::serve_until(const std::function<bool()>& done, Where where) {
  while (!done()) {
    while (!requests_.empty()) answer();
    for (const auto& endpoint : endpoints_) endpoint->keep_a_receive_posted();
    if (take_event(patience())) continue;
    std::string stories;
    for (const auto& endpoint : endpoints_)
      stories += "\nAn endpoint:" + endpoint->history().text();
    fail("thread " + std::to_string(number_) + " waited in vain." + stories, where);
  }
}

void Walker::meet_the_others(Where where) {
  const int everyone = ++meetings_ * static_cast<int>(world_.homes.size());
  if (++world_.arrivals == everyone) {
    for (size_t other = 0; other < world_.homes.size(); ++other) nudge(other);
  }
  serve_until([&] { return world_.arrivals >= everyone; }, where);
}

}  // namespace conformance::walk
