// An index must never give an object that has gone, or that has another number.
#include "core/index.h"

#include <gtest/gtest.h>

#include <list>
#include <optional>

namespace daplrxe::core {
namespace {

TEST(Index, ForgetsWhatItHasJustFound) {
  Index<int> index;
  int first = 0;
  int second = 0;
  EXPECT_EQ(index.find(0), nullptr);
  std::optional<Index<int>::Entry> entry(std::in_place, index, 7, first);
  EXPECT_EQ(index.find(7), &first);
  entry.reset();
  EXPECT_EQ(index.find(7), nullptr);
  entry.emplace(index, 7, second);
  EXPECT_EQ(index.find(7), &second);
}

TEST(Index, TellsApartMoreNumbersThanItRemembers) {
  std::array<int, 1000> objects{};
  Index<int> index;
  std::list<Index<int>::Entry> entries;
  for (uint32_t key = 0; key < objects.size(); key += 2)
    entries.emplace_back(index, key, objects[key]);
  for (int round = 0; round < 2; ++round) {
    for (uint32_t key = 0; key < objects.size(); ++key) {
      EXPECT_EQ(index.find(key), key % 2 == 0 ? &objects[key] : nullptr) << key;
    }
  }
}

}  // namespace
}  // namespace daplrxe::core
