#include "device/link/capture.h"

#include <fcntl.h>
#include <sys/uio.h>

#include <ctime>

#include "base/error.h"

namespace fabric::link {
namespace {

struct PcapFileHeader {
  std::uint32_t magic = 0xa1b23c4d;  // With nanoseconds
  std::uint16_t major = 2;
  std::uint16_t minor = 4;
  std::array<std::uint32_t, 2> reserved{};
  std::uint32_t snap_length = 65535;
  std::uint32_t link_type = 1;  // Ethernet
};

struct PcapRecordHeader {
  std::uint32_t seconds;
  std::uint32_t nanoseconds;
  std::uint32_t captured;
  std::uint32_t original;
};

}  // namespace

Capture::Capture(const std::string& run_directory) {
  const std::string path = run_directory + "/" + kFileName;
  // Every process writes the same header to the same place before it appends anything.
  file_.reset(
      checked(::open(path.c_str(), O_WRONLY | O_CREAT | O_CLOEXEC, 0600), "opening the capture"));
  const PcapFileHeader header;
  checked(::pwrite(file_.get(), &header, sizeof header, 0), "writing the capture");
  checked(::fcntl(file_.get(), F_SETFL, O_APPEND), "writing the capture");
}

bool Capture::add(const wire::IpPath& path, wire::QpNumber flow, wire::Bytes packet, bool corrupt) {
  if (::lseek(file_.get(), 0, SEEK_END) >= kMaxSize) return false;
  std::vector<std::byte> frame = wire::make_ethernet_frame(path, flow, packet);
  if (corrupt) frame.back() ^= std::byte{1};

  timespec now{};
  ::clock_gettime(CLOCK_REALTIME, &now);
  const auto size = static_cast<std::uint32_t>(frame.size());
  PcapRecordHeader record{static_cast<std::uint32_t>(now.tv_sec),
                          static_cast<std::uint32_t>(now.tv_nsec), size, size};
  const std::array<iovec, 2> parts = {{{&record, sizeof record}, {frame.data(), size}}};
  return ::syscall(SYS_writev, file_.get(), parts.data(), parts.size()) ==
         static_cast<long>(sizeof record + size);
}

}  // namespace fabric::link
