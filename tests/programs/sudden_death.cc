// usage: sudden_death server|client KILLS SEED
//
// A DAT client on node 1 sends to a server on node 2, again and again, and each time the one that
// is named dies by SIGKILL. The deaths go round the phases of its life. A timer strikes at a random
// time within the phase, and so at any instruction of the provider and the device. The other end
// must then get every completion and hear of the end of the connection, and must neither hang nor
// crash.
#include <arpa/inet.h>
#include <fcntl.h>
#include <poll.h>
#include <sys/wait.h>

#include <algorithm>
#include <array>
#include <csignal>
#include <cstdio>
#include <cstdlib>
#include <random>
#include <stdexcept>
#include <string>

#include "base/clock.h"
#include "base/error.h"
#include "base/fd.h"
#include "demo/session.h"

namespace {

using demo::check;
using demo::kMessages;
using demo::Session;
using fabric::checked;
using fabric::Duration;
using fabric::Fd;

enum Phase { kOpening, kMeeting, kConnecting, kTransferring, kDisconnecting, kClosing, kPhases };
constexpr std::array<const char*, kPhases> kPhaseNames = {
    "opening", "meeting", "connecting", "transferring", "disconnecting", "closing"};

// The exit status of an end that lives. Any other is a failure.
enum Fate { kFinished = 0, kCutShort = 10, kNeverConnected };

struct Moment {
  int phase = -1;  // Never
  Duration delay{};
};

void require(bool truth, const std::string& otherwise) {
  if (!truth) throw std::runtime_error(otherwise);
}

// Tells the driver how long each phase took, and dies on time.
class Life {
 public:
  explicit Life(Moment death) : death_(death) { begin_phase(); }

  void next_phase() {
    const Duration taken = fabric::Clock::now() - began_;
    checked(::write(STDOUT_FILENO, &taken, sizeof taken), "reporting");
    if (phase_++ == death_.phase) std::raise(SIGKILL);  // It was quicker than usual.
    begin_phase();
  }

 private:
  void begin_phase() {
    began_ = fabric::Clock::now();
    if (phase_ != death_.phase) return;
    sigevent event{.sigev_signo = SIGKILL, .sigev_notify = SIGEV_SIGNAL};
    timer_t timer{};
    checked(::timer_create(CLOCK_MONOTONIC, &event, &timer), "making a timer");
    const itimerspec once{.it_value = fabric::to_timespec(death_.delay + Duration(1))};
    checked(::timer_settime(timer, 0, &once, nullptr), "setting a timer");
  }

