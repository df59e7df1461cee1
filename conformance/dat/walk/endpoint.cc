// The model of an endpoint's objects and of its connection.
#include "walk/endpoint.h"

namespace conformance::walk {

using namespace state;

std::unique_ptr<Endpoint> Endpoint::create(World& world, const Evd& evd, Random& random) {
  auto made = std::make_unique<Endpoint>(world, random);
  if (random() % 2) {
    made->pz_ = world.ia.pz;
  } else if (!world.granted(dat::pz_create(world.ia, &made->pz_))) {
    return nullptr;
  }
  constexpr size_t kSize = 2 * kSlots * kLongestTransfer;
  made->bytes_.reset(new char[kSize]);
  DAT_EP_ATTR attributes = usual_attributes();
  attributes.max_recv_dtos = attributes.max_request_dtos = kDepth;
  const bool complete =
      made->register_memory(made->memory_, made->bytes_.get(), kSize) &&
      world.granted(dat::rmr_create(made->pz_, &made->rmr_)) &&
      world.granted(dat::ep_create(world.ia, made->pz_, evd, evd, evd, &attributes, &made->ep_));
  return complete ? std::move(made) : nullptr;
}

Endpoint::~Endpoint() {
  if (rmr_) dat::rmr_free(rmr_);
  if (memory_.handle) dat::lmr_free(memory_.handle);
  if (pz_ && pz_ != world_.ia.pz) dat::pz_free(pz_);
}

bool Endpoint::register_memory(Memory& memory, char* bytes, size_t size) const {
  memory = {reinterpret_cast<uint8_t*>(bytes), size};
  return world_.granted(create_lmr(world_.ia, DAT_MEM_TYPE_VIRTUAL, {bytes}, size, pz_,
                                   DAT_MEM_PRIV_ALL_FLAG, memory));
}

void Endpoint::expect(bool condition, const char* otherwise, Where where) const {
  if (!condition) fail(std::string(otherwise) + ". Since its last reset:" + history_.text(), where);
}

void Endpoint::narrow_to(States states, Where where) {
  expect(bool(states_ & states), "the endpoint cannot be in a state that explains this", where);
  states_ = onward(states_ & states);
}

bool Endpoint::answers(History::Entry call, Result&& result, States needed, Where where) {
  const DAT_RETURN_TYPE type = result.type();
  history_.add({call.what, call.number, "DAT_RETURN_TYPE", type});
  if (type == DAT_INVALID_STATE) return narrow_to(~needed, where), false;
  if (!world_.granted(std::move(result))) return false;
  narrow_to(needed, where);
  return true;
}

bool Endpoint::is_named_by(const DAT_EVENT& event) const {
  const DAT_EVENT_DATA& data = event.event_data;
  switch (event.event_number) {
    case DAT_DTO_COMPLETION_EVENT: return data.dto_completion_event_data.ep_handle == ep_;
    case DAT_RMR_BIND_COMPLETION_EVENT: return data.rmr_completion_event_data.rmr_handle == rmr_;
    default: return data.connect_event_data.ep_handle == ep_;
  }
}

bool Endpoint::is_waiting() const {
  if (!end_) return false;
  if (!ended_ && (!end_->established || end_->quit)) return true;
  if (ended_ && !receives_.posted.empty()) return true;
  for (const Posted& work : requests_.posted) {
    if (!work.suppressed || requests_.failed) return true;
  }
  return false;
}

bool Endpoint::is_doomed() const {
  // On a bad link, the peer's farewell may never arrive.
  return end_->quit || (peer().quit && world_.harm == Harm::kNone);
}

bool Endpoint::open_window(Conversation::End& end) const {
  return register_memory(end.window, end.bytes.get(), kWindowSize);
}

void Endpoint::join(Conversation& conversation, Conversation::End& end, States first) {
  conversation_ = &conversation;
  end_ = &end;
  states_ = onward(first);
  history_.add({"conversation", end.conversation});
}

void Endpoint::connect(const World::Home& to) {
  const auto call = [&](std::string greeting, DAT_TIMEOUT timeout) {
    return answers({"connect"},
                   dat::ep_connect(ep_, world_.ia.address(), to.qualifier, timeout,
                                   static_cast<DAT_COUNT>(greeting.size()), greeting.data(),
                                   DAT_QOS_BEST_EFFORT, DAT_CONNECT_DEFAULT_FLAG),
                   kUnconnected);
  };
  if (!is_unconnected()) return void(call({}, DAT_TIMEOUT_INFINITE));

  Conversation& conversation = world_.new_conversation();
  Conversation::End& end = conversation.active();
  conversation.has_timeout = random_() % 8 == 0;
  if (!open_window(end)) return;
  const auto soon = static_cast<DAT_TIMEOUT>(1 + random_() % 1000);
  if (call(end.greeting(), conversation.has_timeout ? soon : DAT_TIMEOUT_INFINITE)) {
    return join(conversation, end, kConnecting);
  }
  dat::lmr_free(end.window.handle);
}

bool Endpoint::accept(DAT_CR_HANDLE request, Conversation& conversation) {
  Conversation::End& end = conversation.passive();
  if (!open_window(end)) return false;
  std::string greeting = end.greeting();
  const auto size = static_cast<DAT_COUNT>(greeting.size());
  end.accepted = true;
  if (answers({"accept"}, dat::cr_accept(request, ep_, size, greeting.data()), kUnconnected)) {
    return join(conversation, end, kAccepting), true;
  }
  end.accepted = false;
  dat::lmr_free(end.window.handle);
  return false;
}

void Endpoint::disconnect(bool graceful) {
  if (is_under_way()) end_->quit = true;
  if (!answers({graceful ? "graceful disconnect" : "abrupt disconnect"},
               dat::ep_disconnect(ep_, graceful ? DAT_CLOSE_GRACEFUL_FLAG : DAT_CLOSE_ABRUPT_FLAG),
               ~kUnconnected)) {
    return;
  }
  states_ = onward(graceful && states_ & (kConnected | kDraining) ? kDraining : kDisconnected);
}

void Endpoint::reset(const std::function<void()>& drain) {
  if (!answers({"reset"}, dat::ep_reset(ep_), kUnconnected | kDisconnected) || !end_) return;
  // A reset may cut short the wait for the last completions.
  const bool had_ended = ended_;
  drain();
  end_->saw_every_completion = had_ended;
  forget_connection();
}

void Endpoint::free(const std::function<void()>& drain) {
  if (is_under_way()) end_->quit = true;
  history_.add({"free"});
  dat::ep_free(ep_);
  dat::ep_get_status(ep_, nullptr, nullptr, nullptr).gives(DAT_INVALID_HANDLE);
  drain();
  if (end_) forget_connection();
}

void Endpoint::forget_connection() {
  dat::lmr_free(end_->window.handle);
  states_ = kUnconnected;
  conversation_ = nullptr;
  end_ = nullptr;
  ended_ = false;
  receives_ = requests_ = {};
  written_ = 0;
  history_ = {};
}

void Endpoint::check_state() {
  DAT_EP_STATE now{};
  DAT_BOOLEAN receives_idle{};
  DAT_BOOLEAN requests_idle{};
  dat::ep_get_status(ep_, &now, &receives_idle, &requests_idle);
  history_.add({"status", 0, "DAT_EP_STATE", now});
  narrow_to(States(now));
  expect(receives_idle || !receives_.posted.empty(), "it has a receive that nobody posted");
  expect(requests_idle || !requests_.posted.empty(), "it has a request that nobody posted");
  expect(!receives_idle || end_ || receives_.posted.empty(), "it has lost a receive");
  if (now != DAT_EP_STATE_DISCONNECTED) on_no_event();
}

void Endpoint::check_what_is_in_use() const {
  dat::pz_free(pz_).gives(bad_state(DAT_INVALID_STATE_PZ_IN_USE));
  if (rmr_is_bound_) dat::lmr_free(memory_.handle).gives(DAT_INVALID_STATE);
}

void Endpoint::on_event(const DAT_EVENT& event) {
  const DAT_EVENT_DATA& data = event.event_data;
  if (event.event_number == DAT_DTO_COMPLETION_EVENT) {
    const auto& done = data.dto_completion_event_data;
    return on_completion(done.user_cookie.as_64, done.status, done.transfered_length);
  }
  if (event.event_number == DAT_RMR_BIND_COMPLETION_EVENT) {
    const auto& done = data.rmr_completion_event_data;
    return on_completion(done.user_cookie.as_64, done.status, 0);
  }
  history_.add({"event", 0, "DAT_EVENT_NUMBER", event.event_number});
  expect(is_under_way(), "a connection event came with no connection under way");
  if (event.event_number == DAT_CONNECTION_EVENT_ESTABLISHED) {
    return on_established(data.connect_event_data);
  }
  on_end(event.event_number);
}

void Endpoint::on_established(const DAT_CONNECTION_EVENT_DATA& event) {
  expect(!end_->established, "ESTABLISHED came twice");
  expect(!receives_.failed && !requests_.failed, "ESTABLISHED came after a completion");
  expect(conversation_->passive().accepted, "ESTABLISHED came though nobody accepted");
  // The data lives only until a reset or a free, after which the state is no longer open.
  if (end_->active && !end_->quit && states_ != kDisconnected) {
    expect(carries(event, peer().greeting()), "the accept's private data was garbled");
  }
  narrow_to(kConnected | kDraining | kDisconnected);
  end_->established = true;
}

bool Endpoint::may_end_in(DAT_EVENT_NUMBER number) const {
  const bool connecting = end_->active && !end_->established;
  switch (number) {
    case DAT_CONNECTION_EVENT_DISCONNECTED: return end_->established || end_->quit;
    case DAT_CONNECTION_EVENT_BROKEN: return end_->established;
    case DAT_CONNECTION_EVENT_PEER_REJECTED: return connecting && peer().rejected;
    case DAT_CONNECTION_EVENT_TIMED_OUT: return connecting && conversation_->has_timeout;
    case DAT_CONNECTION_EVENT_NON_PEER_REJECTED:
    case DAT_CONNECTION_EVENT_UNREACHABLE: return connecting;
    case DAT_CONNECTION_EVENT_ACCEPT_COMPLETION_ERROR: return !end_->active && !end_->established;
    default: return false;
  }
}

void Endpoint::on_end(DAT_EVENT_NUMBER number) {
  expect(may_end_in(number), "the connection cannot end in that way");
  if (!end_->quit && !peer().quit) {
    end_->ended_without_cause = history_;
    expect(end_->established || world_.harm > Harm::kNone || conversation_->has_timeout ||
               conversation_->has_taken_long(),
           "the attempt failed for no reason");
  }
  pass_suppressed(UINT64_MAX);
  for (const Queue* queue : {&receives_, &requests_}) {
    expect(queue->posted.empty() || !queue->posted.front().precedes_the_end,
           "the connection's last event overtook a completion");
  }
  narrow_to(kDisconnected);
  ended_ = end_->saw_every_completion = true;
}

}  // namespace conformance::walk
