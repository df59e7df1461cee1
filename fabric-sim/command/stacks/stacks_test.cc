// From a thread to the lines of its source, in this process and in another.
#include <gtest/gtest.h>
#include <sys/wait.h>
#include <unistd.h>

#include <csignal>
#include <thread>

#include "command/launch/task_status.h"
#include "command/launch/words.h"
#include "command/stacks/live.h"
#include "command/stacks/resolver.h"
#include "command/stacks/thread_stack.h"
#include "shared/trace/stack.h"

namespace fabric::stacks {
namespace {

constexpr int kCaptureLine = __LINE__ + 1;
[[gnu::always_inline]] inline void inlined(trace::Stack& stack) { stack.capture(); }

constexpr int kInlinedLine = __LINE__ + 3;
std::string own_stack() {
  trace::Stack stack;
  inlined(stack);
  return std::string(trace::StackText(stack.addresses()).text());
}

constexpr int kPauseLine = __LINE__ + 2;
[[noreturn]] void block_for_ever() {
  for (;;) ::pause();
}

std::string words_of(const Frames& frames) { return launch::join(numbered_lines(frames), " "); }

TEST(Resolver, GivesFunctionsAndLinesWithInlinedCalls) {
  Frames frames = Resolver().resolve(own_stack());
  // It has a frame of its own unless it is optimised.
  std::erase_if(frames, [](const Frame& frame) { return frame.function.ends_with("capture"); });
  ASSERT_GE(frames.size(), 3U);
  EXPECT_TRUE(frames[0].function.ends_with("inlined")) << frames[0].function;
  EXPECT_EQ(place_of(frames[0]), "stacks_test.cc:" + std::to_string(kCaptureLine));
  EXPECT_EQ(in_words(frames[1]),
            "fabric::stacks::own_stack at stacks_test.cc:" + std::to_string(kInlinedLine));
  EXPECT_EQ(essential_frames(frames).back().function, "main");
}

TEST(Resolver, NamesNothingFromAFileThatIsNotTheOneThatRan) {
  std::string text = own_stack();
  ASSERT_NE(text.find('@'), text.npos);
  char& digit = text[text.find('@') + 1];
  digit = digit == '0' ? '1' : '0';
  const Frame frame = Resolver().resolve(text).at(0);
  EXPECT_TRUE(in_words(frame).starts_with("stacks_test+0x")) << in_words(frame);
}

TEST(StackText, KeepsAnyPathAndOnlyWholeFrames) {
  const std::string path = "/no/a b%20@+0x1\"\xff\n";
  trace::StackText text;
  for (std::uint64_t offset = 0x1000; offset < 0x2000; ++offset) text.add(path, {}, offset);
  const Frames frames = Resolver().resolve(text.text());
  ASSERT_GT(frames.size(), trace::Stack::kDepth);
  EXPECT_EQ(frames.back(), (Frame{.module = path, .offset = 0x1000 + frames.size() - 1}));
}

TEST(Frames, ThatMatterAreTheCallAndTheUsersCode) {
  const std::string libc = "/usr/lib/libc.so.6";
  const std::string hooks = "/opt/lib/libfabric-sim-inject.so";
  const Frames frames{{"read", "", 0, libc},
                      {"ibv_get_cq_event", "", 0, "/opt/lib/libibverbs.so.1"},
                      {"fabric::interposer::intercept", "calls.h", 9, hooks},
                      {"ibv_get_cq_event", "queues.cc", 9, hooks},
                      {"rdma_get_send_comp", "/usr/include/rdma/rdma_verbs.h", 9, "/a/client"},
                      {"upload", "/a/client.c", 22, "/a/client"},
                      {"", "", 0, "/a/client", 0x40},
                      {"", "", 0, libc},
                      {"__libc_start_main", "", 0, libc},
                      {"", "", 0, "/a/client", 0x10}};
  EXPECT_EQ(users_frame(frames), &frames[5]);
  EXPECT_EQ(words_of(essential_frames(frames)),
            "#0 rdma_get_send_comp #1 upload at client.c:22 #2 client+0x40");
}

TEST(ThreadStacks, InShortAreFoldedAndLeaveOutALibrarysThreads) {
  std::vector<ThreadStack> threads{{1, 9, 10, "rank", "waiting", "poll", "descriptors"}};
  for (const int node : {1, 2, 3, 5}) {
    threads.push_back({node, 9, 9, "rank", "running", "", "", {{"main", "a.c", 3, "/a"}}});
  }
  EXPECT_EQ(launch::join(stack_lines(threads, Length::kShort), "|"),
            "rank on nodes 1..3, 5 (4 processes) is running|    #0 main at a.c:3|"
            "1 more thread; with --out, `report --verbose` shows all");
  EXPECT_EQ(stack_lines(threads, Length::kFull).back(),
            "rank on node 1 (process 9) waits in poll on descriptors");
}

TEST(Live, StackOfAChildIsReadAndTheChildIsLeftStopped) {
  const pid_t child = ::fork();
  if (child == 0) block_for_ever();
  while (launch::task_status("/proc/" + std::to_string(child)).value().state != 'S') {
    std::this_thread::yield();
  }
  const std::vector<LiveThread> threads = stacks_of({&child, 1});
  int status = 0;
  ::waitpid(child, &status, threads.at(0).refusal.empty() ? WUNTRACED : WNOHANG);
  EXPECT_TRUE(WIFSTOPPED(status));
  ::kill(child, SIGKILL);
  ::waitpid(child, nullptr, 0);

  EXPECT_EQ(threads[0].refusal, "");
  const std::string words = words_of(essential_frames(Resolver().resolve(threads[0].stack)));
  EXPECT_TRUE(words.starts_with("#0 pause #1 fabric::stacks::block_for_ever at stacks_test.cc:" +
                                std::to_string(kPauseLine)))
      << words;
}

}  // namespace
}  // namespace fabric::stacks
