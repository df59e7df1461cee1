// Calls that run out of something beneath the provider. Each must say so, and change nothing.
#include "harness/suite.h"

namespace conformance {
namespace {

// Fails the first call beneath `attempt` that the glob matches, then the second, and so on. The
// attempt is repeated on the same objects, so it can succeed in the end only if no failure left a
// mark.
class InTurn {
 public:
  explicit InTurn(std::string calls) : calls_(std::move(calls)) {}

  void operator()(const std::function<Result()>& attempt) {
    for (int nth = 1;; ++nth) {
      const Fault fault("fail errno=ENOMEM call=" + calls_ + " nth=" + std::to_string(nth),
                        Fault::kMayNotFire);
      std::printf("failing %s number %d\n", calls_.c_str(), nth);
      Result result = attempt();
      if (fault.fired() == 0) return;
      result.gives(DAT_INSUFFICIENT_RESOURCES);
      ++failures;
    }
  }

  int failures = 0;

 private:
  std::string calls_;
};

DAT_HANDLE created;  // the output of whichever call is on trial

struct Trial {
  const char* name;
  void (*run)(Pair& pair, InTurn& in_turn);
};

// clang-format off
const Trial kTrials[] = {
  {"PzCreate", [](Pair& pair, InTurn& in_turn) {
    in_turn([&] { return dat::pz_create(pair.ia, &created); });
  }},
  {"CnoCreate", [](Pair& pair, InTurn& in_turn) {
    in_turn([&] { return dat::cno_create(pair.ia, kNoAgent, &created); });
  }},
  {"EvdCreate", [](Pair& pair, InTurn& in_turn) {
    in_turn([&] { return dat::evd_create(pair.ia, 8, nullptr, DAT_EVD_DTO_FLAG, &created); });
  }},
  {"EvdResize", [](Pair& pair, InTurn& in_turn) {
    in_turn([&] { return dat::evd_resize(pair.client.requests, 1000); });
  }},
  {"LmrCreate", [](Pair& pair, InTurn& in_turn) {
    Memory& memory = pair.client.memory;
    in_turn([&] {
      return create_lmr(pair.ia, DAT_MEM_TYPE_VIRTUAL, {memory.data}, 64, pair.ia.pz,
                        DAT_MEM_PRIV_ALL_FLAG, memory);
    });
  }},
  {"RmrCreate", [](Pair& pair, InTurn& in_turn) {
    in_turn([&] { return dat::rmr_create(pair.ia.pz, &created); });
  }},
  {"EpCreate", [](Pair& pair, InTurn& in_turn) {
    Ep& ep = pair.client;
    const DAT_EP_ATTR large = with(&DAT_EP_ATTR::max_recv_dtos, 2000);
    in_turn([&] {
      return dat::ep_create(pair.ia, pair.ia.pz, ep.receives, ep.requests, ep.connection, &large,
                            &ep.handle);
    });
  }},
  {"EpCreateWithSrq", [](Pair& pair, InTurn& in_turn) {
    const Srq srq = pair.ia.new_srq();
    const DAT_EP_ATTR attributes = usual_attributes();
    in_turn([&] {
      return dat::ep_create_with_srq(pair.ia, pair.ia.pz, pair.client.receives, nullptr, nullptr,
                                     srq, &attributes, &created);
    });
  }},
  {"EpModify", [](Pair& pair, InTurn& in_turn) {
    const DAT_EP_PARAM param{.ep_attr = with(&DAT_EP_ATTR::max_recv_dtos, 100)};
    in_turn([&] { return dat::ep_modify(pair.server, DAT_EP_FIELD_EP_ATTR_MAX_RECV_DTOS, &param); });
  }},
  {"SrqCreate", [](Pair& pair, InTurn& in_turn) {
    DAT_SRQ_ATTR attributes{8, 1, DAT_SRQ_LW_DEFAULT};
    in_turn([&] { return dat::srq_create(pair.ia, pair.ia.pz, &attributes, &created); });
  }},
  {"SrqResize", [](Pair& pair, InTurn& in_turn) {
    const Srq srq = pair.ia.new_srq();
    in_turn([&] { return dat::srq_resize(srq, 500); });
  }},
  {"PspCreate", [](Pair& pair, InTurn& in_turn) {
    Listener& listener = pair.listener;
    listener.qualifier = free_qualifier(pair.ia);
    in_turn([&] {
      return dat::psp_create(pair.server_ia, listener.qualifier, listener.evd,
                             DAT_PSP_CONSUMER_FLAG, &created);
    });
  }},
  {"PspCreateAny", [](Pair& pair, InTurn& in_turn) {
    Listener& listener = pair.listener;
    in_turn([&] {
      return dat::psp_create_any(pair.server_ia, &listener.qualifier, listener.evd,
                                 DAT_PSP_CONSUMER_FLAG, &created);
    });
  }},
  {"RspCreate", [](Pair& pair, InTurn& in_turn) {
    const DAT_CONN_QUAL qualifier = free_qualifier(pair.ia);
    const Ep ep(pair.server_ia);
    in_turn([&] { return dat::rsp_create(pair.server_ia, qualifier, ep, pair.listener.evd, &created); });
  }},
#if SUITE_DAT == 2
  {"CspCreate", [](Pair& pair, InTurn& in_turn) {
    Address address(address_text(pair.ia.address()), free_qualifier(pair.ia));
    DAT_COMM comm{address.storage.ss_family, SOCK_STREAM, 0};
    in_turn([&] { return dat::csp_create(pair.server_ia, &comm, address, pair.listener.evd, &created); });
  }},
  {"RmrCreateForEp", [](Pair& pair, InTurn& in_turn) {
    in_turn([&] { return dat::rmr_create_for_ep(pair.ia.pz, &created); });
  }},
  {"CnoFdCreate", [](Pair& pair, InTurn& in_turn) {
    DAT_FD fd = -1;
    in_turn([&] { return dat::cno_fd_create(pair.ia, &fd, &created); });
  }},
#endif
};
// clang-format on

const bool kExhaustionTests = [] {
  for (const Trial& trial : kTrials) {
    add_test(kOurChoice, "Exhaustion", std::string(trial.name) + "SurvivesEachFailureInTurn", [&] {
      Pair pair;
      int failures = 0;
      for (const char* calls :
           {"malloc", "ibv_alloc_*", "ibv_create_*", "ibv_modify_*", "ibv_reg_mr", "rdma_*"}) {
        InTurn in_turn(calls);
        trial.run(pair, in_turn);
        failures += in_turn.failures;
      }
      EXPECT_GT(failures, 0);
      pair.connect();
      pair.exchange();
    });
  }
  return true;
}();

struct Shortage : Unconnected {
  static void with_failing(const std::string& call, const char* error, Error expected,
                           const std::function<Result()>& attempt) {
    const Fault fault("fail call=" + call + " errno=" + error);
    attempt().gives(expected);
  }

