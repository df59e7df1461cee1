// Everything about an endpoint that the consumer chooses.
#pragma once

#include "core/evd.h"
#include "core/ia.h"
#include "core/memory.h"

namespace daplrxe::core {

// DAT's completion flags.
namespace flag {
constexpr unsigned kSuppress = 0x1;
constexpr unsigned kSolicited = 0x2;
constexpr unsigned kUnsignalled = 0x4;
constexpr unsigned kFence = 0x8;
constexpr unsigned kThreshold = 0x10;
}  // namespace flag

struct EpAttributes {
  static EpAttributes defaults(const Limits& limits);

  uint64_t message_size;  // For these two, 0 asks for the most.
  uint64_t rdma_size;
  unsigned receive_flags;
  unsigned request_flags;
  int receives;
  int requests;
  int receive_segments;
  int request_segments;
  int read_segments;  // For these two, 0 means request_segments.
  int write_segments;
  int reads_in;
  int reads_out;
  int soft_watermark;  // None unless positive: most programs leave it 0.

  Notification receive_mode() const;
  Notification request_mode() const;
};

struct EpConfig {
  Pz* pz;
  Evd* receive_evd;
  Evd* request_evd;
  Evd* connect_evd;
  Srq* srq;
  EpAttributes attributes;

  // Without these, DAT calls the EP unconfigured.
  bool can_connect() const { return pz != nullptr && connect_evd != nullptr; }

  // Fills in what was left unset. Bad attributes are blamed on the argument at `position`.
  // `replaced` is the EP's present configuration, if it has one.
  void check_and_complete(const Limits& limits, int position, const EpConfig* replaced);
};

}  // namespace daplrxe::core
