// Arguments that are missing, oversized or malformed, each blamed by its position.
#include "harness/suite.h"

namespace conformance {
namespace {

using Edge = Unconnected;
using ConnectedEdge = Connected;

OUR_CHOICE(Edge, RegisteringNothingAtAllIsALengthErrorAsDapltestExpects) {
  Memory memory;
  create_lmr(ia, DAT_MEM_TYPE_VIRTUAL, {}, 0, ia.pz, DAT_MEM_PRIV_ALL_FLAG, memory)
      .gives(DAT_LENGTH_ERROR);
}

OUR_CHOICE(Edge, AModifiedEndpointMustStillHoldItsReceives) {
  client.recv(1, {client.memory.local(0, 8), client.memory.local(8, 8)});
  client.recv(2);
  DAT_EP_PARAM param{.ep_attr = with(&DAT_EP_ATTR::max_recv_dtos, 1)};
  dat::ep_modify(client, DAT_EP_FIELD_EP_ATTR_MAX_RECV_DTOS, &param).gives(bad_argument(3));
  param.ep_attr.max_recv_iov = 1;
  dat::ep_modify(client, DAT_EP_FIELD_EP_ATTR_MAX_RECV_IOV, &param).gives(bad_argument(3));
}

OUR_CHOICE(Edge, TheTablesOwnOpenChecksWhatARegistryWould) {
  const auto open = [&](const char* name, DAT_HANDLE* result) {
    DAT_HANDLE async = nullptr;
    return dat::observed("dat_ia_open",
                         table_of(ia).ia_open_func(const_cast<char*>(name), 8, &async, result));
  };
  DAT_HANDLE opened = nullptr;
  open(nullptr, &opened).gives(bad_argument(1));
  open(settings.ia.c_str(), nullptr).gives(bad_argument(4));
  open("no such IA", &opened).gives(DAT_PROVIDER_NOT_FOUND);
}

OUR_CHOICE(Edge, MissingAndOversizedArgumentsAreNamed) {
  const Srq srq = ia.new_srq();
  Segments many(64, srq.memory.local(0, 1));
  for (const DAT_COUNT count : {srq.query().max_recv_iov + 1, 64}) {
    dat::srq_post_recv(srq, count, many.data(), cookie_of(1)).gives(bad_argument(2));
  }
  dat::srq_resize(srq, ia.attr.max_recv_per_srq + 1).gives(bad_argument(2));
  dat::ep_recv_query(client, nullptr, nullptr).gives(bad_argument(2));
  dat::lmr_sync_rdma_read(ia, nullptr, 1).gives(bad_argument(2));
  DAT_HANDLE made = nullptr;
  dat::psp_create(ia, 5000, nullptr, DAT_PSP_CONSUMER_FLAG, &made)
      .gives(bad_handle(DAT_INVALID_HANDLE_EVD_CR));
  const DAT_EP_ATTR no_such_service = with(&DAT_EP_ATTR::service_type, kUndefined);
  dat::ep_create(ia, ia.pz, nullptr, nullptr, nullptr, &no_such_service, &made)
      .gives(bad_argument(6));
  DAT_LMR_TRIPLET unregistered = client.memory.local();
  unregistered.lmr_context ^= 0xFF;
  DAT_RMR_CONTEXT unused = 0;
  client.post_bind(ia.new_rmr(), client.memory, unregistered, DAT_MEM_PRIV_ALL_FLAG, &unused)
      .gives(bad_argument(kDat2 ? 3 : 2));
  DAT_HANDLE not_an_evd = &made;
  dat::ia_open(8, &not_an_evd, &made).gives(bad_handle(DAT_INVALID_HANDLE_EVD_ASYNC));
  dat::ep_connect(client, Address("ff02::1"), 1, 1, 0, nullptr, DAT_QOS_BEST_EFFORT,
                  DAT_CONNECT_DEFAULT_FLAG)
      .gives({DAT_INVALID_ADDRESS, DAT_INVALID_ADDRESS_UNSUPPORTED});
  dat::ep_connect(client, listener.address, 1, 1, -1, nullptr, DAT_QOS_BEST_EFFORT,
                  DAT_CONNECT_DEFAULT_FLAG)
      .gives(bad_argument(5));

  Memory memory;
  create_lmr(ia, DAT_MEM_TYPE_SHARED_VIRTUAL, {.for_shared_memory = {srq.memory.data, nullptr}}, 64,
             ia.pz, DAT_MEM_PRIV_ALL_FLAG, memory)
      .gives(bad_argument(3));
  const auto create = [&](DAT_LMR_HANDLE* lmr, DAT_LMR_CONTEXT* context) {
    return dat::lmr_create(ia, DAT_MEM_TYPE_VIRTUAL, {srq.memory.data}, 64, ia.pz,
                           DAT_MEM_PRIV_ALL_FLAG,
#if SUITE_DAT == 2
                           DAT_VA_TYPE_VA,
#endif
                           lmr, context, nullptr, nullptr, nullptr);
  };
  create(nullptr, &memory.lmr_context).gives(bad_argument(kDat2 ? 8 : 7));
  create(&made, nullptr).gives(bad_argument(kDat2 ? 9 : 8));
}

#if SUITE_DAT == 2
OUR_CHOICE(ConnectedEdge, TheLaterCallsNameTheirBadArguments) {
  DAT_HANDLE made = nullptr;
  DAT_RMR_CONTEXT context = 0;
  const DAT_LMR_TRIPLET range = client.memory.local();
  const auto bind = [&](DAT_LMR_HANDLE lmr, DAT_VA_TYPE type) {
    return dat::rmr_bind(ia.new_rmr(), lmr, &range, DAT_MEM_PRIV_ALL_FLAG, type, client,
                         cookie_of(1), kNoFlags, &context);
  };
  bind(ia.new_memory().handle, DAT_VA_TYPE_VA).gives(bad_argument(3));
  bind(client.memory.handle, kUndefined).gives(bad_argument(5));

  const DAT_RMR_TRIPLET sink = client.memory.remote();
  dat::ep_post_rdma_read_to_rmr(client, &sink, cookie_of(1), nullptr, kNoFlags)
      .gives(bad_argument(4));

  DAT_COMM comm{AF_INET6, SOCK_STREAM, 0};
  dat::csp_create(server_ia, &comm, Address("0.0.0.0"), listener.evd, &made)
      .gives({DAT_INVALID_ADDRESS, DAT_INVALID_ADDRESS_MALFORMED});
  dat::csp_create(server_ia, &comm, Address("::"), listener.evd, nullptr).gives(bad_argument(5));
}

OUR_CHOICE(Edge, ExtensionsCheckTheirArguments) {
  DAT_UINT64 values[DCNT_IA_ALL_COUNTERS];
  const auto query = [&](DAT_HANDLE handle, int which, DAT_UINT64* into) {
    return dat::extension(dat_extension_op(handle, DAT_IB_QUERY_COUNTERS_OP, which, into, 0));
  };
  query(ia.pz, 0, values).gives(DAT_INVALID_HANDLE);
  query(client, -1, values).gives(bad_argument(3));
  query(client, DCNT_EP_ALL_COUNTERS + 1, values).gives(bad_argument(3));
  query(client, 0, nullptr).gives(bad_argument(4));
  dat::extension(dat_extension_op(ia, DAT_IB_START_COUNTERS_OP, DCNT_IA_CM));
  dat::extension(dat_extension_op(ia, DAT_IB_STOP_COUNTERS_OP, DCNT_IA_LNK))
      .gives(DAT_MODEL_NOT_SUPPORTED);
  dat::extension(dat_extension_op(ia, DAT_IB_STOP_COUNTERS_OP, 9)).gives(bad_argument(3));
  dat::extension(dat_extension_op(ia, 99)).gives(DAT_NOT_IMPLEMENTED);
  DAT_HANDLE opened = nullptr;
  dat::extension(dat_ib_open_query(const_cast<char*>(settings.ia.c_str()), &opened,
                                   DAT_IA_FIELD_ALL, nullptr, 0, nullptr))
      .gives(DAT_INVALID_PARAMETER);
}
#endif

}  // namespace
}  // namespace conformance
