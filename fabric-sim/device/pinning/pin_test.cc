// The table of pins, against a model in which each pin simply lists its pages.
#include "device/pinning/pin.h"

#include <gtest/gtest.h>
#include <unistd.h>

#include <algorithm>
#include <list>
#include <memory>
#include <random>

namespace fabric::pinning {
namespace {

class Pins : public testing::TestWithParam<unsigned> {
 protected:
  static constexpr std::size_t kPages = 24;
  using Page = std::shared_ptr<std::byte>;  // The model knows a page by its first byte.

  struct Held {
    Held(PinTable& table, Range range) : start(range.start), pin(table, range) {}
    Address start;
    Pin pin;
    std::vector<Page> pages;
  };

  Pins() { std::ranges::generate(pages_, fresh); }
  ~Pins() override { unmap_pages(at(0, kPages)); }

  static Page fresh() { return std::make_shared<std::byte>(); }
  static std::byte* pointer(Address address) { return reinterpret_cast<std::byte*>(address); }
  Range at(std::size_t first, std::size_t count) const {
    return {base_ + first * page_, base_ + (first + count) * page_};
  }

  void step() {
    const std::size_t first = random_() % kPages;
    const std::size_t count = 1 + random_() % (kPages - first);
    const auto mark = static_cast<std::byte>(random_());
    const auto pages = pages_.begin() + static_cast<long>(first);
    const Range range = at(first, count);
    switch (random_() % 6) {
      case 0: held_.emplace_back(table_, range).pages.assign(pages, pages + count); break;
      case 1:
        if (!held_.empty()) held_.erase(std::next(held_.begin(), random_() % held_.size()));
        break;
      case 2:
        table_.around(random_() % 2 == 0 ? Change{.lost = {range}} : Change{.copied = range},
                      [&] { return ::madvise(pointer(range.start), range.size(), MADV_DONTNEED); });
        std::generate_n(pages, count, fresh);
        break;
      case 3: return move_page(first, random_() % kPages);
      case 4: *pointer(range.start) = **pages = mark; break;
      default:
        if (held_.empty()) break;
        *held_.back().pages.front() = mark;
        held_.back().pin.access(pointer(held_.back().start), 1, PROT_WRITE,
                                [&](std::byte* data, std::size_t) { *data = mark; });
    }
  }

  void move_page(std::size_t from, std::size_t to) {
    if (from == to) return;
    table_.around({.lost = {at(to, 1)}, .moved = at(from, 1)}, [&] {
      move_pages(at(from, 1), at(to, 1).start);
      ::madvise(pointer(at(from, 1).start), page_, MADV_DONTNEED);
      return static_cast<long>(at(to, 1).start);
    });
    pages_[to] = std::exchange(pages_[from], fresh());
  }

  void compare() const {
    for (std::size_t i = 0; i < kPages; ++i) ASSERT_EQ(*pointer(at(i, 1).start), *pages_[i]);
    for (const Held& held : held_) {
      auto expected = held.pages.begin();
      held.pin.access(pointer(held.start), held.pages.size() * page_, PROT_READ,
                      [&](const std::byte* data, std::size_t size) {
                        for (std::size_t i = 0; i < size; i += page_)
                          EXPECT_EQ(data[i], **expected++);
                      });
      ASSERT_EQ(expected, held.pages.end());
    }
  }

  const std::size_t page_ = ::getpagesize();
  const Address base_ = map_pages(kPages * page_);
  std::mt19937 random_{GetParam()};
  std::array<Page, kPages> pages_;
  PinTable table_;
  std::list<Held> held_;
};

TEST_P(Pins, KeepTheirPagesThroughAnyChanges) {
  for (int i = 0; i < 400 && !HasFailure(); ++i) {
    SCOPED_TRACE(i);
    step();
    compare();
  }
}

INSTANTIATE_TEST_SUITE_P(Seeds, Pins, testing::Range(1U, 21U));

}  // namespace
}  // namespace fabric::pinning