  const Moment death_;
  int phase_ = kOpening;
  fabric::Instant began_;
};

bool is_established(const Session& session) {
  return session.next_event(session.connection()).event_number == DAT_CONNECTION_EVENT_ESTABLISHED;
}

// Each request completes once and in order, and none succeeds after a failure.
int count_successes(const Session& session) {
  int successes = 0;
  for (int message = 0; message < kMessages; ++message) {
    const auto done = session.next_event(session.transfers()).event_data.dto_completion_event_data;
    require(done.user_cookie.as_64 == static_cast<DAT_UINT64>(message), "completed out of order");
    if (done.status == DAT_DTO_SUCCESS)
      require(successes++ == message, "succeeded after a failure");
  }
  return successes;
}

Fate hear_the_end(const Session& session, int successes) {
  const DAT_EVENT_NUMBER end = session.next_event(session.connection()).event_number;
  require(end == DAT_CONNECTION_EVENT_DISCONNECTED || end == DAT_CONNECTION_EVENT_BROKEN,
          "the connection ended with event " + std::to_string(end));
  DAT_EVENT extra{};
  require(dat_evd_dequeue(session.transfers(), &extra) != DAT_SUCCESS, "a completion too many");
  return successes == kMessages ? kFinished : kCutShort;
}

// Null if the driver closes our input first: the client died before it had asked.
DAT_CR_HANDLE await_request(DAT_EVD_HANDLE requests) {
  constexpr DAT_TIMEOUT kMicroseconds = 5000;
  for (pollfd input{STDIN_FILENO, POLLIN};;) {
    const bool client_gone = ::poll(&input, 1, 0) == 1;
    DAT_EVENT event{};
    DAT_COUNT more = 0;
    if (dat_evd_wait(requests, kMicroseconds, 1, &event, &more) == DAT_SUCCESS) {
      return event.event_data.cr_arrival_event_data.cr_handle;
    }
    if (client_gone) return nullptr;
  }
}

Fate serve(Session& session, Life& life) {
  for (int message = 0; message < kMessages; ++message) session.post_receive(message);
  DAT_EVD_HANDLE requests = session.make_evd(1, DAT_EVD_CR_FLAG);
  DAT_PSP_HANDLE listener = DAT_HANDLE_NULL;
  check(dat_psp_create(session.ia(), demo::kPort, requests, DAT_PSP_CONSUMER_FLAG, &listener),
        "dat_psp_create");
  life.next_phase();
  DAT_CR_HANDLE request = await_request(requests);
  if (request == nullptr) return kNeverConnected;
  life.next_phase();
  check(dat_cr_accept(request, session.ep(), 0, nullptr), "dat_cr_accept");
  if (!is_established(session)) return kNeverConnected;
  life.next_phase();
  const int successes = count_successes(session);
  for (int message = 0; message < successes; ++message) {
    const std::span<std::uint8_t> bytes = session.bytes(message);
    require(bytes.front() == message + 1 && bytes.back() == message + 1, "a message is not whole");
  }
  life.next_phase();
  return hear_the_end(session, successes);
}

Fate send_all(Session& session, Life& life) {
  for (int message = 0; message < kMessages; ++message) {
    session.bytes(message).front() = session.bytes(message).back() =
        static_cast<std::uint8_t>(message + 1);
  }
  life.next_phase();
  sockaddr_in server{.sin_family = AF_INET,
                     .sin_addr = {::inet_addr(std::getenv("FABRIC_ADDR_2"))}};
  check(dat_ep_connect(session.ep(), reinterpret_cast<sockaddr*>(&server), demo::kPort,
                       DAT_TIMEOUT_INFINITE, 0, nullptr, DAT_QOS_BEST_EFFORT,
                       DAT_CONNECT_DEFAULT_FLAG),
        "dat_ep_connect");
  life.next_phase();
  if (!is_established(session)) return kNeverConnected;
  life.next_phase();
  for (int message = 0; message < kMessages; ++message) session.post_send(message);
  const int successes = count_successes(session);
  life.next_phase();
  check(dat_ep_disconnect(session.ep(), DAT_CLOSE_GRACEFUL_FLAG), "dat_ep_disconnect");
  return hear_the_end(session, successes);
}

Fate live(bool as_server, Moment death) {
  constexpr unsigned kHangSeconds = 60;
  ::alarm(kHangSeconds);
  Life life(death);
  Fate fate = kFinished;
  {
    Session session;
    fate = as_server ? serve(session, life) : send_all(session, life);
    if (fate == kNeverConnected) return fate;
    life.next_phase();
  }
  life.next_phase();
  return fate;
}

// One end, as the driver sees it.
class End {
 public:
  End(const char* program, const char* node, Moment death) {
    std::array<int, 2> input{};
    std::array<int, 2> output{};
    checked(::pipe2(input.data(), O_CLOEXEC) | ::pipe2(output.data(), O_CLOEXEC), "making pipes");
    const Fd its_input(input[0]);
    const Fd its_output(output[1]);
    input_.reset(input[1]);
    output_.reset(output[0]);
    const std::string phase = std::to_string(death.phase);
    const std::string delay = std::to_string(death.delay.count());
    pid_ = checked(::fork(), "starting an end");
    if (pid_ != 0) return;
    ::dup2(its_input.get(), STDIN_FILENO);
    ::dup2(its_output.get(), STDOUT_FILENO);
    ::execlp("fabric-sim", "fabric-sim", "on", node, "--", program, "end", phase.c_str(),
             delay.c_str(), nullptr);
    ::_exit(127);
  }

