// EVDs, memory, SRQs and the IA that makes them.
#include "harness/objects.h"

#include <netdb.h>

#include <atomic>
#include <cstring>

#include "harness/names.h"
#include "harness/settings.h"
#include "harness/tags.h"

namespace conformance {
namespace {

std::string describe_event(const DAT_EVENT& event) {
  std::string text = name_of("DAT_EVENT_NUMBER", event.event_number);
  if (event.event_number != DAT_DTO_COMPLETION_EVENT) return text;
  const auto& dto = event.event_data.dto_completion_event_data;
  return text + " (" + name_of("DAT_DTO_COMPLETION_STATUS", dto.status) + ", cookie " +
         std::to_string(dto.user_cookie.as_64) + ')';
}

const char* reasons_for(DAT_HANDLE handle, Where where) {
  DAT_HANDLE_TYPE type{};
  dat::get_handle_type(handle, &type, where);
  switch (type) {
    case DAT_HANDLE_TYPE_IA: return "DAT_IA_ASYNC_ERROR_REASON";
    case DAT_HANDLE_TYPE_EP: return "DAT_EP_ASYNC_ERROR_REASON";
    case DAT_HANDLE_TYPE_EVD: return "DAT_EVD_ASYNC_ERROR_REASON";
    case DAT_HANDLE_TYPE_SRQ: return "DAT_SRQ_ASYNC_ERROR_REASON";
    case DAT_HANDLE_TYPE_LMR: return "DAT_LMR_ASYNC_ERROR_REASON";
    case DAT_HANDLE_TYPE_RMR: return "DAT_RMR_ASYNC_ERROR_REASON";
    case DAT_HANDLE_TYPE_PZ: return "DAT_PZ_ASYNC_ERROR_REASON";
    default: fail("no async event can concern this kind of object", where);
  }
}

}  // namespace

DAT_TIMEOUT patience() { return static_cast<DAT_TIMEOUT>(settings.patience().count()); }

DAT_EVENT Evd::next(Where where) const {
  DAT_EVENT event{};
  DAT_COUNT more = 0;
  dat::evd_wait(handle, patience(), 1, &event, &more, where);
  observe_event(event);
  if (event.evd_handle != handle) fail("the event does not name its EVD", where);
  return event;
}

DAT_EVENT Evd::next(DAT_EVENT_NUMBER expected, Where where) const {
  const DAT_EVENT event = next(where);
  if (event.event_number != expected) {
    fail("got " + describe_event(event) + ", not " + name_of("DAT_EVENT_NUMBER", expected), where);
  }
  return event;
}

DAT_DTO_COMPLETION_EVENT_DATA Evd::completes(DAT_UINT64 cookie, DAT_DTO_COMPLETION_STATUS status,
                                             Where where) const {
  const DAT_EVENT event = next(DAT_DTO_COMPLETION_EVENT, where);
  const auto& dto = event.event_data.dto_completion_event_data;
  if (dto.user_cookie.as_64 != cookie || dto.status != status) {
    fail("got " + describe_event(event) + ", not " + name_of("DAT_DTO_COMPLETION_STATUS", status) +
             " for cookie " + std::to_string(cookie),
         where);
  }
  return dto;
}

void Evd::stays_empty(Where where) const {
  DAT_EVENT event{};
  DAT_COUNT more = 0;
  Result result = dat::evd_wait(handle, kMoment, 1, &event, &more, where);
  if (result.type() == DAT_SUCCESS) fail("unexpected " + describe_event(event), where);
  result.gives(DAT_TIMEOUT_EXPIRED);
}

void Evd::fills_to(DAT_COUNT count, Where where) const {
  // A wait that times out still tells how many events there are.
  const DAT_COUNT unreachable = query(where).evd_qlen;
  eventually(
      [&] {
        DAT_EVENT event{};
        DAT_COUNT queued = 0;
        dat::evd_wait(handle, 0, unreachable, &event, &queued, where).gives(DAT_TIMEOUT_EXPIRED);
        return queued >= count;
      },
      where);
}

Result Evd::post(uintptr_t number, Where where) const {
  DAT_EVENT event{DAT_SOFTWARE_EVENT};
  event.event_data.software_event_data.pointer = reinterpret_cast<void*>(number);
  return dat::evd_post_se(handle, &event, where);
}

void Evd::yields(uintptr_t number, Where where) const {
  const auto got = reinterpret_cast<uintptr_t>(
      next(DAT_SOFTWARE_EVENT, where).event_data.software_event_data.pointer);
  if (got != number)
    fail("got software event " + std::to_string(got) + ", not " + std::to_string(number), where);
}

DAT_EVD_PARAM Evd::query(Where where) const {
  DAT_EVD_PARAM param{};
  dat::evd_query(handle, DAT_EVD_FIELD_ALL, &param, where);
  return param;
}

DAT_LMR_TRIPLET Memory::local(size_t offset, size_t length) const {
  DAT_LMR_TRIPLET segment{};
  segment.lmr_context = lmr_context;
  segment.virtual_address = reinterpret_cast<uintptr_t>(data) + offset;
  segment.segment_length = static_cast<uint32_t>(length);
  return segment;
}

DAT_RMR_TRIPLET Memory::remote(size_t offset, size_t length) const {
  return through(rmr_context, offset, length);
}

DAT_RMR_TRIPLET Memory::through(DAT_RMR_CONTEXT context, size_t offset, size_t length) const {
  const DAT_LMR_TRIPLET segment = local(offset, length);
#if SUITE_DAT == 2
  return {segment.virtual_address, segment.segment_length, context};
#else
  return {context, 0, segment.virtual_address, segment.segment_length};
#endif
}

std::string_view Memory::bytes(size_t offset, size_t length) const {
  return {reinterpret_cast<const char*>(data) + offset, length};
}

DAT_LMR_PARAM Memory::query(Where where) const {
  DAT_LMR_PARAM param{};
  dat::lmr_query(handle, DAT_LMR_FIELD_ALL, &param, where);
  return param;
}

Result create_lmr(DAT_IA_HANDLE ia, DAT_MEM_TYPE type, DAT_REGION_DESCRIPTION region,
                  DAT_VLEN length, DAT_PZ_HANDLE pz, DAT_MEM_PRIV_FLAGS privileges, Memory& memory,
                  Where where) {
  return dat::lmr_create(ia, type, region, length, pz, privileges,
#if SUITE_DAT == 2
                         DAT_VA_TYPE_VA,
#endif
                         &memory.handle, &memory.lmr_context, &memory.rmr_context,
                         &memory.registered_size, &memory.registered_address, where);
}

Result Srq::recv(DAT_UINT64 cookie, Where where) const {
  DAT_LMR_TRIPLET segment = memory.local();
  return dat::srq_post_recv(handle, 1, &segment, cookie_of(cookie), where);
}

DAT_SRQ_PARAM Srq::query(Where where) const {
  DAT_SRQ_PARAM param{};
  dat::srq_query(handle, DAT_SRQ_FIELD_ALL, &param, where);
  return param;
}

Ia::Ia(DAT_COUNT async_qlen, Where where) {
  dat::ia_open(async_qlen, &async.handle, &handle, where);
  dat::ia_query(handle, nullptr, DAT_IA_FIELD_ALL, &attr, DAT_PROVIDER_FIELD_ALL, &provider, where);
  meet_provider({provider.provider_name, strnlen(provider.provider_name, DAT_NAME_MAX_LENGTH)});
  pz = new_pz(where);
}

Ia::~Ia() {
  if (!beyond_dat()) {
    // The IA stays open, and may still write to its memory.
    new (std::nothrow) auto(std::move(buffers_));
  } else if (handle) {
    close();
  }
}

void Ia::close(DAT_CLOSE_FLAGS flags, Where where) {
  dat::ia_close(handle, flags, where);
  handle = nullptr;
}

Evd Ia::new_evd(DAT_EVD_FLAGS streams, DAT_COUNT qlen, DAT_CNO_HANDLE cno, Where where) const {
  Evd evd;
  dat::evd_create(handle, qlen, cno, streams, &evd.handle, where);
  return evd;
}

DAT_CNO_HANDLE Ia::new_cno(DAT_OS_WAIT_PROXY_AGENT agent, Where where) const {
  DAT_CNO_HANDLE cno = nullptr;
  dat::cno_create(handle, agent, &cno, where);
  return cno;
}

DAT_PZ_HANDLE Ia::new_pz(Where where) const {
  DAT_PZ_HANDLE zone = nullptr;
  dat::pz_create(handle, &zone, where);
  return zone;
}

DAT_RMR_HANDLE Ia::new_rmr(Where where) const {
  DAT_RMR_HANDLE rmr = nullptr;
  dat::rmr_create(pz, &rmr, where);
  return rmr;
}

void Ia::needs_rmrs(Where where) const {
  if (beyond_dat()) return;
  DAT_RMR_HANDLE rmr = nullptr;
  needs(dat::rmr_create(pz, &rmr, where).type() == DAT_SUCCESS, "RMRs", where);
  dat::rmr_free(rmr, where);
}

void Ia::needs_notification_flags(Where where) const {
  constexpr auto kBoth = DAT_COMPLETION_UNSIGNALLED_FLAG | DAT_COMPLETION_SOLICITED_WAIT_FLAG;
  needs((provider.completion_flags_supported & kBoth) == kBoth,
        "unsignalled completions or solicited waits", where);
}

void Ia::needs_provided_endpoints(Where where) const {
  needs(provider.ep_creator != DAT_PSP_CREATES_EP_NEVER, "PSPs that make endpoints", where);
}

Srq Ia::new_srq(DAT_COUNT buffers, Where where) {
  Srq srq{.memory = new_memory(4096, DAT_MEM_PRIV_ALL_FLAG, pz, where)};
  DAT_SRQ_ATTR wanted{buffers, 2, DAT_SRQ_LW_DEFAULT};
  dat::srq_create(handle, pz, &wanted, &srq.handle, where);
  return srq;
}

Memory Ia::new_memory(size_t size, DAT_MEM_PRIV_FLAGS privileges, DAT_PZ_HANDLE zone, Where where) {
  static std::atomic<uint64_t> made = 0;
  Memory memory{buffers_.emplace_back(size + sizeof(uint64_t)).data(), size};
  uint64_t word = ++made;
  for (size_t at = 0; at < size; at += sizeof word) {
    word = word * 6364136223846793005 + 1442695040888963407;
    std::memcpy(memory.data + at, &word, sizeof word);
  }
  create_lmr(handle, DAT_MEM_TYPE_VIRTUAL, {memory.data}, size, zone ? zone : pz, privileges,
             memory, where);
  return memory;
}

void Ia::reports(DAT_EVENT_NUMBER number, DAT_HANDLE about, DAT_COUNT reason, Where where) const {
  const auto got = async.next(number, where).event_data.asynch_error_event_data;
  if (got.dat_handle != about) fail("the async event names another object", where);
  const char* const reasons = reasons_for(about, where);
  observe(reasons, name_of(reasons, got.reason));
  if (got.reason != reason && beyond_dat()) {
    fail("the reason is " + name_of(reasons, got.reason) + ", not " + name_of(reasons, reason),
         where);
  }
}

std::string address_text(const DAT_SOCK_ADDR* address) {
  char host[NI_MAXHOST] = "no address";
  if (address)
    getnameinfo(address, sizeof(sockaddr_in6), host, sizeof host, nullptr, 0, NI_NUMERICHOST);
  return host;
}

Address::Address(const std::string& host, DAT_CONN_QUAL port) {
  const addrinfo hints{.ai_flags = AI_NUMERICHOST | AI_NUMERICSERV};
  addrinfo* found = nullptr;
  if (getaddrinfo(host.c_str(), std::to_string(port).c_str(), &hints, &found) != 0) {
    fail(host + " is not an address");
  }
  std::memcpy(&storage, found->ai_addr, found->ai_addrlen);
  freeaddrinfo(found);
}

}  // namespace conformance
