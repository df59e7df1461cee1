// A region keeps the pages that it had when it was registered, whatever the program does to them.
#include <dlfcn.h>
#include <malloc.h>
#include <sys/mman.h>
#include <sys/shm.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <algorithm>
#include <atomic>
#include <cstring>
#include <fstream>
#include <thread>

#include "suite.h"

namespace verbs_suite {
namespace {

// Whole pages, of any size.
constexpr std::uint32_t kQuarter = 64 << 10;
constexpr std::uint32_t kPinnedSize = 4 * kQuarter;
constexpr int kReadWrite = PROT_READ | PROT_WRITE;
using Contents = std::vector<std::uint8_t>;

std::uint8_t* mapped(void* result) {
  must(result == MAP_FAILED ? -1 : 0, "mapping memory");
  return static_cast<std::uint8_t*>(result);
}

std::uint8_t* new_pages(void* at = nullptr, int sharing = MAP_PRIVATE,
                        std::size_t size = kPinnedSize) {
  const int flags = sharing | MAP_ANONYMOUS | (at != nullptr ? MAP_FIXED : 0);
  return mapped(mmap(at, size, kReadWrite, flags, -1, 0));
}

std::uint8_t* new_segment(void* at = nullptr) {
  const int id = shmget(IPC_PRIVATE, kPinnedSize, 0600);
  void* segment = shmat(id, at, at != nullptr ? SHM_REMAP : 0);
  shmctl(id, IPC_RMID, nullptr);
  return mapped(segment);
}

// malloc maps it apart: no free space in the heap holds it, and no threshold can grow so high.
std::uint8_t* large_block() {
  return static_cast<std::uint8_t*>(std::malloc(mallinfo2().fordblks + (33 << 20)));
}

class Pinned : public Verbs {
 protected:
  Pinned() { std::tie(a, b) = pair(); }

  Region pin(std::uint8_t* data, std::uint32_t size = kPinnedSize) {
    return {own(ibv_reg_mr(pd, data, size, kFullAccess), ibv_dereg_mr), {data, size}};
  }
  // With contents that no other region has.
  Region fill_and_pin(std::uint8_t* data, std::uint32_t size = kPinnedSize) {
    ++fills;
    for (std::uint32_t i = 0; i < size; ++i) data[i] = static_cast<std::uint8_t>(i % 251 + fills);
    return pin(data, size);
  }

  // What the device finds there, as a source of its own and for a peer's read.
  Contents sent_from(const Region& from) {
    const auto size = static_cast<std::uint32_t>(from.bytes.size());
    must(a.run(Work(IBV_WR_RDMA_WRITE, {from.segment(size)}).at(plain)), "writing from it");
    return plain.copy(size);
  }
  Contents read_from(const Region& from) {
    const auto size = static_cast<std::uint32_t>(from.bytes.size());
    must(a.run(Work(IBV_WR_RDMA_READ, {plain.segment(size)}).at(from)), "reading it");
    return plain.copy(size);
  }
  void write_to(const Region& to, std::uint8_t value) {
    const auto size = static_cast<std::uint32_t>(to.bytes.size());
    std::memset(plain.bytes.data(), value, size);
    must(a.run(Work(IBV_WR_RDMA_WRITE, {plain.segment(size)}).at(to)), "writing to it");
  }

  void expect_kept(std::uint8_t* data, const std::function<void()>& give_up) {
    const Region region = fill_and_pin(data);
    const Contents before = region.copy(kPinnedSize);
    give_up();
    EXPECT_TRUE(sent_from(region) == before);
    write_to(region, 'w');
    EXPECT_TRUE(read_from(region) == Contents(kPinnedSize, 'w'));
  }

  // The program has new pages there, and the device must leave them alone.
  void expect_replaced(std::uint8_t* data, const std::function<void()>& replace) {
    expect_kept(data, [&] {
      replace();
      EXPECT_TRUE(Contents(data, data + kPinnedSize) == Contents(kPinnedSize, 0));
      std::memset(data, 'n', kPinnedSize);
    });
    EXPECT_TRUE(Contents(data, data + kPinnedSize) == Contents(kPinnedSize, 'n'));
  }