  // False if it has ended instead.
  bool await_end_of_phase() {
    Duration taken{};
    if (::read(output_.get(), &taken, sizeof taken) != sizeof taken) return false;
    phases.push_back(taken);
    return true;
  }

  // As a shell would give it.
  int await_status() {
    input_.reset();
    while (await_end_of_phase()) {
    }
    int status = 0;
    checked(::waitpid(pid_, &status, 0), "waiting for an end");
    return WIFSIGNALED(status) ? 128 + WTERMSIG(status) : WEXITSTATUS(status);
  }

  std::vector<Duration> phases;

 private:
  Fd input_;
  Fd output_;
  pid_t pid_ = -1;
};

struct Round {
  int victim;
  int survivor;
  std::vector<Duration> phases;  // Those that the victim lived through
};

Round play(const char* program, bool server_dies, Moment death) {
  End server(program, "2", server_dies ? death : Moment{});
  server.await_end_of_phase();
  End client(program, "1", server_dies ? Moment{} : death);
  const int clients = client.await_status();
  const int servers = server.await_status();
  return server_dies ? Round{servers, clients, server.phases}
                     : Round{clients, servers, client.phases};
}

void drive(const char* program, bool server_dies, int kills, unsigned seed) {
  const Round clean = play(program, server_dies, {});
  require(clean.victim == kFinished && clean.survivor == kFinished, "it fails with no death");
  std::vector<Duration> usual = clean.phases;

  std::mt19937_64 random(seed);
  std::array<std::array<int, 3>, kPhases> tally{};
  int struck_within = 0;
  for (int kill = 0; kill < kills; ++kill) {
    const int phase = kill % kPhases;
    const Moment death{phase, Duration(random() % (usual.at(phase).count() + 1))};
    const Round round = play(program, server_dies, death);
    const std::array fates = {kFinished, kCutShort, kNeverConnected};
    const auto* fate = std::ranges::find(fates, round.survivor);
    require(round.victim == 128 + SIGKILL && fate != fates.end(),
            "with a death " + std::to_string(death.delay.count()) + " ns into " +
                kPhaseNames[phase] + ", the victim ended with " + std::to_string(round.victim) +
                " and its peer with " + std::to_string(round.survivor));
    ++tally[phase][fate - fates.begin()];
    require(phase != kOpening || *fate == kNeverConnected, "connected to the dead");
    require(phase < kClosing || *fate == kFinished, "lost messages that had been delivered");
    if (std::ssize(round.phases) == phase) ++struck_within;
    std::ranges::copy(round.phases, usual.begin());
  }
  for (int phase = 0; phase < kPhases; ++phase) {
    std::printf("died %s: its peer had finished %d, was cut short %d, never connected %d\n",
                kPhaseNames[phase], tally[phase][0], tally[phase][1], tally[phase][2]);
  }
  std::printf("%d deaths came within their phase, and %d at its end\n", struck_within,
              kills - struck_within);
}

}  // namespace

int main(int argc, char** argv) try {
  require(argc == 4, "usage: sudden_death server|client KILLS SEED");
  const std::string role = argv[1];
  if (role == "end") {
    return live(std::getenv("FABRIC_NODE") == std::string("2"),
                {std::stoi(argv[2]), Duration(std::stoll(argv[3]))});
  }
  drive(argv[0], role == "server", std::stoi(argv[2]), static_cast<unsigned>(std::stoul(argv[3])));
  return 0;
} catch (const std::exception& error) {
  std::fprintf(stderr, "sudden_death: %s\n", error.what());
  return 1;
}
