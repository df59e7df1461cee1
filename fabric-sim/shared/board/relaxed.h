// libibverbs drops IBV_ACCESS_RELAXED_ORDERING for a kernel as old as the one that sim presents. So
// the interposer adds this flag in its place, for the sim device.
#pragma once

namespace fabric::board {

inline constexpr unsigned kAccessRelaxed = 1U << 19;

}  // namespace fabric::board
