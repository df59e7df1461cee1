// The dat_evd_* and dat_cno_* calls, and the layout of events.
#include "core/hints.h"
#include "front/calls.h"
#include "front/version.h"

namespace daplrxe::front {
namespace {

using core::Cno;
using core::Evd;
using core::EventNumber;

static_assert(static_cast<int>(EventNumber::kUnreachable) == DAT_CONNECTION_EVENT_UNREACHABLE);
static_assert(static_cast<int>(EventNumber::kAsyncInternalError) ==
              DAT_ASYNC_ERROR_PROVIDER_INTERNAL_ERROR);
static_assert(static_cast<int>(core::TransferStatus::kBindFailed) == DAT_RMR_OPERATION_FAILED);
static_assert(core::stream::kAll == (DAT_EVD_DEFAULT_FLAG | DAT_EVD_SOFTWARE_FLAG));

void lay_out(const core::Event& event, Evd& evd, DAT_EVENT& result) {
  result = {.event_number = static_cast<DAT_EVENT_NUMBER>(event.number),
            .evd_handle = evd.handle()};
  DAT_EVENT_DATA& data = result.event_data;
  DAT_HANDLE subject = event.subject.slot;
  const DAT_CONTEXT cookie{.as_64 = event.value};
  const auto status = static_cast<DAT_DTO_COMPLETION_STATUS>(event.status);
  if (event.number == EventNumber::kTransferDone) {
    data.dto_completion_event_data = {subject, cookie, status, event.length};
  } else if (event.number == EventNumber::kBindDone) {
    data.rmr_completion_event_data = {subject, cookie, status};
  } else if (event.number == EventNumber::kRequest) {
    data.cr_arrival_event_data = {
        {event.pointer}, evd.ia().location().address.get(), event.value, subject};
  } else if (event.number < EventNumber::kAsyncOverflow) {
    data.connect_event_data = {subject, static_cast<DAT_COUNT>(event.length), event.pointer};
  } else if (event.number < EventNumber::kSoftware) {
    const Object* object = event.subject.get();
    if (object != nullptr && object->kind() == Kind::kIa) subject = consumer_handle(object->ia());
    data.asynch_error_event_data = {subject, static_cast<DAT_COUNT>(event.detail)};
  } else {
    data.software_event_data = {event.pointer};
  }
  add_version_fields(result, event);
}

DAT_RETURN evd_create(DAT_IA_HANDLE handle, DAT_COUNT length, DAT_CNO_HANDLE cno,
                      DAT_EVD_FLAGS flags, DAT_EVD_HANDLE* result) {
  return with<core::Ia>(handle, [&](core::Ia& ia) {
    if (flags == 0 || (flags & ~core::stream::kAll) != 0) throw bad_argument(4);
    if (result == nullptr) throw bad_argument(5);
    *result = ia.create<Evd>(length, flags, find_optional<Cno>(ia, cno, Subtype::kCno)).handle();
    ia.counters().count(core::IaCounter::kEvdCreate);
  });
}

DAT_RETURN evd_query(DAT_EVD_HANDLE handle, DAT_EVD_PARAM_MASK mask, DAT_EVD_PARAM* result) {
  return with<Evd>(handle, [&](Evd& evd) {
    check_query(mask, DAT_EVD_FIELD_ALL, result);
    const int state = (evd.enabled() ? DAT_EVD_STATE_ENABLED : DAT_EVD_STATE_DISABLED) |
                      (evd.waitable() ? DAT_EVD_STATE_WAITABLE : DAT_EVD_STATE_UNWAITABLE) |
                      DAT_EVD_STATE_CONFIG_NOTIFY * static_cast<int>(evd.mode());
    *result = {consumer_handle(evd.ia()), evd.length(), static_cast<DAT_EVD_STATE>(state),
               handle_of(evd.cno()), static_cast<DAT_EVD_FLAGS>(evd.streams())};
  });
}

DAT_RETURN evd_modify_cno(DAT_EVD_HANDLE handle, DAT_CNO_HANDLE cno) {
  return with<Evd>(handle,
                   [&](Evd& evd) { evd.attach(find_optional<Cno>(evd.ia(), cno, Subtype::kCno)); });
}

template <void (Evd::*kSet)(bool), bool kValue>
DAT_RETURN evd_set(DAT_EVD_HANDLE handle) {
  return with<Evd>(handle, [](Evd& evd) { (evd.*kSet)(kValue); });
}

DAT_RETURN evd_resize(DAT_EVD_HANDLE handle, DAT_COUNT length) {
  return with<Evd>(handle, [&](Evd& evd) { evd.resize(length); });
}

DAT_RETURN evd_post_se(DAT_EVD_HANDLE handle, const DAT_EVENT* event) {
  return with<Evd>(handle, [&](Evd& evd) {
    if (event == nullptr || event->event_number != DAT_SOFTWARE_EVENT) return bad_argument(2);
    if (!evd.accepts(core::stream::kSoftware)) return bad_argument(1);
    return evd.post_software_event(event->event_data.software_event_data.pointer);
  });
}

DAPLRXE_HOT DAT_RETURN evd_dequeue(DAT_EVD_HANDLE handle, DAT_EVENT* result) {
  return with<Evd>(handle, [&](Evd& evd) {
    if (result == nullptr) return bad_argument(2);
    core::Event event;
    const Status status = evd.dequeue(event);
    if (!status.failed()) lay_out(event, evd, *result);
    return status;
  });
}

DAT_RETURN evd_wait(DAT_EVD_HANDLE handle, DAT_TIMEOUT timeout, DAT_COUNT threshold,
                    DAT_EVENT* result, DAT_COUNT* remaining) {
  return with<Evd>(handle, [&](Evd& evd, Lock& lock) {
    if (result == nullptr) return bad_argument(4);
    if (remaining == nullptr) return bad_argument(5);
    core::Event event;
    const Status status = evd.wait(lock, timeout, threshold, event, *remaining);
    if (!status.failed()) lay_out(event, evd, *result);
    return status;
  });
}

DAT_RETURN evd_free(DAT_EVD_HANDLE handle) {
  return free_object(handle, Kind::kEvd, core::IaCounter::kEvdFree);
}

core::AgentCall checked_agent(const DAT_OS_WAIT_PROXY_AGENT& agent) {
  if (agent.proxy_agent_func == nullptr && agent.instance_data != nullptr) throw bad_argument(2);
  return {agent.proxy_agent_func, agent.instance_data};
}

DAT_RETURN cno_create(DAT_IA_HANDLE handle, DAT_OS_WAIT_PROXY_AGENT agent, DAT_CNO_HANDLE* result) {
  return with<core::Ia>(handle, [&](core::Ia& ia) {
    if (result == nullptr) throw bad_argument(3);
    *result = ia.create<Cno>(checked_agent(agent)).handle();
  });
}

DAT_RETURN cno_modify_agent(DAT_CNO_HANDLE handle, DAT_OS_WAIT_PROXY_AGENT agent) {
  return with<Cno>(handle, [&](Cno& cno) { cno.set_agent(checked_agent(agent)); });
}

DAT_RETURN cno_query(DAT_CNO_HANDLE handle, DAT_CNO_PARAM_MASK mask, DAT_CNO_PARAM* result) {
  return with<Cno>(handle, [&](Cno& cno) {
    check_query(mask, kCnoFields, result);
    *result = {.ia_handle = consumer_handle(cno.ia())};
    add_version_fields(*result, cno);
  });
}

DAT_RETURN cno_free(DAT_CNO_HANDLE handle) { return free_object(handle, Kind::kCno, std::nullopt); }

}  // namespace

DAT_RETURN cno_wait(DAT_CNO_HANDLE handle, DAT_TIMEOUT timeout, DAT_EVD_HANDLE* result) {
  return with<Cno>(handle, [&](Cno& cno, Lock& lock) {
    if (result == nullptr) return bad_argument(3);
    core::Slot* evd = nullptr;
    const Status status = cno.wait(lock, timeout, evd);
    *result = evd;
    return status;
  });
}

void add_event_calls(DAT_PROVIDER& table) {
  table.evd_create_func = evd_create;
  table.evd_query_func = evd_query;
  table.evd_modify_cno_func = evd_modify_cno;
  table.evd_enable_func = evd_set<&Evd::set_enabled, true>;
  table.evd_disable_func = evd_set<&Evd::set_enabled, false>;
  table.evd_set_unwaitable_func = evd_set<&Evd::set_waitable, false>;
  table.evd_clear_unwaitable_func = evd_set<&Evd::set_waitable, true>;
  table.evd_resize_func = evd_resize;
  table.evd_post_se_func = evd_post_se;
  table.evd_dequeue_func = evd_dequeue;
  table.evd_wait_func = evd_wait;
  table.evd_free_func = evd_free;
  table.cno_create_func = cno_create;
  table.cno_modify_agent_func = cno_modify_agent;
  table.cno_query_func = cno_query;
  table.cno_wait_func = cno_wait;
  table.cno_free_func = cno_free;
}

}  // namespace daplrxe::front
