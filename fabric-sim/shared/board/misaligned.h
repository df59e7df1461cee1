// rdma-core's rxe driver refuses an atomic whose address is misaligned, where an adapter sends it
// and the responder refuses. So the interposer posts it aligned, with this flag for the sim device.
#pragma once

namespace fabric::board {

inline constexpr unsigned kSendMisaligned = 1U << 30;

}  // namespace fabric::board
