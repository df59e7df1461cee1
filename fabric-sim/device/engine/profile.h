// The habits that sim takes on where adapters differ. shared/board/adapter.h has its kind and
// limits.
#pragma once

#include "device/transport/host.h"
#include "shared/board/settings.h"

namespace fabric::engine {

struct Profile {
  transport::Quirks transport;
  bool exact_queue_sizes = false;  // Otherwise they are rounded up, which hides over-posting.
  bool reuses_qp_numbers = false;
  bool data_overtakes_rtu = false;
  bool gives_listeners_a_head_start = true;
};

constexpr Profile profile_for(board::Profile choice) {
  switch (choice) {
    case board::Profile::kRxe:
      return {.transport = {.seven_retries_are_endless = true,
                            .soft_roce_responder = true,
                            .reports_request_errors = false,
                            .flushes_late_receives = false,
                            .reports_last_wqe = false,
                            .unsignalled_sends_keep_slots = false}};
    case board::Profile::kStrict:
      return {.transport = {.junk_in_undefined_fields = true, .flushes_receives_first = true},
              .exact_queue_sizes = true,
              .reuses_qp_numbers = true,
              .data_overtakes_rtu = true,
              .gives_listeners_a_head_start = false};
    case board::Profile::kHardware: break;
  }
  return {};
}

inline Profile profile_for(const board::Settings& settings) {
  const board::Adapter& adapter = settings.adapter;
  Profile profile = profile_for(settings.profile);
  transport::Quirks& quirks = profile.transport;
  quirks.terminates = adapter.kind().over_tcp;
  if (adapter.kind().read_sink_needs_remote_write)
    quirks.read_sink_access |= IBV_ACCESS_REMOTE_WRITE;
  quirks.max_message_size = adapter.max_msg_sz;
  quirks.max_rd_atomic = adapter.max_qp_init_rd_atom;
  quirks.max_dest_rd_atomic = adapter.max_qp_rd_atom;
  quirks.max_mtu = adapter.max_mtu;
  quirks.pkeys = adapter.pkey_tbl_len;
  return profile;
}

}  // namespace fabric::engine
