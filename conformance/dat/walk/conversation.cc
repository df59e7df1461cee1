// The bytes of a conversation, and the verdict on it.
#include "walk/conversation.h"

#include <cstring>
#include <random>

namespace conformance::walk {
namespace {

// The connection manager gives up after about 700 ms at --time-scale 100.
constexpr std::chrono::milliseconds kLongSetup{300};
constexpr size_t kLongestGreeting = 64;

// Made once, before the walks are forked.
const std::string kNoise = [] {
  std::string noise(2 * kWindowSize, '\0');
  std::minstd_rand random;
  for (char& byte : noise) byte = static_cast<char>(random() >> 8);
  return noise;
}();

uint64_t key_of(const Conversation::End& end, uint64_t number) {
  uint64_t key = (number << 32) + 2 * uint64_t{end.conversation} + end.active + 1;
  for (int round = 0; round < 2; ++round) key = (key ^ key >> 29) * 0x9E3779B97F4A7C15;
  return key >> 16;
}

std::string_view noise(uint64_t key, size_t length) {
  return std::string_view(kNoise).substr(key % kWindowSize, length);
}

}  // namespace

std::string Conversation::End::greeting() const {
  const uint64_t key = key_of(*this, UINT32_MAX);
  std::string text(noise(key, sizeof conversation + key % (kLongestGreeting - 3)));
  std::memcpy(text.data(), &conversation, sizeof conversation);
  return text;
}

std::string_view Conversation::End::message(uint64_t number) const {
  const uint64_t key = key_of(*this, number);
  // Half are near the limit for inline data, or empty.
  return noise(key, (key >> 20) % ((key >> 19) % 2 ? kLongestTransfer + 1 : 100));
}

std::string_view Conversation::End::scripture() const {
  return noise(key_of(*this, UINT32_MAX - 1), kWindowSize);
}

Conversation::Conversation(uint32_t number) {
  for (End& end : ends_) end.conversation = number;
  active().active = true;
}

uint32_t Conversation::number_in(const DAT_CR_PARAM& request, Where where) {
  uint32_t number = 0;
  if (request.private_data_size < DAT_COUNT{sizeof number}) fail("private data was lost", where);
  std::memcpy(&number, request.private_data, sizeof number);
  return number;
}

bool Conversation::has_taken_long() const {
  return std::chrono::steady_clock::now() - begun_ > kLongSetup;
}

void Conversation::judge(Harm harm) const {
  for (const End& end : ends_) {
    const End& peer = ends_[end.active];
    const std::string name = "in conversation " + std::to_string(end.conversation) + ", the " +
                             (end.active ? "active" : "passive") + " end ";
    if (harm < Harm::kLostCompletions && end.saw_every_completion &&
        end.received < peer.sends_acknowledged) {
      fail(name + "received " + std::to_string(end.received) + " messages, but " +
           std::to_string(peer.sends_acknowledged) + " sends succeeded");
    }
    if (harm == Harm::kNone && end.established && peer.established && end.ended_without_cause) {
      fail(name + "lost its connection for no reason:" + end.ended_without_cause->text());
    }
  }
}

}  // namespace conformance::walk
