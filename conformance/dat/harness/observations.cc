// Writes each observation at once, so that a later crash of the test loses none.
#include "harness/observations.h"

#include <unistd.h>

#include <atomic>
#include <cstdio>
#include <set>

#include "harness/names.h"

namespace conformance {
namespace {

int observations_fd = -1;
std::atomic<Origin> present_origin = Origin::kNatural;

// Most calls repeat an earlier outcome. Those must cost neither a lock, which would hide the
// provider's races from ThreadSanitizer, nor a search for names.
bool first_in_this_thread(const void* source, DAT_UINT64 value) {
  thread_local std::set<std::pair<const void*, DAT_UINT64>> known;
  return known.emplace(source, value).second;
}

}  // namespace

void send_observations_to(int fd) { observations_fd = fd; }

void mark_provoked(Origin origin) { present_origin = std::max(present_origin.load(), origin); }

void observe(const char* group, const std::string& value) {
  if (observations_fd < 0) return;
  constexpr const char* kOrigins[] = {"natural", "link", "forged"};
  const std::string line = std::string("seen\t") + group + '\t' + value + '\t' +
                           kOrigins[static_cast<int>(present_origin.load())] + '\n';
  // The file appends. An exact run would stop at each write().
  if (pwrite(observations_fd, line.data(), line.size(), 0) < 0) std::perror("an observation");
}

void observe_return(const char* call, DAT_RETURN status) {
  if (observations_fd < 0 || !first_in_this_thread(call, status)) return;
  const std::string type = name_of("DAT_RETURN_TYPE", DAT_GET_TYPE(status));
  observe(call, type);
  observe("DAT_RETURN_TYPE", type);
  observe("DAT_RETURN_SUBTYPE", name_of("DAT_RETURN_SUBTYPE", DAT_GET_SUBTYPE(status)));
}

void observe_event(const DAT_EVENT& event) {
  const auto note = [](const char* enumeration, uint32_t value) {
    if (first_in_this_thread(enumeration, value)) observe(enumeration, name_of(enumeration, value));
  };
  note("DAT_EVENT_NUMBER", event.event_number);
  if (event.event_number == DAT_DTO_COMPLETION_EVENT) {
    note("DAT_DTO_COMPLETION_STATUS", event.event_data.dto_completion_event_data.status);
  } else if (event.event_number == DAT_RMR_BIND_COMPLETION_EVENT) {
    note("DAT_DTO_COMPLETION_STATUS", event.event_data.rmr_completion_event_data.status);
  }
}

}  // namespace conformance
