// What connection management needs from the device around it.
#pragma once

#include <memory>

#include "device/wire/cm_message.h"

namespace fabric::cm {

class Connection;

struct Route {
  wire::Gid local;
  wire::Gid remote;

  // Kept for the host, which alone knows what they mean.
  std::uint32_t process = 0;
  std::uint32_t number = 0;
  bool active = false;
};

enum class Admission : std::uint8_t { kListening, kBacklogFull, kNoListener };

class Host {
 public:
  virtual ~Host() = default;

  // False if the message is known to be lost. For a request, the host finds the route's process.
  virtual bool send(Route& route, const wire::CmMessage& message, std::uint32_t attempt) = 0;
  // Tells the sender of a message that it will get no answer.
  virtual void report_loss(const Route& route, const wire::CmMessage& unanswered) = 0;

  virtual Admission admit(const Route& route, const wire::CmMessage& request) = 0;
  // Takes over a connection that admit() let in.
  virtual void adopt(std::unique_ptr<Connection> connection, const wire::CmMessage& request) = 0;
};

}  // namespace fabric::cm
