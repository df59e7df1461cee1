// The adapter that sim pretends to be: its limits, and its habits where adapters differ.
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

  // Like a current Mellanox adapter's.
  std::uint32_t max_qp_wr = 32'767;
  std::uint32_t max_sge = 30;
  std::uint32_t max_inline = 828;
  std::uint32_t max_cqe = 4'194'303;

  static constexpr std::uint32_t kMaxObjects = 1U << 20;  // Of each other kind
  static constexpr std::uint32_t kMaxMulticastGroups = 8192;
  static constexpr std::uint32_t kMaxQpsPerGroup = 240;
};

constexpr Profile profile_for(board::Profile choice) {
  switch (choice) {
    case board::Profile::kRxe:
      return {.transport = {.seven_retries_are_endless = true,
                            .soft_roce_responder = true,
                            .reports_request_errors = false,
                            .flushes_late_receives = false,
                            .reports_last_wqe = false,
                            .unsignalled_sends_keep_slots = false},
              .max_qp_wr = 1'048'576,
              .max_sge = 32,
              .max_inline = 512,
              .max_cqe = 32'767};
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

}  // namespace fabric::engine
