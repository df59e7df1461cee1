#include "device/uabi/context.h"

#include <sys/mman.h>

#include "device/uabi/descriptors.h"
#include "device/uabi/kernel.h"
#include "device/uabi/objects.h"
#include "device/uabi/sysfs.h"
#include "device/uabi/uverbs.h"

namespace fabric::uabi {
namespace {

// The reply is set only for an extended command. A classic one starts with its reply's address.
using VerbsHandler = void (*)(Context&, wire::Bytes body, std::size_t room, Reply* extended);

template <auto kFunction>
void handle_verb(Context& context, wire::Bytes body, std::size_t room, Reply* extended) {
  RequestOf<kFunction> request;
  load(body, request);
  Reply classic(response_address(request), room);
  kFunction(context, request, extended != nullptr ? *extended : classic);
}

constexpr auto kClassicCommands = [] {
  std::array<VerbsHandler, IB_USER_VERBS_CMD_THRESHOLD> table{};
  table[IB_USER_VERBS_CMD_GET_CONTEXT] = handle_verb<get_context>;
  table[IB_USER_VERBS_CMD_QUERY_DEVICE] = handle_verb<query_device>;
  table[IB_USER_VERBS_CMD_QUERY_PORT] = handle_verb<query_port>;
  table[IB_USER_VERBS_CMD_ALLOC_PD] = handle_verb<alloc_pd>;
  table[IB_USER_VERBS_CMD_DEALLOC_PD] = handle_verb<dealloc_pd>;
  table[IB_USER_VERBS_CMD_CREATE_AH] = handle_verb<create_ah>;
  table[IB_USER_VERBS_CMD_DESTROY_AH] = handle_verb<destroy_ah>;
  table[IB_USER_VERBS_CMD_REG_MR] = handle_verb<reg_mr>;
  table[IB_USER_VERBS_CMD_DEREG_MR] = handle_verb<dereg_mr>;
  table[IB_USER_VERBS_CMD_ALLOC_MW] = handle_verb<alloc_mw>;
  table[IB_USER_VERBS_CMD_DEALLOC_MW] = handle_verb<dealloc_mw>;
  table[IB_USER_VERBS_CMD_CREATE_COMP_CHANNEL] = handle_verb<create_comp_channel>;
  table[IB_USER_VERBS_CMD_CREATE_CQ] = handle_verb<create_cq>;
  table[IB_USER_VERBS_CMD_RESIZE_CQ] = handle_verb<resize_cq>;
  table[IB_USER_VERBS_CMD_DESTROY_CQ] = handle_verb<destroy_cq>;
  table[IB_USER_VERBS_CMD_REQ_NOTIFY_CQ] = handle_verb<req_notify_cq>;
  table[IB_USER_VERBS_CMD_CREATE_QP] = handle_verb<create_qp>;
  table[IB_USER_VERBS_CMD_QUERY_QP] = handle_verb<query_qp>;
  table[IB_USER_VERBS_CMD_MODIFY_QP] = handle_verb<modify_qp>;
  table[IB_USER_VERBS_CMD_DESTROY_QP] = handle_verb<destroy_qp>;
  table[IB_USER_VERBS_CMD_ATTACH_MCAST] = handle_verb<attach_mcast>;
  table[IB_USER_VERBS_CMD_DETACH_MCAST] = handle_verb<detach_mcast>;
  table[IB_USER_VERBS_CMD_CREATE_SRQ] = handle_verb<create_srq>;
  table[IB_USER_VERBS_CMD_CREATE_XSRQ] = handle_verb<create_xsrq>;
  table[IB_USER_VERBS_CMD_MODIFY_SRQ] = handle_verb<modify_srq>;
  table[IB_USER_VERBS_CMD_QUERY_SRQ] = handle_verb<query_srq>;
  table[IB_USER_VERBS_CMD_DESTROY_SRQ] = handle_verb<destroy_srq>;
  return table;
}();

constexpr auto kExtendedCommands = [] {
  std::array<VerbsHandler, IB_USER_VERBS_CMD_THRESHOLD> table{};
  table[IB_USER_VERBS_EX_CMD_QUERY_DEVICE] = handle_verb<query_device_extended>;
  table[IB_USER_VERBS_EX_CMD_CREATE_CQ] = handle_verb<create_cq_extended>;
  table[IB_USER_VERBS_EX_CMD_CREATE_QP] = handle_verb<create_qp_extended>;
  return table;
}();

// In the order of Object::Kind.
constexpr std::array kMostObjects = {&board::Adapter::max_pd, &board::Adapter::max_mr,
                                     &board::Adapter::max_mw, &board::Adapter::max_ah,
                                     &board::Adapter::max_cq, &board::Adapter::max_srq,
                                     &board::Adapter::max_qp};

}  // namespace

Context::Context(Kernel& kernel, std::uint32_t device)
    : File(Kind::kVerbs), kernel_(kernel), device_(device) {}

Context::~Context() {
  // Newest first, since an object is younger than those that it uses.
  std::vector<std::uint32_t> handles;
  handles.reserve(objects_.size());
  for (const auto& [handle, object] : objects_) handles.push_back(handle);
  std::ranges::sort(handles, std::greater());
  for (const std::uint32_t handle : handles) objects_.erase(handle);
}

Fd Context::make_descriptor() const {
  return Fd(checked(::memfd_create("fabric-sim queues", MFD_CLOEXEC), "opening the device"));
}

// The child can go on using the context and its protection domains, as librdmacm does.
std::shared_ptr<File> Context::successor(Kernel& kernel) {
  auto fresh = std::make_shared<Context>(kernel, device_);
  fresh->driver_calls_ = driver_calls_;
  if (async_file_) {
    fresh->async_file_ =
        std::static_pointer_cast<AsyncFile>(Descriptors::renew(*async_file_, kernel));
  }
  for (auto& [handle, object] : objects_) {
    if (object->kind != Object::Kind::kPd) continue;
    object->users = 0;
    fresh->add(std::move(object));
  }
  return fresh;
}

std::optional<dev_t> Context::device_number() const { return verbs_device_number(device_); }

engine::Progress& Context::progress() { return kernel_.progress(); }

int Context::open_async_file() {
  require(async_file_ == nullptr);
  auto file = std::make_shared<AsyncFile>(Kind::kAsyncEvents);
  const int fd = Descriptors::install(file);
  async_file_ = std::move(file);
  return fd;
}

void Context::add(std::unique_ptr<Object> object) {
  std::uint32_t& count = counts_[wire::raw(object->kind)];
  if (count >= engine().adapter().*kMostObjects[wire::raw(object->kind)]) {
    refuse(ENOMEM, "over-limit", "the device has room for ", count, " objects of this kind");
  }
  const std::uint32_t handle = object->handle;
  objects_[handle] = std::move(object);
  ++count;
}

FABRIC_RARE void Context::refuse_handle() {
  refuse(ENOENT, "bad-handle",
         "an object has been destroyed, is another context's, or was made before a fork");
}

void Context::refuse_in_use(const Object& object) {
  if (object.kind == Object::Kind::kMr) refuse(EBUSY, "in-use", "a window is still bound to it");
  if (object.kind == Object::Kind::kQp) refuse(EBUSY, "in-use", "it is still in a multicast group");
  refuse(EBUSY, "in-use",
         object.kind == Object::Kind::kPd
             ? trace::words("it still has ", trace::counted(object.users, "object"))
             : "a QP still uses it");
}

void Context::remove(const Object& object) {
  --counts_[wire::raw(object.kind)];
  objects_.erase(std::uint32_t{object.handle});
}

bool Context::is_data_path(wire::Bytes command) {
  std::uint32_t number = 0;
  if (command.size() >= sizeof number) std::memcpy(&number, command.data(), sizeof number);
  return number == IB_USER_VERBS_CMD_POST_SEND || number == IB_USER_VERBS_CMD_REQ_NOTIFY_CQ;
}

void Context::execute(wire::Bytes command) {
  ib_uverbs_cmd_hdr header;
  require(command.size() >= sizeof header);
  load(command, header);
  if (header.command == IB_USER_VERBS_CMD_POST_SEND) [[likely]]
    return handle_verb<post_send>(*this, command.subspan(sizeof header), 0, nullptr);
  const bool extended = (header.command & IB_USER_VERBS_CMD_FLAG_EXTENDED) != 0;
  const std::uint32_t number = header.command & ~IB_USER_VERBS_CMD_FLAG_EXTENDED;
  const auto& table = extended ? kExtendedCommands : kClassicCommands;
  require(number < table.size() && table[number] != nullptr, EOPNOTSUPP);
  require(async_file_ != nullptr || header.command == IB_USER_VERBS_CMD_GET_CONTEXT);

  const wire::Bytes body = command.subspan(sizeof header);
  if (!extended) return table[number](*this, body, std::size_t{header.out_words} * 4, nullptr);
  ib_uverbs_ex_cmd_hdr more;
  load(body, more);
  const std::size_t core_size = std::size_t{header.out_words} * 8;
  Reply reply(more.response, core_size + std::size_t{more.provider_out_words} * 8, core_size);
  table[number](*this, body.subspan(sizeof more), 0, &reply);
}

}  // namespace fabric::uabi