  End a;
  End b;
  const Region plain = region(kFullAccess, nullptr, kPinnedSize);
  unsigned fills = 0;
};

TEST_F(Pinned, ThroughMunmap) {
  std::uint8_t* data = new_pages();
  expect_kept(data, [&] { must(munmap(data, kPinnedSize), "munmap"); });
}

TEST_F(Pinned, ThroughABareSystemCall) {
  std::uint8_t* data = new_pages();
  expect_replaced(data, [&] {
    must(static_cast<int>(syscall(SYS_munmap, data, kPinnedSize)), "munmap");
    new_pages(data);
  });
}

TEST_F(Pinned, ThroughANewMappingOnTop) {
  std::uint8_t* data = new_pages();
  expect_replaced(data, [&] { new_pages(data); });
  expect_replaced(data, [&] {
    mapped(mremap(new_pages(), kPinnedSize, kPinnedSize, MREMAP_MAYMOVE | MREMAP_FIXED, data));
  });
  expect_replaced(data, [&] { new_segment(data); });
}

TEST_F(Pinned, ThroughDiscarding) {
  std::uint8_t* data = new_pages();
  expect_replaced(data, [&] { must(madvise(data, kPinnedSize, MADV_DONTNEED), "madvise"); });
  data = new_pages(nullptr, MAP_SHARED);
  expect_replaced(data, [&] { must(madvise(data, kPinnedSize, MADV_REMOVE), "madvise"); });
  data = new_pages();
  expect_kept(data, [&] {
    must(madvise(data, kPinnedSize, MADV_FREE), "madvise");
    must(madvise(data, kPinnedSize, MADV_PAGEOUT), "madvise");
  });
}

TEST_F(Pinned, ThroughFreeOfALargeBlock) {
  auto* data = large_block();
  expect_kept(data, [&] { std::free(data); });
}

TEST_F(Pinned, ThroughShmdt) {
  std::uint8_t* data = new_segment();
  expect_kept(data, [&] { must(shmdt(data), "shmdt"); });
}

TEST_F(Pinned, ShmdtTakesNothingFromTheNeighbour) {
  std::uint8_t* both = new_pages(nullptr, MAP_PRIVATE, 2 * kPinnedSize);
  const Region neighbour = fill_and_pin(both + kPinnedSize);
  must(shmdt(new_segment(both)), "shmdt");
  write_to(neighbour, 'w');
  EXPECT_TRUE(neighbour.copy(kPinnedSize) == Contents(kPinnedSize, 'w'));
}

TEST_F(Pinned, ThroughMprotect) {
  for (const int protection : {PROT_READ, PROT_NONE}) {
    std::uint8_t* data = new_pages();
    expect_kept(data, [&] { must(mprotect(data, kPinnedSize, protection), "mprotect"); });
    must(mprotect(data, kPinnedSize, kReadWrite), "mprotect");
    EXPECT_TRUE(Contents(data, data + kPinnedSize) == Contents(kPinnedSize, 'w'));
  }
}

TEST_F(Pinned, OnlyWhatWasGivenUpPartsFromTheProgram) {
  std::uint8_t* data = new_pages();
  const Region whole = fill_and_pin(data + 100, kPinnedSize - 200);
  must(munmap(data + kQuarter, kQuarter), "munmap");
  mapped(mremap(data + 2 * kQuarter, 2 * kQuarter, kQuarter, 0));
  new_pages(data + kQuarter, MAP_PRIVATE, kQuarter);
  write_to(whole, 'w');
  EXPECT_EQ(Contents({data[99], data[100], data[kQuarter], data[2 * kQuarter]}),
            Contents({0, 'w', 0, 'w'}));
  EXPECT_TRUE(read_from(whole) == Contents(kPinnedSize - 200, 'w'));
}

TEST_F(Pinned, OverSeveralMappings) {
  std::uint8_t* data = new_pages();
  new_pages(data + kQuarter, MAP_SHARED, kQuarter);
  expect_kept(data, [&] { must(munmap(data, kPinnedSize), "munmap"); });
}

TEST_F(Pinned, RegionsOfTheSamePagesGoOnSharingThem) {
  std::uint8_t* data = new_pages();
  const Region first = fill_and_pin(data);
  const Region second = pin(data + kQuarter, kQuarter);
  const Region later = fill_and_pin(new_pages(data));
  const Contents untouched = later.copy(kPinnedSize);
  write_to(first, 'w');
  ASSERT_EQ(destroy(first.mr), 0);
  EXPECT_TRUE(read_from(second) == Contents(kQuarter, 'w'));
  EXPECT_TRUE(read_from(later) == untouched);
}

TEST_F(Pinned, ForReceivesAtomicsAndWindows) {
  const Region region = fill_and_pin(new_pages());
  const std::uint64_t word = region.word();
  ibv_mw* const view = window(IBV_MW_TYPE_2);
  const Work bind(view, region, kQuarter, 64, IBV_ACCESS_REMOTE_READ);
  ASSERT_EQ(b.run(bind), IBV_WC_SUCCESS);
  ASSERT_EQ(b.try_receive({region.segment(64, kQuarter)}), 0);
  must(munmap(region.bytes.data(), kPinnedSize), "munmap");

  ASSERT_EQ(a.run(a.work()), IBV_WC_SUCCESS);
  EXPECT_EQ(b.received().status, IBV_WC_SUCCESS);
  const Work read(IBV_WR_RDMA_READ, {plain.segment(64)});
  ASSERT_EQ(a.run(Work(read).at(region.address(kQuarter), bind.wr.bind_mw.rkey)), IBV_WC_SUCCESS);
  EXPECT_EQ(plain.copy(64), a.copy(64));
  for (const std::uint64_t expected : {word, word + 1}) {
    ASSERT_EQ(a.run(a.work(IBV_WR_ATOMIC_FETCH_AND_ADD, 8).at(region)), IBV_WC_SUCCESS);
    EXPECT_EQ(a.word(), expected);
  }
}

TEST_F(Pinned, ACallThatFailsTakesNothing) {
  std::uint8_t* data = new_pages();
  const Region region = fill_and_pin(data);
  const Contents before = region.copy(kPinnedSize);
  EXPECT_EQ(mmap(data, kPinnedSize, kReadWrite, MAP_PRIVATE | MAP_FIXED, -1, 0), MAP_FAILED);
  EXPECT_EQ(errno, EBADF);
  EXPECT_EQ(munmap(data + 1, kQuarter), -1);
  EXPECT_TRUE(region.copy(kPinnedSize) == before);
  write_to(region, 'w');
  EXPECT_TRUE(region.copy(kPinnedSize) == Contents(kPinnedSize, 'w'));
}

TEST_F(Pinned, PagesThatMoveAreStillTheProgramsToo) {
  const Region region = fill_and_pin(new_pages());
  std::uint8_t* moved = new_pages();
  mapped(
      mremap(region.bytes.data(), kPinnedSize, kPinnedSize, MREMAP_MAYMOVE | MREMAP_FIXED, moved));
  write_to(region, 'w');
  EXPECT_TRUE(Contents(moved, moved + kPinnedSize) == Contents(kPinnedSize, 'w'));
  std::memset(moved, 'p', kPinnedSize);
  must(munmap(moved, kPinnedSize), "munmap");
  EXPECT_TRUE(sent_from(region) == Contents(kPinnedSize, 'p'));
}

// What needs glibc's own malloc, or more of the kernel than valgrind and QEMU offer.
using PinnedNatively = Pinned;

TEST_F(PinnedNatively, ThroughTheHeapShrinking) {
  std::vector<void*> blocks(200);
  for (void*& block : blocks) block = std::malloc(kQuarter / 2);
  std::ranges::sort(blocks);
  const Region top = fill_and_pin(static_cast<std::uint8_t*>(blocks.back()), kQuarter / 2);
  const Contents before = top.copy(kQuarter / 2);
  for (void* block : blocks) std::free(block);
  malloc_trim(0);
  // free() writes to both ends of a block.
  const Contents after = sent_from(top);
  EXPECT_TRUE(std::equal(before.begin() + 64, before.end() - 64, after.begin() + 64));
}

TEST_F(PinnedNatively, SharedPagesStayShared) {
  const int file = memfd_create("pinned", MFD_CLOEXEC);
  must(ftruncate(file, kPinnedSize), "ftruncate");
  std::uint8_t* data = mapped(mmap(nullptr, kPinnedSize, kReadWrite, MAP_SHARED, file, 0));
  expect_kept(data, [&] { must(munmap(data, kPinnedSize), "munmap"); });
  std::uint8_t last = 0;
  EXPECT_EQ(pread(file, &last, 1, kPinnedSize - 1), 1);
  EXPECT_EQ(last, 'w');
  close(file);
}

TEST_F(PinnedNatively, SharedPagesThroughMprotect) {
  std::uint8_t* data = new_pages(nullptr, MAP_SHARED);
  expect_kept(data, [&] { must(mprotect(data, kPinnedSize, PROT_READ), "mprotect"); });
  EXPECT_TRUE(Contents(data, data + kPinnedSize) == Contents(kPinnedSize, 'w'));
}

TEST_F(PinnedNatively, LockedPagesCannotBeDiscarded) {
  const Region region = fill_and_pin(new_pages(), kQuarter);
  const Contents before = region.copy(kQuarter);
  must(mlock(region.bytes.data(), kQuarter), "mlock");
  EXPECT_EQ(madvise(region.bytes.data(), kQuarter, MADV_DONTNEED), -1);
  EXPECT_TRUE(region.copy(kQuarter) == before);
}

// libfabric's monitor is told of faults in registered memory, and answers none.
TEST_F(PinnedNatively, AProgramWithAUserfaultfdFindsEveryPagePresent) {
  close(static_cast<int>(syscall(SYS_userfaultfd, 0)));
  const Region region = pin(new_pages());
  Contents present(kPinnedSize / getpagesize());
  must(mincore(region.bytes.data(), kPinnedSize, present.data()), "mincore");
  EXPECT_EQ(present, Contents(present.size(), 1));
}

TEST_F(PinnedNatively, DeregisteringLetsThePagesGo) {
  const auto size_in_pages = [] {
    long pages = 0;
    std::ifstream("/proc/self/statm") >> pages;
    return pages;
  };
  const auto cycle = [&] {
    const Region region = fill_and_pin(new_pages());
    must(munmap(region.bytes.data(), kPinnedSize), "munmap");
    must(destroy(region.mr), "ibv_dereg_mr");
  };
  cycle();
  const long before = size_in_pages();
  for (int i = 0; i < 50; ++i) cycle();
  EXPECT_LT((size_in_pages() - before) * getpagesize(), 10 * kPinnedSize);
}

TEST_F(Pinned, NoByteIsLostWhilePagesAreGivenUpUnderATransfer) {
  for (std::uint8_t round = 1; round <= 20; ++round) {
    const Region region = fill_and_pin(new_pages());
    std::thread other([&] {
      for (std::uint32_t at = 0; at < kPinnedSize; at += kQuarter) {
        madvise(region.bytes.data() + at, kQuarter, MADV_DONTNEED);
      }
    });
    write_to(region, round);
    other.join();
    ASSERT_TRUE(read_from(region) == Contents(kPinnedSize, round));
  }
}

// It has a run to itself, since UCX's hooks cannot be taken out again.
TEST_F(Pinned, DISABLED_AndUcxStillHearsOfIt) {
  constexpr int kUnmapped = 1 << 17;  // UCM_EVENT_VM_UNMAPPED
  using Handler = void (*)(int, void*, void*);
  void* ucx = dlopen("libucs.so.0", RTLD_NOW | RTLD_GLOBAL);
  ASSERT_NE(ucx, nullptr) << dlerror();
  const auto set_handler =
      reinterpret_cast<int (*)(int, int, Handler, void*)>(dlsym(ucx, "ucm_set_event_handler"));
  static std::atomic<int> heard = 0;
  static std::atomic<std::uintptr_t> watched = 0;
  // Only of the block: other threads unmap memory too. An event is an address and a size.
  const Handler count = [](int, void* event, void*) {
    const auto* range = static_cast<const std::uintptr_t*>(event);
    if (watched - range[0] < range[1]) ++heard;
  };
  ASSERT_EQ(set_handler(kUnmapped, 0, count, nullptr), 0);

  auto* block = large_block();
  watched = reinterpret_cast<std::uintptr_t>(block);
  expect_kept(block, [&] {
    heard = 0;
    std::free(block);
    EXPECT_EQ(heard, 1);
  });
}

}  // namespace
}  // namespace verbs_suite
