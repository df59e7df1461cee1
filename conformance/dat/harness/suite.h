// All that a file of tests includes. A topic is an alias of one of the four fixtures.
#pragma once

#include <gtest/gtest.h>

#include "harness/connection.h"
#include "harness/device.h"
#include "harness/fault.h"
#include "harness/program.h"
#include "harness/settings.h"
#include "harness/sleeper.h"
#include "harness/stuck.h"
#include "harness/tags.h"

// These would make a test without a tag.
#undef TEST
#undef TEST_F

namespace conformance {

struct NoIa : testing::Test {};

struct OneIa : testing::Test {
  Ia ia;
};

struct Unconnected : testing::Test, Pair {};

struct Connected : Unconnected {
  Connected() { connect(); }
};

inline constexpr auto kEstablished = DAT_CONNECTION_EVENT_ESTABLISHED;
inline constexpr auto kDisconnected = DAT_CONNECTION_EVENT_DISCONNECTED;
inline constexpr auto kBroken = DAT_CONNECTION_EVENT_BROKEN;
inline constexpr auto kFlushed = DAT_DTO_ERR_FLUSHED;

}  // namespace conformance
