#include "interposer/check/ledger.h"

#include "interposer/check/claims.h"
#include "interposer/check/contents.h"
#include "interposer/check/ordering.h"
#include "interposer/check/regions.h"

namespace fabric::interposer::check {
namespace {

// A queue counts for no more than it can hold. We hear of a poll a moment after it has freed a
// slot, and by then another thread may have posted.
void count_signalled(Queue& queue, Op op, int change) {
  queue.signalled += change;
  const std::size_t share = std::min<std::size_t>(queue.signalled, queue.capacity);
  if (Collector* collector = queue.collector.get()) {
    (op == Op::kReceive ? collector->receives : collector->requests) += share - queue.share;
  }
  queue.share = share;
}

void release(Session& session, Queue& queue, Request& request) {
  release_claims(session, request);
  if (fetches(request.op) && request.posted >= queue.fenced) --queue.fetching;
  if (request.signalled) count_signalled(queue, request.op, -1);
}

void remove(Session& session, Queue& queue, std::size_t index = 0) {
  release(session, queue, queue.requests[index]);
  for (; index != 0; --index) std::swap(queue.requests[index], queue.requests[index - 1]);
  queue.requests.pop();
}

// The queue's size if there is none.
std::size_t index_of(Queue& queue, std::uint64_t id, bool signalled = true) {
  std::size_t index = 0;
  for (; index < queue.requests.size(); ++index) {
    const Request& request = queue.requests[index];
    if (request.id == id && (request.signalled || !signalled)) break;
  }
  return index;
}

void judge_drainage(Session& session, Queue& queue, const Work& work) {
  if (queue.signalled != 0 || queue.requests.size() < queue.capacity) return;
  // A DAT provider may ask for completions of its own.
  Finding* finding = session.report(
      {Misuse::kNeverDrains, !queue.of_dat, {{{"posted", work.stack}}}, conn_of(queue)}, [&] {
        return "all " + std::to_string(queue.capacity) +
               " slots of the send queue have gone to requests that ask for no completion, so " +
               (queue.of_dat ? "on some providers " : "") + "none will ever be free again";
      });
  if (finding != nullptr) finding->even_refused = true;
}

// The device may finish all its signalled requests before the program polls. Receives complete
// only as messages come, which a protocol may limit; but a failure flushes them all at once.
void judge_room(Session& session, const Queue& queue, const Work& work, const Collector& collector,
                std::uint64_t receives) {
  if (collector.requests + receives <= collector.size) return;
  const bool certain = collector.requests > collector.size;
  session.report(
      {Misuse::kSmallCq, certain, {{{"created", collector.created}, {"posted", work.stack}}}}, [&] {
        return std::string(queue.of_dat ? "an EVD" : "a CQ") + " of " +
               std::to_string(collector.size) + " entries has " +
               std::to_string(collector.requests) + " signalled requests and " +
               std::to_string(receives) + " receives outstanding on it, and " +
               (certain ? "overflows if they complete before it is next polled"
                        : "overflows if they all complete, or are flushed");
      });
}

void judge_desertion(Session& session, const SharedQueue& srq, const CallStack* here) {
  if (srq.deserted == nullptr) return;
  session.report(
      {Misuse::kLastWqe, false, {{{"destroyed", srq.deserted}, {trace::kNoticed, here}}}}, [] {
        return "a QP was destroyed before IBV_EVENT_QP_LAST_WQE_REACHED, and its SRQ is still in "
               "use: "
               "any receive that the QP had taken from it is lost";
      });
}

// The device has used the request's memory, or has tried to.
void judge_loss(Session& session, const Queue& queue, const Request& request) {
  for (const Claims::Handle handle : request.claims) {
    const Claim& claim = handle->second;
    const auto& lost = claim.lost;
    if (lost.when == 0) continue;
    const bool answered = (request.answered != 0 && request.answered < lost.when) ||
                          peer_writes(session, queue) != request.peer_writes;
    if (answered && !request.signalled && !fills(request.op)) continue;  // as in judge_sent()
    session.report(
        {lost.how == Loss::kDeregistered ? Misuse::kDeregisteredRegion : Misuse::kFreedMemory,
         fills(request.op) || !answered,
         {{{name_of(lost.how), lost.stack},
           {"posted", request.stack},
           {"registered", claim.registered}}},
         conn_of(queue)},
        [&] {
          return "the buffer of " + in_words(queue, request.op, request.id) + ", " +
                 bytes_in_words(claim.range.start, claim.range.size()) + ", was " +
                 std::string(name_of(lost.how)) + " before its completion was taken";
        });
  }
}

// Something has come from a peer. A buffer that has changed by now was changed without that excuse.
void hear(Session& session, const CallStack* here) {
  session->heard = ++session->now;
  for (Queue* queue : session->unanswered) {
    queue->awaits_answer = false;
    for (std::size_t i = queue->requests.size(); i != 0 && queue->requests[i - 1].answered == 0;
         --i) {
      judge_sent(session, *queue, queue->requests[i - 1], here);
      queue->requests[i - 1].answered = session->heard;
    }
  }
  session->unanswered.clear();
}

}  // namespace

void Post::begin(std::shared_ptr<void> keep, Queue& queue) {
  keep_ = std::move(keep);
  queue_ = &queue;
  crowded_ = queue.posters++ != 0;
  if (crowded_) queue.numbered = false;
}

Request& Post::enter(Session& session, const Work& work) {
  Queue& queue = *queue_;
  // The device has freed slots that we thought taken, so the program has its own way of knowing.
  while (queue.requests.size() > 2 * std::size_t{queue.capacity} + count_) remove(session, queue);

  Request& request = queue.requests.next();
  request.id = work.id;
  request.op = work.op;
  request.signalled = work.signalled;
  request.posted = first_ + count_;
  request.answered = 0;
  request.peer_writes = work.op == Op::kReceive ? 0 : peer_writes(session, queue);
  request.number = work.op == Op::kReceive ? queue.receives++ : 0;
  request.digest.reset();
  request.stack = work.stack;
  if (work.fenced) {
    queue.fenced = request.posted;
    queue.fetching = 0;
  }
  if (fetches(work.op)) ++queue.fetching;
  claim_segments(session, queue, work, request);

  if (work.op == Op::kReceive && !queue.requests.empty() && queue.requests.back().id == work.id &&
      queue.requests.back().claims != request.claims) {
    queue.discards = true;
  }
  if (work.signalled) count_signalled(queue, work.op, +1);
  if (Collector* collector = queue.collector.get(); collector != nullptr && work.signalled) {
    judge_room(session, queue, work, *collector, collector->receives);
  }
  return queue.requests.keep_next();
}

void Post::add(Session& session, const Work& work) {
  Queue& queue = *queue_;
  Endpoint* endpoint = queue.endpoint;
  if (endpoint != nullptr && endpoint->broken) {
    if (!queue.of_dat)
      announce(session, *endpoint->link, work, std::nullopt);  // should we be wrong
    return;
  }
  if (count_ == 0) first_ = session->now + 1;
  session->now = first_ + count_;

  if (work.op == Op::kReceive) {
    watch_receive(session, queue, enter(session, work));
    if (const SharedQueue* srq = queue.shared) {
      if (srq->only_collector) {
        judge_room(session, queue, work, *srq->only_collector, queue.share);
      }
      judge_desertion(session, *srq, work.stack);
    }
  } else {
    judge_drainage(session, queue, work);
    Request& request = enter(session, work);
    digest_ = work.op == Op::kSend || is_write(work.op) ? digest_of(work, request) : std::nullopt;
    if (!request.claims.empty()) request.digest = digest_;
    if (!std::exchange(queue.awaits_answer, true)) session->unanswered.push_back(&queue);
    if (!session->fresh_receives.empty()) look_at_receives(session, work.stack, true);
    work_ = &work;
    if (!queue.of_dat) send(session, *endpoint->link, work, request);
  }
  take_findings(session, count_++);
}

void Post::send(Session& session, Link& link, const Work& work, Request& request) {
  if (crowded_ && link.notice != nullptr) link.notice->shuffled = true;
  judge_order(session, *queue_, link, work, request, digest_);
  // If peers write to the buffer, the device may send other bytes than we saw.
  const Bulletin* own = session->bulletins.own_if_made();
  const bool steady = work.op == Op::kSend && own != nullptr &&
                      std::ranges::none_of(request.claims, [&](Claims::Handle handle) {
                        return own->may_have_been_written(handle->second.range);
                      });
  announce(session, link, work, steady ? digest_ : std::nullopt);
}

bool Post::pass_over(Session& session, const std::shared_ptr<Link>& link) {
  const Work* work = std::exchange(work_, nullptr);
  if (work == nullptr) return false;
  Queue& queue = *queue_;
  adopt_link(*queue.endpoint, link);
  for (std::size_t i = queue.requests.size(); i != 0; --i) {
    if (queue.requests[i - 1].posted != first_) continue;
    send(session, *link, *work, queue.requests[i - 1]);
    take_findings(session, 0);
    return true;
  }
  return false;
}

void Post::take_findings(Session& session, std::size_t request) {
  if (session.findings.empty()) [[likely]]
    return;
  for (Finding& finding : std::exchange(session.findings, {})) {
    finding.request = request;
    findings_.push_back(std::move(finding));
  }
}

void Post::undo(Session& session, std::size_t accepted) {
  Queue& queue = *queue_;
  for (std::size_t i = queue.requests.size(); i != 0; --i) {
    const Request& request = queue.requests[i - 1];
    if (request.posted < first_ + accepted) break;
    if (request.posted >= first_ + count_) continue;
    if (request.op == Op::kReceive) {
      --queue.receives;
    } else if (!queue.of_dat) {
      retract(*queue.endpoint->link, request.op);
    }
    release(session, queue, queue.requests[i - 1]);
    for (std::size_t j = i; j < queue.requests.size(); ++j) {
      std::swap(queue.requests[j - 1], queue.requests[j]);
    }
    queue.requests.pop_back();
  }
}

void Post::end(std::size_t accepted) {
  if (queue_ == nullptr) return;
  if (accepted < count_ || !findings_.empty()) [[unlikely]] {
    if (Session session; session) {
      if (accepted < count_) undo(session, accepted);
      for (Finding& finding : findings_) {
        if (finding.request < accepted || (finding.request == accepted && finding.even_refused)) {
          session.findings.push_back(std::move(finding));
        }
      }
    }
  }
  --queue_->posters;
}

bool expects(Queue& queue, std::uint64_t id) { return index_of(queue, id) < queue.requests.size(); }

void complete_send(Session& session, Endpoint& endpoint, const Completion& completion) {
  Queue& queue = endpoint.sends;
  const std::size_t index = index_of(queue, completion.id);
  if (index == queue.requests.size()) {
    // We did not see it posted, and it hands back the unsignalled requests before it.
    while (!queue.requests.empty() && !queue.requests.front().signalled) remove(session, queue);
    return;
  }
  bool fetched = false;
  for (std::size_t i = 0; i <= index; ++i) {
    Request& request = queue.requests.front();
    // Another signalled one has gone to another thread, or has been lost.
    if (i == index || !request.signalled) {
      judge_loss(session, queue, request);
      if (fetches(request.op)) {
        judge_filled(session, queue, request, ~std::uint64_t{0}, completion.here);
      }
      judge_sent(session, queue, request, completion.here);
    }
    fetched |= fetches(request.op);
    if (i == index && request.op == Op::kWrite && endpoint.link) note_written(*endpoint.link);
    remove(session, queue);
  }
  if (fetched) hear(session, completion.here);
}

void complete_receive(Session& session, Endpoint& endpoint, const Completion& completion) {
  Queue& queue = endpoint.srq ? endpoint.srq->queue : endpoint.receives;
  std::size_t index = index_of(queue, completion.id);
  if (index != 0 || queue.requests.empty()) queue.numbered = false;
  if (index < queue.requests.size()) {
    for (; index != 0 && !endpoint.srq; --index) remove(session, queue);
    const Request& request = queue.requests[index];
    if (completion.length != 0) judge_loss(session, queue, request);
    judge_filled(session, queue, request, completion.length, completion.here);
    remove(session, queue, index);
  }
  if (endpoint.srq) judge_desertion(session, *endpoint.srq, completion.here);
  hear(session, completion.here);
}

void complete_in_error(Session& session, Endpoint& endpoint, const Completion& completion,
                       bool flushed) {
  for (Queue* queue : {&endpoint.sends, endpoint.srq ? &endpoint.srq->queue : &endpoint.receives}) {
    const std::size_t index = index_of(*queue, completion.id, false);
    if (index == queue->requests.size()) continue;
    if (!flushed) judge_loss(session, *queue, queue->requests[index]);
    remove(session, *queue, index);
  }
  break_endpoint(session, endpoint);
}

void write_off(Session& session, Queue& queue) {
  if (!queue.requests.empty()) queue.numbered = false;
  while (!queue.requests.empty()) remove(session, queue);
  if (std::exchange(queue.awaits_answer, false)) std::erase(session->unanswered, &queue);
  std::erase_if(session->fresh_receives, [&](const auto& fresh) { return fresh.queue == &queue; });
}

void break_endpoint(Session& session, Endpoint& endpoint) {
  write_off(session, endpoint.sends);
  write_off(session, endpoint.receives);
  endpoint.receives.numbered = false;
  endpoint.broken = true;
  // We no longer tell of its messages.
  if (endpoint.link && endpoint.link->notice != nullptr) endpoint.link->notice->closed = true;
}

void adopt_link(Endpoint& endpoint, const std::shared_ptr<Link>& link) {
  if (endpoint.link == link) return;
  if (endpoint.link) endpoint.receives.numbered = false;
  endpoint.link = link;
  endpoint.sends.capacity = link->send_slots;
}

void attach(Endpoint& endpoint, std::shared_ptr<SharedQueue> srq) {
  if (!srq) return;
  const bool first = !std::exchange(srq->has_users, true);
  if (first || srq->only_collector != endpoint.receives.collector) {
    srq->only_collector = first ? endpoint.receives.collector : nullptr;
  }
  srq->queue.gets_datagrams |= endpoint.receives.gets_datagrams;
  endpoint.srq = std::move(srq);
}

}  // namespace fabric::interposer::check
