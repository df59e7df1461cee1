// The DAT programs that scripts/benchmark measures. Each prints its figures as NAME VALUE lines.
//
//   dat_load pingpong EPS BYTES ROUNDS [SERVER]   connects EPS endpoints, and uses only the first
//   dat_load mesh                                 one on each node: connects to all the others
//   dat_load threads THREADS SENDS                each sends between two EPs and EVDs of its own
#include <arpa/inet.h>
#include <dat2/udat.h>
#include <sys/mman.h>

#include <chrono>
#include <cstdio>
#include <cstdlib>
#include <fstream>
#include <stdexcept>
#include <string>
#include <thread>
#include <vector>

namespace {

using Clock = std::chrono::steady_clock;

constexpr DAT_CONN_QUAL kPort = 7471;
constexpr int kQueueLength = 1024;

void check(DAT_RETURN result, const char* call) {
  if (result == DAT_SUCCESS) return;
  const char* type = "";
  const char* subtype = "";
  dat_strerror(result, &type, &subtype);
  throw std::runtime_error(std::string(call) + ": " + type + " " + subtype);
}

std::string variable(const std::string& name) {
  const char* value = std::getenv(name.c_str());
  if (value == nullptr) throw std::runtime_error(name + " is not set: run this under fabric-sim");
  return value;
}

// A field of /proc/self/smaps_rollup. Shared memory, which is the queues and rings, is Pss_Shmem.
long kibibytes(const std::string& field) {
  std::ifstream file("/proc/self/smaps_rollup");
  long value = 0;
  for (std::string word; file >> word;) {
    if (word == field + ":" && file >> value) return value;
  }
  throw std::runtime_error("the kernel does not report " + field);
}

double seconds_since(Clock::time_point start) {
  return std::chrono::duration<double>(Clock::now() - start).count();
}

class Adapter {
 public:
  explicit Adapter(std::size_t bytes) : size_(static_cast<DAT_SEG_LENGTH>(bytes)) {
    DAT_EVD_HANDLE async = DAT_HANDLE_NULL;
    std::string name = "fabric";
    check(dat_ia_open(name.data(), 8, &async, &ia_), "dat_ia_open");
    check(dat_pz_create(ia_, &pz_), "dat_pz_create");
    transfers_ = make_evd(DAT_EVD_DTO_FLAG);
    connections_ = make_evd(DAT_EVD_CONNECTION_FLAG);
    requests_ = make_evd(DAT_EVD_CR_FLAG);
    memory_ = mmap(nullptr, bytes, PROT_READ | PROT_WRITE,
                   MAP_PRIVATE | MAP_ANONYMOUS | MAP_POPULATE, -1, 0);
    DAT_LMR_HANDLE lmr = DAT_HANDLE_NULL;
    check(dat_lmr_create(ia_, DAT_MEM_TYPE_VIRTUAL, {memory_}, bytes, pz_, DAT_MEM_PRIV_ALL_FLAG,
                         DAT_VA_TYPE_VA, &lmr, &key_, nullptr, nullptr, nullptr),
          "dat_lmr_create");
  }
  Adapter(const Adapter&) = delete;
  ~Adapter() { dat_ia_close(ia_, DAT_CLOSE_ABRUPT_FLAG); }

  void listen() {
    DAT_PSP_HANDLE psp = DAT_HANDLE_NULL;
    check(dat_psp_create(ia_, kPort, requests_, DAT_PSP_CONSUMER_FLAG, &psp), "dat_psp_create");
  }

  DAT_EP_HANDLE accept() {
    DAT_EP_HANDLE ep = make_ep();
    check(dat_cr_accept(wait(requests_).event_data.cr_arrival_event_data.cr_handle, ep, 0, nullptr),
          "dat_cr_accept");
    if (!established()) throw std::runtime_error("an accepted connection failed");
    return ep;
  }

  // Tries until the other end listens.
  DAT_EP_HANDLE connect(const std::string& host) {
    for (;; std::this_thread::sleep_for(std::chrono::milliseconds(10))) {
      DAT_EP_HANDLE ep = start_connecting(host);
      if (established()) return ep;
      dat_ep_free(ep);
      for (DAT_EVENT flushed; dat_evd_dequeue(transfers_, &flushed) == DAT_SUCCESS;) continue;
    }
  }

