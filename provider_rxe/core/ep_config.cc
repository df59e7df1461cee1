// The defaults and the limits of an endpoint's attributes.
#include "core/ep_config.h"

#include <algorithm>

namespace daplrxe::core {
namespace {

bool within(int value, int most) { return value >= 0 && value <= most; }

bool flags_are_valid(const EpAttributes& attributes) {
  using namespace flag;
  // These need no enabling, but other providers demand it, so programs set them.
  const unsigned request = attributes.request_flags & ~(kSuppress | kFence | kSolicited);
  const unsigned receive = attributes.receive_flags;
  const auto is_mode = [](unsigned flags) {
    return flags == 0 || flags == kThreshold || flags == kUnsignalled;
  };
  return is_mode(request) && (is_mode(receive) || receive == kSolicited);
}

bool sizes_are_valid(const EpAttributes& a, const Limits& limits) {
  const std::pair<int, int> bounds[] = {
      {a.receives, limits.transfers},        {a.requests, limits.transfers},
      {a.receive_segments, limits.segments}, {a.request_segments, limits.segments},
      {a.write_segments, limits.segments},   {a.read_segments, limits.read_segments},
      {a.reads_in, limits.reads_in},         {a.reads_out, limits.reads_out}};
  return std::max(a.message_size, a.rdma_size) <= limits.message_size &&
         std::ranges::all_of(bounds, [](auto bound) { return within(bound.first, bound.second); });
}

void check_modes(const EpConfig& config, int position, const EpConfig* replaced) {
  const Notification receive = config.attributes.receive_mode();
  const Notification request = config.attributes.request_mode();
  const bool shared = config.receive_evd != nullptr && config.receive_evd == config.request_evd;
  if (shared && receive != request) throw bad_argument(position);

  const auto check = [&](Evd* EpConfig::*role, Notification mode, Subtype own_evd) {
    const Evd* evd = config.*role;
    const int leaving =
        replaced ? (replaced->receive_evd == evd) + (replaced->request_evd == evd) : 0;
    if (evd == nullptr || evd->admits(mode, leaving)) return;
    // It is the EVD's other streams that are in the way, but a creation has no state to blame.
    if (replaced == nullptr) throw bad_argument(position);
    throw replaced->*role == evd ? bad_state(own_evd) : evd->wrong_mode();
  };
  check(&EpConfig::receive_evd, receive, Subtype::kEpReceiveEvd);
  check(&EpConfig::request_evd, request, Subtype::kEpRequestEvd);
}

}  // namespace

EpAttributes EpAttributes::defaults(const Limits& limits) {
  const int transfers = std::min(16, limits.transfers);
  const int segments = std::min(4, limits.segments);
  return {.receive_flags = flag::kThreshold,
          .request_flags = flag::kThreshold,
          .receives = transfers,
          .requests = transfers,
          .receive_segments = segments,
          .request_segments = segments,
          .reads_in = std::min(4, limits.reads_in),
          .reads_out = std::min(4, limits.reads_out),
          .soft_watermark = -1};
}

Notification EpAttributes::receive_mode() const {
  if (receive_flags == flag::kSolicited) return Notification::kSolicited;
  return receive_flags == flag::kUnsignalled ? Notification::kPerPost : Notification::kThreshold;
}

Notification EpAttributes::request_mode() const {
  return (request_flags & flag::kUnsignalled) != 0 ? Notification::kPerPost
                                                   : Notification::kThreshold;
}

void EpConfig::check_and_complete(const Limits& limits, int position, const EpConfig* replaced) {
  EpAttributes& a = attributes;
  if (srq != nullptr) {
    // The SRQ's sizes hold instead.
    a.receives = std::clamp(a.receives, 0, limits.transfers);
    a.receive_segments = std::clamp(a.receive_segments, 0, limits.segments);
  }
  if (!flags_are_valid(a) || !sizes_are_valid(a, limits)) throw bad_argument(position);
  check_modes(*this, position, replaced);
  if (a.message_size == 0) a.message_size = limits.message_size;
  if (a.rdma_size == 0) a.rdma_size = limits.message_size;
}

}  // namespace daplrxe::core
