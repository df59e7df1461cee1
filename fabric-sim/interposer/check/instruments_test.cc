#include <gtest/gtest.h>

#include <random>
#include <set>

#include "interposer/check/digest.h"
#include "interposer/check/intervals.h"

namespace fabric::interposer::check {
namespace {

using Bytes = std::vector<std::uint8_t>;

std::uint64_t digest_in_pieces(const Bytes& bytes, std::size_t piece) {
  Digest digest;
  for (std::size_t at = 0; at < bytes.size(); at += piece) {
    digest.add(Range::of(&bytes[at], std::min(piece, bytes.size() - at)));
  }
  return digest.finish();
}

// A peer is told only these bits.
std::uint32_t short_digest(const Bytes& bytes) {
  return static_cast<std::uint32_t>(digest_in_pieces(bytes, bytes.size()));
}

TEST(Digest, IsTheSameHoweverTheBytesAreCut) {
  std::mt19937 random(1);
  for (Bytes bytes{1}; bytes.size() < 200; bytes.push_back(static_cast<std::uint8_t>(random()))) {
    for (std::size_t piece = 1; piece < bytes.size(); ++piece) {
      ASSERT_EQ(digest_in_pieces(bytes, piece), digest_in_pieces(bytes, bytes.size()));
    }
  }
}

TEST(Digest, NoticesTheChangesThatProgramsMake) {
  const Bytes zeros(1001);
  std::vector<Bytes> all{zeros, Bytes(1000)};
  for (std::size_t bit = 0; bit < 8 * zeros.size(); ++bit) {
    all.emplace_back(zeros)[bit / 8] = static_cast<std::uint8_t>(1 << bit % 8);
  }
  for (int fill = 1; fill < 256; ++fill) all.emplace_back(zeros.size(), fill);
  Bytes& negated = all.emplace_back(zeros);  // every double of an array
  for (std::size_t at = 7; at < 512; at += 8) negated[at] = 0x80;

  std::set<std::uint32_t> digests;
  for (const Bytes& bytes : all) digests.insert(short_digest(bytes));
  EXPECT_EQ(digests.size(), all.size());
}

TEST(Intervals, FindsJustThoseThatOverlap) {
  struct Item {
    Range range;
    int number;
  };
  std::mt19937_64 random(1);
  const auto any_range = [&] {
    const std::uint64_t base = random() % 8 == 0 ? ~std::uint64_t{2000} : 0;
    return Range::of(base + random() % 2000, 1 + (random() >> (random() % 8 == 0 ? 1 : 54)));
  };
  Intervals<Item> intervals;
  std::map<int, Range> plain;
  for (int number = 0; number < 2000; ++number) {
    intervals.insert({plain[number] = any_range(), number});
    const Range wanted = any_range();
    std::set<int> expected;
    for (const auto& [other, range] : plain) {
      if (range.start < wanted.end && wanted.start < range.end) expected.insert(other);
    }
    std::set<int> found;
    intervals.overlapping(wanted, [&](const Item& item, auto handle) {
      found.insert(item.number);
      if (random() % 50 != 0) return;
      plain.erase(item.number);
      intervals.erase(handle);
    });
    ASSERT_EQ(found, expected);
  }
}

}  // namespace
}  // namespace fabric::interposer::check