  void post_send(DAT_EP_HANDLE ep) { post(dat_ep_post_send, ep); }
  void post_receive(DAT_EP_HANDLE ep) { post(dat_ep_post_recv, ep); }

  // Polls, as the verbs programs that it is compared with do, unless it may block.
  void complete(int count, bool block = false) { complete_on(transfers_, count, block); }
  static void complete_on(DAT_EVD_HANDLE evd, int count, bool block = false) {
    for (DAT_EVENT event; count > 0; --count) {
      if (block) event = wait(evd);
      while (!block && dat_evd_dequeue(evd, &event) != DAT_SUCCESS) continue;
      if (event.event_data.dto_completion_event_data.status != DAT_DTO_SUCCESS) {
        throw std::runtime_error("a transfer failed");
      }
    }
  }

  void await_disconnection() { wait(connections_); }

  // Two EPs of this IA, connected to each other, whose completions have an EVD to themselves.
  struct Pair {
    DAT_EP_HANDLE sender, receiver;
    DAT_EVD_HANDLE transfers;
  };
  Pair connect_to_self() {
    transfers_ = make_evd(DAT_EVD_DTO_FLAG);
    DAT_EP_HANDLE sender = start_connecting(variable("FABRIC_ADDR"));
    DAT_EP_HANDLE receiver = accept();
    if (!established()) throw std::runtime_error("a connection to this node failed");
    return {sender, receiver, transfers_};
  }

 private:
  DAT_EP_HANDLE start_connecting(const std::string& host) {
    sockaddr_in address{AF_INET, 0, {inet_addr(host.c_str())}};
    DAT_EP_HANDLE ep = make_ep();
    check(dat_ep_connect(ep, reinterpret_cast<sockaddr*>(&address), kPort, DAT_TIMEOUT_INFINITE, 0,
                         nullptr, DAT_QOS_BEST_EFFORT, DAT_CONNECT_DEFAULT_FLAG),
          "dat_ep_connect");
    return ep;
  }

  DAT_EVD_HANDLE make_evd(DAT_EVD_FLAGS flags) {
    DAT_EVD_HANDLE evd = DAT_HANDLE_NULL;
    check(dat_evd_create(ia_, kQueueLength, DAT_HANDLE_NULL, flags, &evd), "dat_evd_create");
    return evd;
  }

  DAT_EP_HANDLE make_ep() {
    DAT_EP_HANDLE ep = DAT_HANDLE_NULL;
    check(dat_ep_create(ia_, pz_, transfers_, transfers_, connections_, nullptr, &ep),
          "dat_ep_create");
    for (int i = 0; i < 2; ++i) post_receive(ep);
    return ep;
  }

  void post(decltype(&dat_ep_post_send) call, DAT_EP_HANDLE ep) {
    DAT_LMR_TRIPLET all{reinterpret_cast<DAT_VADDR>(memory_), size_, key_};
    check(call(ep, 1, &all, {}, DAT_COMPLETION_DEFAULT_FLAG), "posting");
  }

  static DAT_EVENT wait(DAT_EVD_HANDLE evd) {
    DAT_EVENT event;
    DAT_COUNT more = 0;
    check(dat_evd_wait(evd, DAT_TIMEOUT_INFINITE, 1, &event, &more), "dat_evd_wait");
    return event;
  }

  bool established() { return wait(connections_).event_number == DAT_CONNECTION_EVENT_ESTABLISHED; }

