// The model of an endpoint's posts: each completes once and in its turn, with the right bytes.
#include <algorithm>
#include <utility>

#include "walk/endpoint.h"

namespace conformance::walk {
namespace {

using Operation = Endpoint::Operation;

const char* word_for(Operation operation) {
  constexpr const char* kWords[] = {"receive", "send", "write", "read", "bind"};
  return kWords[static_cast<int>(operation)];
}

}  // namespace

Endpoint::Queue& Endpoint::queue_of(Operation operation) {
  return operation == Operation::kReceive ? receives_ : requests_;
}

Endpoint::Posted Endpoint::prepare(Operation operation) {
  const bool receives = operation == Operation::kReceive;
  const size_t slot = queue_of(operation).accepted % kSlots + (receives ? kSlots : 0);
  Posted work{operation, next_cookie_++, slot * kLongestTransfer};
  // One that is not suppressed must still fit behind it, to show that it has finished.
  work.suppressed = !receives && requests_.posted.size() + 1 < kDepth && random_() % 8 == 0;

  char* const buffer = bytes_.get() + work.buffer;
  const size_t any_length = random_() % (kLongestTransfer + 1);
  if (receives) {
    work.length = kLongestTransfer;
  } else if (operation == Operation::kSend && end_) {
    work.length = end_->message(end_->sends_begun).copy(buffer, kLongestTransfer);
  } else if (operation == Operation::kWrite) {
    work.remote_offset = written_;
    work.length = peer().scripture().copy(buffer, any_length, written_);
  } else if (operation == Operation::kRead) {
    // The writes that it follows need not have completed.
    work.length = std::min(any_length, written_);
    work.remote_offset = random_() % (written_ - work.length + 1);
    std::fill_n(buffer, work.length, '\0');
  }
  return work;
}

Result Endpoint::submit(const Posted& work) {
  const size_t cut = random_() % (work.length + 1);
  DAT_LMR_TRIPLET parts[] = {memory_.local(work.buffer, cut),
                             memory_.local(work.buffer + cut, work.length - cut)};
  const DAT_DTO_COOKIE cookie = cookie_of(work.cookie);
  const DAT_COMPLETION_FLAGS flags = work.suppressed ? DAT_COMPLETION_SUPPRESS_FLAG : kNoFlags;
  if (work.operation == Operation::kReceive) return dat::ep_post_recv(ep_, 2, parts, cookie, flags);
  if (work.operation == Operation::kSend) return dat::ep_post_send(ep_, 2, parts, cookie, flags);
  if (work.operation == Operation::kBind) {
    DAT_LMR_TRIPLET range = memory_.local(work.buffer);
    DAT_RMR_CONTEXT context = 0;
    return dat::rmr_bind(rmr_, memory_.handle, &range, DAT_MEM_PRIV_REMOTE_READ_FLAG,
                         DAT_VA_TYPE_VA, ep_, cookie, flags, &context);
  }
  DAT_RMR_TRIPLET remote = peer().window.remote(work.remote_offset, work.length);
  return work.operation == Operation::kWrite
             ? dat::ep_post_rdma_write(ep_, 2, parts, cookie, &remote, flags)
             : dat::ep_post_rdma_read(ep_, 2, parts, cookie, &remote, flags);
}

void Endpoint::post(Operation operation) {
  const bool is_rdma = operation == Operation::kWrite || operation == Operation::kRead;
  if (is_rdma && !(end_ && end_->established)) operation = Operation::kSend;  // no key is known yet
  Queue& queue = queue_of(operation);
  if (queue.posted.size() == kSlots) return;

  const Posted work = prepare(operation);
  // Counted first, since the peer may have the message before the call returns.
  const bool counted = operation == Operation::kSend && end_;
  if (counted) ++end_->sends_begun;
  Result result = submit(work);

  const bool full = result.type() == DAT_INSUFFICIENT_RESOURCES && queue.posted.size() >= kDepth;
  const States needed =
      operation == Operation::kReceive ? ~States() : state::kConnected | state::kDisconnected;
  if (full || !answers({word_for(operation), work.cookie}, std::move(result), needed)) {
    if (counted) --end_->sends_begun;
    return;
  }
  expect(end_ || queue.posted.size() < kDepth, "a full queue took one more");
  if (work.suppressed) history_.add({"  suppressed"});
  ++queue.accepted;
  queue.posted.push_back(work);
  if (operation == Operation::kWrite) written_ += work.length;
}

void Endpoint::keep_a_receive_posted() {
  while (is_under_way() && receives_.posted.empty() && states_ != state::kDisconnected) {
    post(Operation::kReceive);
  }
}

void Endpoint::on_no_event() {
  if (ended_ || states_ == state::kDisconnected) return;
  for (Queue* queue : {&receives_, &requests_}) {
    for (Posted& work : queue->posted) work.precedes_the_end = true;
  }
}

// A suppressed request that has succeeded shows only in what comes after it.
void Endpoint::pass_suppressed(uint64_t up_to_cookie) {
  auto& posted = requests_.posted;
  // The end says nothing of a request that may have been posted after it, or of a failed one.
  const auto has_passed = [&](const Posted& work) {
    return work.suppressed && !requests_.failed && work.cookie < up_to_cookie &&
           (up_to_cookie != UINT64_MAX || work.precedes_the_end);
  };
  for (; !posted.empty() && has_passed(posted.front()); posted.pop_front()) {
    check_effect(posted.front(), posted.front().length);
  }
}

void Endpoint::on_completion(uint64_t cookie, DAT_DTO_COMPLETION_STATUS status, size_t length) {
  history_.add({"completion", cookie, "DAT_DTO_COMPLETION_STATUS", status});
  expect(end_ != nullptr, "an unconnected endpoint had a completion");
  const bool is_receive = !receives_.posted.empty() && receives_.posted.front().cookie == cookie;
  Queue& queue = is_receive ? receives_ : requests_;
  if (!is_receive) pass_suppressed(cookie);
  expect(!queue.posted.empty() && queue.posted.front().cookie == cookie,
         "a completion came out of turn, or twice");
  const Posted work = queue.posted.front();
  queue.posted.pop_front();

  expect(!ended_ || status == DAT_DTO_ERR_FLUSHED, "only flushes may follow the last event");
  if (status != DAT_DTO_SUCCESS) {
    // The peer that has quit no longer acknowledges.
    const bool is_excused = status == DAT_DTO_ERR_FLUSHED || world_.harm > Harm::kNone ||
                            status == DAT_DTO_ERR_TRANSPORT || status == DAT_RMR_OPERATION_FAILED;
    expect(is_excused, "no rule explains that status");
    queue.failed = true;
    return;
  }
  expect(end_->established, "a success came before ESTABLISHED");
  expect(!queue.failed, "a success came after a failure");
  expect(!work.suppressed, "a suppressed success was reported");
  check_effect(work, length);
}

void Endpoint::check_effect(const Posted& work, size_t length) {
  const std::string_view local = memory_.bytes(work.buffer, std::min(length, kLongestTransfer));
  const std::string_view scripture = peer().scripture().substr(work.remote_offset, work.length);
  expect(work.operation == Operation::kReceive || length == work.length, "the length is wrong");
  switch (work.operation) {
    case Operation::kReceive:
      expect(end_->received < peer().sends_begun, "a message came that nobody sent");
      expect(local == peer().message(end_->received++), "a message was garbled, lost or repeated");
      break;
    case Operation::kSend: ++end_->sends_acknowledged; break;
    case Operation::kWrite:
      expect(peer().window.bytes(work.remote_offset, length) == scripture, "a write was garbled");
      break;
    case Operation::kRead: expect(local == scripture, "a read was garbled"); break;
    case Operation::kBind: rmr_is_bound_ = true; break;
  }
  thread_local unsigned reported = 0;
  const unsigned bit = 1U << static_cast<int>(work.operation);
  if (!(std::exchange(reported, reported | bit) & bit))
    observe("checked", word_for(work.operation));
}

}  // namespace conformance::walk
