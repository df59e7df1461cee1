// Sequences of uverbs and ucma commands, well formed or not.
//
// Each takes three bytes (its kind, its number and its size in words) and then its body. Addresses
// that the device writes to or reads from are replaced by good ones: as a library, it has to trust
// them. A word whose top byte is kHandleMark names one of this input's objects.
#include <fcntl.h>
#include <netinet/in.h>
#include <rdma/rdma_user_cm.h>

#include <cstdlib>

#include "base/scratch_directory.h"
#include "uabi/context.h"
#include "uabi/kernel.h"

namespace fabric::uabi {
namespace {

constexpr std::uint32_t kHandleMark = 0xab;
constexpr std::uint16_t kReplyRoom = 1024;

enum class Form : std::uint8_t { kClassic, kExtended, kCm, kCount };

// Where in the body the address lies, if the command has one.
std::optional<std::size_t> address_offset(Form form, std::uint32_t number) {
  if (form == Form::kCm) {
    switch (number) {
      case RDMA_USER_CM_CMD_CREATE_ID: return offsetof(rdma_ucm_create_id, response);
      case RDMA_USER_CM_CMD_DESTROY_ID:
      case RDMA_USER_CM_CMD_QUERY_ROUTE:
      case RDMA_USER_CM_CMD_INIT_QP_ATTR:
      case RDMA_USER_CM_CMD_GET_EVENT:
      case RDMA_USER_CM_CMD_SET_OPTION:
      case RDMA_USER_CM_CMD_JOIN_IP_MCAST:
      case RDMA_USER_CM_CMD_LEAVE_MCAST:
      case RDMA_USER_CM_CMD_MIGRATE_ID: return 0;
      default: return std::nullopt;
    }
  }
  if (form == Form::kExtended) return 0;
  switch (number) {
    case IB_USER_VERBS_CMD_MODIFY_SRQ: return sizeof(ib_uverbs_modify_srq);
    case IB_USER_VERBS_CMD_DEALLOC_PD:
    case IB_USER_VERBS_CMD_DESTROY_AH:
    case IB_USER_VERBS_CMD_DEREG_MR:
    case IB_USER_VERBS_CMD_DEALLOC_MW:
    case IB_USER_VERBS_CMD_REQ_NOTIFY_CQ:
    case IB_USER_VERBS_CMD_MODIFY_QP:
    case IB_USER_VERBS_CMD_ATTACH_MCAST:
    case IB_USER_VERBS_CMD_DETACH_MCAST: return std::nullopt;
    default: return 0;
  }
}

void submit(int fd, Form form, std::uint32_t number, std::vector<std::uint32_t> body) {
  alignas(8) static std::array<std::byte, 2 * kReplyRoom> reply;
  const std::byte* address = reply.data();
  if (const auto offset = address_offset(form, number)) {
    body.resize(std::max(body.size(), *offset / 4 + (form == Form::kExtended ? 4 : 2)));
    std::memcpy(&body[*offset / 4], &address, sizeof address);
  }
  const auto size = static_cast<std::uint32_t>(body.size() * 4);
  std::uint32_t sizes = size | kReplyRoom << 16;
  if (form == Form::kClassic) sizes = kReplyRoom / 4 << 16;
  if (form == Form::kExtended) {
    number |= IB_USER_VERBS_CMD_FLAG_EXTENDED;
    sizes = body[2] = kReplyRoom / 8 << 16;  // The core's room, and the driver's
  }
  body.insert(body.begin(), {number, sizes});
  Kernel::write(fd, std::as_bytes(std::span(body)), ::read);
}

void join_private_run() {
  static const ScratchDirectory directory;
  static const auto run = board::Run::create(directory.path(), {.nodes = 2});
  ::setenv("FABRIC_RUN", directory.path().c_str(), 1);
  ::setenv("FABRIC_NODE", "1", 1);
  ::setenv("FABRIC_POLL_HOOK", "0", 1);  // It would follow the user handle of a CQ.
}

void run_commands(std::span<const std::uint8_t> input) {
  const int verbs = Kernel::open("uverbs0", 0);
  const int cm = Kernel::open("rdma_cm", O_NONBLOCK);
  if (verbs < 0 || cm < 0) std::abort();
  submit(verbs, Form::kClassic, IB_USER_VERBS_CMD_GET_CONTEXT, {});
  const std::uint32_t first_handle = next_handle() + 1;

  while (input.size() >= 3) {
    const auto form = static_cast<Form>(input[0] % wire::raw(Form::kCount));
    const std::uint32_t number = input[1] % 64;
    std::vector<std::uint32_t> body(input[2]);
    input = input.subspan(3);
    // Zeros fill what the input does not, so that a short input can make a long command.
    const std::size_t given = std::min(body.size() * 4, input.size());
    std::copy_n(input.begin(), given, reinterpret_cast<std::uint8_t*>(body.data()));
    input = input.subspan(given);
    for (std::uint32_t& word : body) {
      if (word >> 24 == kHandleMark) word = first_handle + word % 8;
    }
    submit(form == Form::kCm ? cm : verbs, form, number, std::move(body));
  }
  for (int fd = 0; (fd = Descriptors::next(0)) >= 0; ::close(fd)) Kernel::note_close(fd);
}

}  // namespace
}  // namespace fabric::uabi

extern "C" int LLVMFuzzerTestOneInput(const std::uint8_t* data, std::size_t size) {
  [[maybe_unused]] static const bool joined = (fabric::uabi::join_private_run(), true);
  fabric::uabi::run_commands({data, size});
  return 0;
}
