// Appends packets to the run's pcap file, as a tap on the sender's port would see them.
#pragma once

#include <string>

#include "base/fd.h"
#include "device/wire/roce.h"

namespace fabric::link {

class Capture {
 public:
  static constexpr const char* kFileName = "capture.pcap";
  static constexpr long kMaxSize = 1L << 30;

  // Makes the file if it is not there. Throws std::system_error.
  explicit Capture(const std::string& run_directory);

  // False once the file is at its limit, or cannot be written.
  bool add(const wire::IpPath& path, wire::QpNumber flow, wire::Bytes packet, bool corrupt);

 private:
  Fd file_;
};

}  // namespace fabric::link
