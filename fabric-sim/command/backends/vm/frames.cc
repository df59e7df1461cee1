#include "command/backends/vm/frames.h"

#include <sys/socket.h>
#include <unistd.h>

#include <cerrno>
#include <cstring>
#include <stdexcept>

namespace fabric::backends::vm {
namespace {

struct FrameHeader {
  Tag tag;
  std::uint32_t size;
};
constexpr std::uint32_t kLargestBody = 256 << 20;

[[noreturn]] void throw_garbled() { throw std::runtime_error("the guest's frames is garbled"); }

template <typename Plain>
std::string bytes_of(const Plain& value) {
  return {reinterpret_cast<const char*>(&value), sizeof value};
}

bool read_exactly(int fd, void* place, std::size_t size) {
  for (auto* next = static_cast<char*>(place); size != 0;) {
    const ssize_t got = ::read(fd, next, size);
    if (got < 0 && errno == EINTR) continue;
    if (got <= 0) return false;
    next += got;
    size -= got;
  }
  return true;
}

}  // namespace

bool FrameStream::send(Tag tag, std::string_view body) const {
  const std::string frame =
      bytes_of(FrameHeader{tag, static_cast<std::uint32_t>(body.size())}).append(body);
  for (std::string_view rest = frame; !rest.empty();) {
    ssize_t sent = ::send(fd(), rest.data(), rest.size(), MSG_NOSIGNAL);
    // The guest's end is a serial port.
    if (sent < 0 && errno == ENOTSOCK) sent = ::write(fd(), rest.data(), rest.size());
    if (sent < 0 && errno == EINTR) continue;
    if (sent < 0) return false;
    rest.remove_prefix(sent);
  }
  return true;
}

std::optional<Frame> FrameStream::receive() const {
  FrameHeader header{};
  if (!read_exactly(fd(), &header, sizeof header)) return std::nullopt;
  if (header.tag > Tag::kAnswer || header.size > kLargestBody) throw_garbled();
  Frame frame{header.tag, std::string(header.size, '\0')};
  if (!read_exactly(fd(), frame.body.data(), header.size)) return std::nullopt;
  return frame;
}

std::string pack(const launch::Words& words) {
  std::string body;
  for (const std::string& word : words) {
    body.append(bytes_of(static_cast<std::uint32_t>(word.size()))).append(word);
  }
  return body;
}

launch::Words unpack(std::string_view body) {
  launch::Words words;
  while (!body.empty()) {
    std::uint32_t size = 0;
    if (body.size() < sizeof size) throw_garbled();
    std::memcpy(&size, body.data(), sizeof size);
    body.remove_prefix(sizeof size);
    if (body.size() < size) throw_garbled();
    words.emplace_back(body.substr(0, size));
    body.remove_prefix(size);
  }
  return words;
}

}  // namespace fabric::backends::vm
