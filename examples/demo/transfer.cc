// The program of `fabric-sim demo`: a client sends numbered messages, and a server checks every
// byte. It is ordinary DAT 2.0, and knows nothing of fabric-sim or of faults.
//
//   transfer            the server
//   transfer ADDRESS    the client
#include <arpa/inet.h>

#include <cstdio>
#include <stdexcept>

#include "session.h"

namespace demo {
namespace {

DAT_DTO_COMPLETION_EVENT_DATA next_completion(const Session& session) {
  return session.next_event(session.transfers()).event_data.dto_completion_event_data;
}

void accept_client(const Session& session) {
  DAT_EVD_HANDLE requests = session.make_evd(1, DAT_EVD_CR_FLAG);
  DAT_PSP_HANDLE listener = DAT_HANDLE_NULL;
  check(dat_psp_create(session.ia(), kPort, requests, DAT_PSP_CONSUMER_FLAG, &listener),
        "dat_psp_create");
  DAT_CR_HANDLE request = session.next_event(requests).event_data.cr_arrival_event_data.cr_handle;
  check(dat_cr_accept(request, session.ep(), 0, nullptr), "dat_cr_accept");
  session.await(DAT_CONNECTION_EVENT_ESTABLISHED);
}

void serve() {
  Session session;
  // Before the connection exists, so that no message can find the receive queue empty.
  for (int message = 0; message < kMessages; ++message) session.post_receive(message);
  accept_client(session);

  for (int message = 0; message < kMessages; ++message) {
    const DAT_DTO_COMPLETION_EVENT_DATA done = next_completion(session);
    if (done.status != DAT_DTO_SUCCESS) throw std::runtime_error("the client went away early");
    bool intact = done.transfered_length == kMessageSize;
    for (std::size_t offset = 0; const std::uint8_t byte : session.bytes(message)) {
      intact &= byte == pattern(message, offset++);
    }
    if (!intact) throw std::runtime_error("a message is damaged or out of order");
  }
  std::fprintf(stderr, "server: all %d messages arrived, in order and intact\n", kMessages);
  session.await(DAT_CONNECTION_EVENT_DISCONNECTED);
}

void connect_to(const Session& session, const char* address) {
  sockaddr_in server{.sin_family = AF_INET};
  if (inet_pton(AF_INET, address, &server.sin_addr) != 1) {
    throw std::runtime_error("the argument must be the server's IPv4 address");
  }
  check(dat_ep_connect(session.ep(), reinterpret_cast<sockaddr*>(&server), kPort,
                       DAT_TIMEOUT_INFINITE, 0, nullptr, DAT_QOS_BEST_EFFORT,
                       DAT_CONNECT_DEFAULT_FLAG),
        "dat_ep_connect");
  session.await(DAT_CONNECTION_EVENT_ESTABLISHED);
}

// Keeps a few sends outstanding. After one fails it posts no more, but it still collects the rest:
// every posted send completes, if only as flushed. Returns how many were delivered.
int send_messages(Session& session) {
  constexpr int kWindow = 8;
  int posted = 0;
  int delivered = 0;
  for (int completed = 0;; ++completed) {
    while (delivered == completed && posted < kMessages && posted < completed + kWindow) {
      for (std::size_t offset = 0; std::uint8_t & byte : session.bytes(posted)) {
        byte = pattern(posted, offset++);
      }
      session.post_send(posted++);
    }
    if (completed == posted) return delivered;
    if (next_completion(session).status == DAT_DTO_SUCCESS) ++delivered;
  }
}

void send_to(const char* address) {
  Session session;
  connect_to(session, address);
  const int delivered = send_messages(session);
  std::fprintf(stderr, "client: %d of %d messages were acknowledged\n", delivered, kMessages);
  if (delivered == kMessages) {
    check(dat_ep_disconnect(session.ep(), DAT_CLOSE_GRACEFUL_FLAG), "dat_ep_disconnect");
  }
  session.await(DAT_CONNECTION_EVENT_DISCONNECTED);
}

}  // namespace
}  // namespace demo

int main(int argc, char** argv) {
  const bool client = argc > 1;
  try {
    client ? demo::send_to(argv[1]) : demo::serve();
    return 0;
  } catch (const std::exception& error) {
    std::fprintf(stderr, "%s: %s\n", client ? "client" : "server", error.what());
    return 1;
  }
}