  DAT_SEG_LENGTH size_;
  void* memory_ = nullptr;
  DAT_LMR_CONTEXT key_ = 0;
  DAT_IA_HANDLE ia_ = DAT_HANDLE_NULL;
  DAT_PZ_HANDLE pz_ = DAT_HANDLE_NULL;
  DAT_EVD_HANDLE transfers_ = DAT_HANDLE_NULL;
  DAT_EVD_HANDLE connections_ = DAT_HANDLE_NULL;
  DAT_EVD_HANDLE requests_ = DAT_HANDLE_NULL;
};

void ping_pong(int endpoints, std::size_t bytes, int rounds, const std::string& server) {
  Adapter adapter(bytes);
  const bool serves = server.empty();
  if (serves) adapter.listen();
  const auto join = [&] { return serves ? adapter.accept() : adapter.connect(server); };
  DAT_EP_HANDLE ep = join();

  const long memory = kibibytes("Pss_Anon");
  Clock::time_point start = Clock::now();
  for (int i = 1; i < endpoints; ++i) join();
  std::printf("connect_seconds %g\n", seconds_since(start));
  std::printf("kib_per_ep %g\n", static_cast<double>(kibibytes("Pss_Anon") - memory) / endpoints);

  // The first rounds are not timed: connecting leaves both ends on one core for tens of
  // milliseconds.
  const int untimed = rounds / 4;
  for (int round = 0; round < rounds; ++round) {
    if (round == untimed) start = Clock::now();
    // The server's first completion is a receive; from then on both ends see a send and a receive.
    if (serves) adapter.complete(round == 0 ? 1 : 2);
    adapter.post_send(ep);
    adapter.post_receive(ep);
    if (!serves) adapter.complete(2);
  }
  std::printf("one_way_us %g\n", seconds_since(start) * 1e6 / (2.0 * (rounds - untimed)));
  if (serves) adapter.await_disconnection();
}

void send_in_threads(int threads, int sends) {
  constexpr std::size_t kMessage = 8;
  Adapter adapter(kMessage);
  adapter.listen();
  std::vector<Adapter::Pair> pairs(threads);
  for (Adapter::Pair& pair : pairs) pair = adapter.connect_to_self();
  const auto send_all = [&](const Adapter::Pair& pair) {
    for (int left = sends; left > 0; --left) {
      adapter.post_receive(pair.receiver);
      adapter.post_send(pair.sender);
      Adapter::complete_on(pair.transfers, 2);
    }
  };
  const Clock::time_point start = Clock::now();
  std::vector<std::jthread> senders;
  senders.reserve(threads);
  for (const Adapter::Pair& pair : pairs) senders.emplace_back(send_all, pair);
  senders.clear();
  std::printf("sends_per_second %g\n", threads * (sends / seconds_since(start)));
}

void mesh() {
  const int node = std::stoi(variable("FABRIC_NODE"));
  const int nodes = std::stoi(variable("FABRIC_NODES"));
  // Enough to widen whatever rings can be, and then to touch every page of them.
  constexpr std::size_t kMessage = 256 << 10;
  constexpr int kExchanges = 9;
  Adapter adapter(kMessage);
  adapter.listen();
  std::vector<DAT_EP_HANDLE> eps;
  for (int other = 1; other < nodes; ++other) {
    eps.push_back(other < node ? adapter.connect(variable("FABRIC_ADDR_" + std::to_string(other)))
                               : adapter.accept());
  }
  const auto exchange = [&] {
    for (DAT_EP_HANDLE ep : eps) adapter.post_send(ep);
    for (DAT_EP_HANDLE ep : eps) adapter.post_receive(ep);
    adapter.complete(2 * (nodes - 1), true);
  };
  for (int i = 0; i < kExchanges; ++i) exchange();
  std::printf("pss_kib %ld\n", kibibytes("Pss"));
  exchange();  // Nobody leaves before everybody has measured.
}

}  // namespace

int main(int argc, char** argv) try {
  const std::vector<std::string> words(argv + 1, argv + argc);
  if (words.size() == 1 && words[0] == "mesh") {
    mesh();
  } else if (words.size() == 3 && words[0] == "threads") {
    send_in_threads(std::stoi(words[1]), std::stoi(words[2]));
  } else if ((words.size() == 4 || words.size() == 5) && words[0] == "pingpong") {
    ping_pong(std::stoi(words[1]), std::stoul(words[2]), std::stoi(words[3]),
              words.size() == 5 ? words[4] : "");
  } else {
    throw std::runtime_error(
        "usage: dat_load pingpong EPS BYTES ROUNDS [SERVER] | threads THREADS SENDS | mesh");
  }
  return 0;
} catch (const std::exception& error) {
  std::fprintf(stderr, "dat_load: %s\n", error.what());
  return 1;
}
