// A UD queue pair. With no transport to repair it, what the link does to packets shows plainly.
#pragma once

#include "harness/play.h"
#include "harness/verbs_device.h"

namespace scenarios {

class DatagramEnd : public VerbsDevice {
 public:
  // Meets the partner's, with every receive posted.
  explicit DatagramEnd(Partner& partner);
  ~DatagramEnd();

  // Messages 1 to `last`, back to back.
  void send(int last);
  // Which messages the next so many datagrams are.
  std::vector<int> arrivals(int count);

 private:
  void make_ready() const;

  ibv_qp* qp_ = nullptr;
  ibv_ah* route_ = nullptr;
  std::uint32_t remote_qp_ = 0;
};

}  // namespace scenarios