  static Result open() {
    DAT_HANDLE async = nullptr;
    return dat::ia_open(8, &async, &created);
  }
  Result create_ep(DAT_COUNT depth = 16) const {
    const DAT_EP_ATTR attributes = with(&DAT_EP_ATTR::max_recv_dtos, depth);
    return dat::ep_create(ia, ia.pz, client.receives, client.requests, client.connection,
                          &attributes, &created);
  }
  Result create_srq() const {
    DAT_SRQ_ATTR attributes{8, 1, DAT_SRQ_LW_DEFAULT};
    return dat::srq_create(ia, ia.pz, &attributes, &created);
  }
};

OUR_CHOICE(Shortage, TheSubtypeNamesWhatRanOut) {
  const auto create_pz = [&] { return dat::pz_create(ia, &created); };
  with_failing("malloc", "ENOMEM", out_of(DAT_RESOURCE_MEMORY), create_pz);
  with_failing("ibv_alloc_pd", "ENOMEM", out_of(DAT_RESOURCE_PROTECTION_DOMAIN), create_pz);
  with_failing("ibv_alloc_pd", "ENODEV", out_of(DAT_RESOURCE_DEVICE), create_pz);
  with_failing("ibv_alloc_mw", "ENOMEM", out_of(DAT_RESOURCE_MEMORY_REGION),
               [&] { return dat::rmr_create(ia.pz, &created); });
  with_failing("ibv_create_qp", "ENOMEM", out_of(DAT_RESOURCE_TEP), [&] { return create_ep(); });
  with_failing("ibv_create_srq", "ENOMEM", out_of(DAT_RESOURCE_SRQ), [&] { return create_srq(); });
  with_failing("rdma_create_event_channel", "EMFILE", out_of(DAT_RESOURCE_DEVICE), open);
}

OUR_CHOICE(Shortage, WhatTheDeviceLacksIsAnUnsupportedModel) {
  with_failing("ibv_alloc_mw", "EOPNOTSUPP", DAT_MODEL_NOT_SUPPORTED,
               [&] { return dat::rmr_create(ia.pz, &created); });
  with_failing("ibv_create_srq", "EOPNOTSUPP", DAT_MODEL_NOT_SUPPORTED,
               [&] { return create_srq(); });
  // As on a device that has no connection manager.
  DAT_CONN_QUAL qualifier = free_qualifier(ia);
  with_failing("rdma_listen", "ENOSYS", DAT_MODEL_NOT_SUPPORTED, [&] {
    return dat::psp_create(server_ia, qualifier, listener.evd, DAT_PSP_CONSUMER_FLAG, &created);
  });
  with_failing("rdma_listen", "ENOSYS", DAT_MODEL_NOT_SUPPORTED, [&] {
    return dat::psp_create_any(server_ia, &qualifier, listener.evd, DAT_PSP_CONSUMER_FLAG,
                               &created);
  });
#if SUITE_DAT == 2
  with_failing("ibv_alloc_mw", "EOPNOTSUPP", DAT_MODEL_NOT_SUPPORTED,
               [&] { return dat::rmr_create_for_ep(ia.pz, &created); });
#endif
}

OUR_CHOICE(Shortage, AnSrqThatTheDeviceCannotResizeMayShrinkAndGrowBack) {
  const Srq srq = ia.new_srq(8);
  const Fault fault("fail call=ibv_modify_srq errno=EINVAL");
  dat::srq_resize(srq, 5000).gives(out_of(DAT_RESOURCE_SRQ));
  EXPECT_EQ(srq.query().max_recv_dtos, 8);
  dat::srq_resize(srq, 4);
  dat::srq_resize(srq, 8);
}

OUR_CHOICE(Shortage, AnSrqGrowsOnlyWithRoomInItsCq) {
  const Srq srq = ia.new_srq(8);
  const Ep ep(ia, {.srq = srq});
  std::optional<Fault> fault(std::in_place, "fail call=ibv_resize_cq errno=ENOMEM",
                             Fault::kMayNotFire);
  dat::srq_resize(srq, 5000).gives(DAT_INSUFFICIENT_RESOURCES);
  EXPECT_EQ(srq.query().max_recv_dtos, 8);
  const bool resizable = fault->fired() != 0;  // Or it was the SRQ that could not.
  fault.reset();
  EXPECT_EQ(dat::srq_resize(srq, 5000).type(),
            resizable ? DAT_SUCCESS : DAT_INSUFFICIENT_RESOURCES);
}

OUR_CHOICE(Shortage, OfMemoryStopsNoPostAndNoBind) {
  connect();
  DAT_RMR_HANDLE rmr = server_ia.new_rmr();
  const Srq srq = ia.new_srq();
  const Fault fault("fail call=malloc", Fault::kMayNotFire);
  exchange();
  srq.recv(1);
  client.write(2, server.memory.through(server.bind(rmr)));
  client.requests.completes(2);
  EXPECT_EQ(fault.fired(), 0);
}

OUR_CHOICE(Shortage, AnyOtherFailureIsAnInternalError) {
  with_failing("ibv_alloc_pd", "EIO", DAT_INTERNAL_ERROR,
               [&] { return dat::pz_create(ia, &created); });
}

OUR_CHOICE(Shortage, OfLockableMemoryRefusesOnlyWhatDoesNotFit) {
  const Memory large = ia.new_memory(1 << 20);
  dat::lmr_free(large.handle);
  const Fault limit("limit memlock=256K");
  Memory memory;
  create_lmr(ia, DAT_MEM_TYPE_VIRTUAL, {large.data}, large.size, ia.pz, DAT_MEM_PRIV_ALL_FLAG,
             memory)
      .gives(out_of(DAT_RESOURCE_MEMORY_REGION));
  ia.new_memory();
}

OUR_CHOICE(Shortage, OfThreadsLeavesNobodyToHandleErrors) {
  pthread_attr_t impossible;
  pthread_attr_init(&impossible);
  pthread_attr_setstacksize(&impossible, SIZE_MAX / 4);
  pthread_setattr_default_np(&impossible);
  mark_provoked();
  open().gives(out_of(DAT_RESOURCE_ERROR_HANDLER));
}

OUR_CHOICE(Shortage, OfPortsLeavesNoQualifier) {
  with_failing("rdma_bind_addr", "EADDRNOTAVAIL", DAT_CONN_QUAL_UNAVAILABLE, [&] {
    DAT_CONN_QUAL qualifier = 0;
    return dat::psp_create_any(server_ia, &qualifier, listener.evd, DAT_PSP_CONSUMER_FLAG,
                               &created);
  });
}

OUR_CHOICE(Shortage, AtAConnectLeavesTheEndpointUnconnected) {
  const Ep twin(ia);
  const auto exhausted = [](const std::function<Result()>& attempt) {
    with_failing("rdma_create_id", "ENOMEM", DAT_INSUFFICIENT_RESOURCES, attempt);
  };
  exhausted([&] { return client.connect(listener); });
  connect();
  exhausted([&] {
    return dat::ep_dup_connect(twin, client, DAT_TIMEOUT_INFINITE, 0, nullptr, DAT_QOS_BEST_EFFORT);
  });
#if SUITE_DAT == 2
  exhausted([&] {
    return dat::ep_common_connect(twin, Address(address_text(listener.address), listener.qualifier),
                                  DAT_TIMEOUT_INFINITE, 0, nullptr);
  });
#endif
  connect(twin, Ep(server_ia));
}

OUR_CHOICE(Shortage, AtAPostLeavesNothingOutstanding) {
  connect();
  with_failing("ibv_post_recv", "ENOMEM", DAT_INSUFFICIENT_RESOURCES,
               [&] { return server.recv(1); });
  with_failing("ibv_post_send", "ENOMEM", DAT_INSUFFICIENT_RESOURCES,
               [&] { return client.send(2); });
  const Srq srq = ia.new_srq();
  with_failing("ibv_post_srq_recv", "ENOMEM", DAT_INSUFFICIENT_RESOURCES,
               [&] { return srq.recv(3); });
  EXPECT_EQ(srq.query().outstanding_dto_count, 0);
  exchange();
}

using Opening = NoIa;

OUR_CHOICE(Opening, SurvivesEachFailureInTurn) {
  const Ia keeps_the_library_loaded;
  for (const char* calls : {"malloc", "ibv_create_*", "rdma_create_*"}) {
    InTurn in_turn(calls);
    in_turn([] {
      DAT_HANDLE async = nullptr;
      return dat::ia_open(8, &async, &created);
    });
    dat::ia_close(created, DAT_CLOSE_GRACEFUL_FLAG);
  }
}

}  // namespace
}  // namespace conformance
