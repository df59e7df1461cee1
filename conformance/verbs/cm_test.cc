// rdma_cm. Both ends are on this node, each with an event channel of its own.
#include <arpa/inet.h>
#include <fcntl.h>
#include <linux/capability.h>
#include <rdma/rdma_cma.h>
#include <rdma/rsocket.h>
#include <sys/syscall.h>

#include <cstring>
#include <ctime>
#include <future>

#include "children.h"
#include "suite.h"

namespace verbs_suite {
namespace {

struct Address {
  Address(const char* ip, std::uint16_t port = 0) : ipv6{.sin6_port = port} {
    ipv6.sin6_family = std::strchr(ip, ':') != nullptr ? AF_INET6 : AF_INET;
    void* bytes =
        ipv6.sin6_family == AF_INET ? static_cast<void*>(&ipv4.sin_addr) : &ipv6.sin6_addr;
    must(inet_pton(ipv6.sin6_family, ip, bytes) == 1 ? 0 : EINVAL, ip);
  }
  operator sockaddr*() { return &any; }

  union {
    sockaddr any;
    sockaddr_in ipv4;
    sockaddr_in6 ipv6;
  };
};

// An event, with what outlasts its acknowledgement.
struct Event : rdma_cm_event {
  std::string data;
};

int error_of(int result) { return result == 0 ? 0 : errno; }

class Cm : public Verbs {
 protected:
  rdma_event_channel* channel() {
    return own(rdma_create_event_channel(), rdma_destroy_event_channel);
  }

  rdma_cm_id* id(rdma_event_channel* events, rdma_port_space space = RDMA_PS_TCP) {
    rdma_cm_id* made = nullptr;
    must(rdma_create_id(events, &made, nullptr, space), "rdma_create_id");
    return own(made, rdma_destroy_id);
  }

  // Throws if the next event is of another type.
  Event await(rdma_event_channel* events, rdma_cm_event_type type) {
    must(is_readable(events->fd, kPatience) ? 0 : ETIMEDOUT, rdma_event_str(type));
    rdma_cm_event* next = nullptr;
    must(rdma_get_cm_event(events, &next), "rdma_get_cm_event");
    const rdma_conn_param& carried = next->param.conn;  // Which starts as the UD one does
    Event copy{*next, {static_cast<const char*>(carried.private_data), carried.private_data_len}};
    rdma_ack_cm_event(next);
    if (copy.event == RDMA_CM_EVENT_CONNECT_REQUEST) own(copy.id, rdma_destroy_id);
    must(copy.event == type ? 0 : EPROTO, rdma_event_str(copy.event));
    return copy;
  }

  std::uint16_t listen_on(Address address, rdma_port_space space = RDMA_PS_TCP) {
    listener = id(passive, space);
    must(rdma_bind_addr(listener, address), "rdma_bind_addr");
    must(rdma_listen(listener, 8), "rdma_listen");
    return rdma_get_src_port(listener);
  }

  void route_to(Address address, rdma_port_space space = RDMA_PS_TCP) {
    client = id(active, space);
    Address source = address;
    source.ipv4.sin_port = 0;
    must(rdma_resolve_addr(client, source, address, 2000), "rdma_resolve_addr");
    await(active, RDMA_CM_EVENT_ADDR_RESOLVED);
    must(rdma_resolve_route(client, 2000), "rdma_resolve_route");
    await(active, RDMA_CM_EVENT_ROUTE_RESOLVED);
  }

  // librdmacm has a context of its own, so everything is made afresh on that.
  End equip(rdma_cm_id* owner) {
    ibv_pd* domain = own(ibv_alloc_pd(owner->verbs), ibv_dealloc_pd);
    End made{region(kFullAccess, domain)};
    for (ibv_cq** queue : {&made.send_cq, &made.receive_cq}) {
      *queue = own(ibv_create_cq(owner->verbs, 16, nullptr, nullptr, 0), ibv_destroy_cq);
    }
    ibv_qp_init_attr wanted{.send_cq = made.send_cq,
                            .recv_cq = made.receive_cq,
                            .cap = {8, 8, 1, 1},
                            .qp_type = owner->qp_type};
    must(rdma_create_qp(owner, domain, &wanted), "rdma_create_qp");
    made.qp = own(owner->qp, ibv_destroy_qp);
    return made;
  }

  static rdma_conn_param offer(const std::string& data = {}) {
    return {.private_data = data.data(),
            .private_data_len = static_cast<std::uint8_t>(data.size()),
            .responder_resources = 2,
            .initiator_depth = 2,
            .retry_count = 6,
            .rnr_retry_count = 7};
  }

  Event request(rdma_conn_param parameters = offer()) {
    a = equip(client);
    must(rdma_connect(client, &parameters), "rdma_connect");
    Event asked = await(passive, RDMA_CM_EVENT_CONNECT_REQUEST);
    server = asked.id;
    return asked;
  }

  Event accept(rdma_conn_param parameters = offer()) {
    b = equip(server);
    must(rdma_accept(server, &parameters), "rdma_accept");
    Event answer = await(active, RDMA_CM_EVENT_ESTABLISHED);
    if (server->qp_type != IBV_QPT_UD) await(passive, RDMA_CM_EVENT_ESTABLISHED);
    return answer;
  }

  void prepare() { route_to({own_ip, listen_on(own_ip)}); }
  void establish() {
    prepare();
    request();
    accept();
  }

  template <typename T>
  static int set(rdma_cm_id* subject, int option, T value) {
    return error_of(rdma_set_option(subject, RDMA_OPTION_ID, option, &value, sizeof value));
  }

  // The status of a rejection.
  const int by_its_program = is_iwarp() ? -ECONNRESET : 28;
  const int for_no_listener = is_iwarp() ? -ECONNREFUSED : 8;

  const char* const own_ip = must(std::getenv("FABRIC_ADDR"), "FABRIC_ADDR");
  rdma_event_channel* const active = channel();
  rdma_event_channel* const passive = channel();
  rdma_cm_id* listener = nullptr;
  rdma_cm_id* client = nullptr;
  rdma_cm_id* server = nullptr;
  End a;
  End b;
};

TEST_F(Cm, ConnectsWithPrivateDataAndTerms) {
  prepare();
  const std::string question(56, 'q');
  const std::string answer(196, 'a');
  rdma_conn_param terms = offer(question);
  terms.initiator_depth = 3;
  const Event asked = request(terms);
  EXPECT_EQ(asked.listen_id, listener);
  EXPECT_EQ(asked.data, question);
  EXPECT_EQ(asked.param.conn.responder_resources, 3);
  EXPECT_EQ(asked.param.conn.initiator_depth, 2);
  EXPECT_EQ(asked.param.conn.qp_num, a.qp->qp_num);
  EXPECT_EQ(rdma_get_dst_port(server), rdma_get_src_port(client));
  EXPECT_EQ(accept(offer(answer)).data, answer);
  EXPECT_TRUE(delivers(a, b));
  EXPECT_EQ(b.run(b.work(IBV_WR_RDMA_READ).at(a)), IBV_WC_SUCCESS);
}

TEST_F(Cm, PrivateDataIsPaddedWithZerosAndHasALimitExceptOnIwarp) {
  prepare();
  if (is_iwarp()) {
    const std::string most(255, 'x');
    EXPECT_EQ(request(offer("hi")).data, "hi");
    EXPECT_EQ(accept(offer(most)).data, most);
    return;
  }
  const std::string excess(197, 'x');
  rdma_conn_param too_long = offer(excess);
  EXPECT_EQ(request(offer("hi")).data, "hi" + std::string(54, '\0'));
  EXPECT_EQ(error_of(rdma_reject(server, excess.data(), 149)), EINVAL);
  route_to({own_ip, rdma_get_src_port(listener)});
  too_long.private_data_len = 57;
  EXPECT_EQ(error_of(rdma_connect(client, &too_long)), EINVAL);
}

TEST_F(Cm, ARejectionCarriesItsReasonAndData) {
  prepare();
  request();
  ASSERT_EQ(rdma_reject(server, "no", 2), 0);
  const Event refusal = await(active, RDMA_CM_EVENT_REJECTED);
  EXPECT_EQ(refusal.status, by_its_program);
  EXPECT_EQ(refusal.data, "no" + std::string(is_iwarp() ? 0 : 146, '\0'));
}

TEST_F(Cm, APortWithoutAListenerRejects) {
  route_to({own_ip, htons(9)});
  equip(client);
  ASSERT_EQ(rdma_connect(client, nullptr), 0);
  EXPECT_EQ(await(active, RDMA_CM_EVENT_REJECTED).status, for_no_listener);
}

// As qperf's server does, which names its port first, and perftest's, which has not even bound it.
// On the kernel, as on strict, nothing stands in for the network's delay.
TEST_F(Cm, AListenerThatIsOnItsWayIsWaitedFor) {
  for (const bool bound : {true, false}) {
    listener = id(passive);
    ASSERT_EQ(rdma_bind_addr(listener, Address(own_ip)), 0);
    Address address(own_ip, rdma_get_src_port(listener));
    route_to(address);
    if (!bound) must(destroy(std::exchange(listener, id(passive))), "rdma_destroy_id");
    equip(client);
    ASSERT_EQ(rdma_connect(client, nullptr), 0);
    if (on_kernel() || kind() == Kind::kStrict) {
      EXPECT_EQ(await(active, RDMA_CM_EVENT_REJECTED).status, for_no_listener);
      continue;
    }
    for (const std::clock_t start = std::clock(); std::clock() - start < CLOCKS_PER_SEC / 50;) {
      ASSERT_FALSE(is_readable(active->fd, Milliseconds(0))) << "within 20 ms of work";
    }
    if (!bound) must(rdma_bind_addr(listener, address), "rdma_bind_addr");
    ASSERT_EQ(rdma_listen(listener, 1), 0);
    EXPECT_EQ(await(passive, RDMA_CM_EVENT_CONNECT_REQUEST).listen_id, listener);
  }
}

TEST_F(Cm, APortThatIsOnlyBoundRejectsWhetherItsOwnerSleepsOrSpins) {
  for (const bool spins : {false, true}) {
    listener = id(passive);
    ASSERT_EQ(rdma_bind_addr(listener, Address(own_ip)), 0);
    route_to({own_ip, rdma_get_src_port(listener)});
    equip(client);
    ASSERT_EQ(rdma_connect(client, nullptr), 0);
    for (const std::clock_t start = std::clock(); spins && !is_readable(active->fd, {});) {
      ASSERT_LT(std::clock() - start, kPatience.count() * (CLOCKS_PER_SEC / 1000));
    }
    EXPECT_EQ(await(active, RDMA_CM_EVENT_REJECTED).status, for_no_listener);
  }
}

TEST_F(Cm, AnIdCanBeDestroyedWhileItsRequestHasNoAnswer) {
  route_to({own_ip, htons(9)});
  equip(client);
  ASSERT_EQ(rdma_connect(client, nullptr), 0);
  ASSERT_EQ(destroy(client), 0);
  EXPECT_FALSE(is_readable(active->fd, kGlance));
}

TEST_F(Cm, DestroyingAnUnansweredRequestRejectsIt) {
  prepare();
  request();
  ASSERT_EQ(destroy(server), 0);
  EXPECT_EQ(await(active, RDMA_CM_EVENT_REJECTED).status, by_its_program);
}

TEST_F(Cm, AnAcceptThatFailsRejects) {
  prepare();
  request();
  b = equip(server);
  const std::string excess(197, 'x');
  rdma_conn_param too_long = offer(excess);
  if (is_iwarp())
    must(destroy(std::exchange(server->qp, nullptr)), "ibv_destroy_qp");  // It has room.
  EXPECT_EQ(error_of(rdma_accept(server, &too_long)), EINVAL);
  EXPECT_EQ(await(active, RDMA_CM_EVENT_REJECTED).status, by_its_program);
}

TEST_F(Cm, NoTimewaitExitFollowsARejection) {
  prepare();
  rdma_conn_param terms = offer();
  terms.qp_num = end().qp->qp_num;
  ASSERT_EQ(rdma_connect(client, &terms), 0);
  server = await(passive, RDMA_CM_EVENT_CONNECT_REQUEST).id;
  b = equip(server);
  ASSERT_EQ(rdma_accept(server, nullptr), 0);
  await(active, RDMA_CM_EVENT_CONNECT_RESPONSE);
  ASSERT_EQ(rdma_reject(server, nullptr, 0), 0);
  await(active, RDMA_CM_EVENT_REJECTED);

  // This one's timewait begins later, so it is the clock.
  establish();
  ASSERT_EQ(rdma_disconnect(server), 0);
  await(active, RDMA_CM_EVENT_DISCONNECTED);
  ASSERT_EQ(rdma_disconnect(client), 0);
  EXPECT_EQ(await(active, RDMA_CM_EVENT_TIMEWAIT_EXIT).id, client);
}

TEST_F(Cm, ARouteNeedsATimeout) {
  client = id(active);
  ASSERT_EQ(rdma_resolve_addr(client, Address(own_ip), Address(own_ip), 2000), 0);
  await(active, RDMA_CM_EVENT_ADDR_RESOLVED);
  EXPECT_EQ(error_of(rdma_resolve_route(client, 0)), EINVAL);
  EXPECT_EQ(rdma_resolve_route(client, 1), 0);
  await(active, RDMA_CM_EVENT_ROUTE_RESOLVED);
}

// Capabilities belong to a thread. The kernel takes no command on a channel that was opened with
// others, so each bind has a channel of its own.
TEST_F(Cm, APortBelow1024NeedsTheCapability) {
  const auto bind_to = [](std::uint16_t port, rdma_port_space space) {
    rdma_cm_id* own_id = nullptr;
    must(rdma_create_id(nullptr, &own_id, nullptr, space), "rdma_create_id");
    const int error = error_of(rdma_bind_addr(own_id, Address("0.0.0.0", htons(port))));
    must(rdma_destroy_id(own_id), "rdma_destroy_id");
    return error;
  };
  std::async(std::launch::async, [&] {
    __user_cap_header_struct header{.version = _LINUX_CAPABILITY_VERSION_3};
    __user_cap_data_struct sets[_LINUX_CAPABILITY_U32S_3]{};
    ASSERT_EQ(syscall(SYS_capget, &header, sets), 0);
    const bool privileged = (sets[0].effective & CAP_TO_MASK(CAP_NET_BIND_SERVICE)) != 0;
    EXPECT_EQ(bind_to(1023, RDMA_PS_TCP), privileged ? 0 : EACCES);
    sets[0].effective &= ~CAP_TO_MASK(CAP_NET_BIND_SERVICE);
    ASSERT_EQ(syscall(SYS_capset, &header, sets), 0);
    for (const rdma_port_space space : {RDMA_PS_TCP, RDMA_PS_UDP}) {
      EXPECT_EQ(bind_to(1023, space), EACCES);
      EXPECT_EQ(bind_to(1024, space), 0);
    }
  }).get();
}

TEST_F(Cm, ADisconnectReachesBothEndsFlushesAndEndsInTimewait) {
  establish();
  a.receive();
  ASSERT_EQ(rdma_disconnect(client), 0);
  EXPECT_EQ(a.received().status, IBV_WC_WR_FLUSH_ERR);
  await(passive, RDMA_CM_EVENT_DISCONNECTED);
  EXPECT_EQ(b.state(), IBV_QPS_RTS) << "until its own program disconnects";
  ASSERT_EQ(rdma_disconnect(server), 0);
  await(active, RDMA_CM_EVENT_DISCONNECTED);
  EXPECT_EQ(await(active, RDMA_CM_EVENT_TIMEWAIT_EXIT).id, client);
  EXPECT_EQ(await(passive, RDMA_CM_EVENT_TIMEWAIT_EXIT).id, server);
}

TEST_F(Cm, AConnectionOutlivesItsListenerButNotItsId) {
  establish();
  ASSERT_EQ(destroy(listener), 0);
  EXPECT_TRUE(delivers(a, b));
  ASSERT_EQ(destroy(client), 0);
  EXPECT_EQ(await(passive, RDMA_CM_EVENT_DISCONNECTED).id, server);
}

TEST_F(Cm, CallsOutOfOrderAreRefused) {
  rdma_cm_id* fresh = id(active);

  EXPECT_EQ(error_of(rdma_reject(fresh, nullptr, 0)), EINVAL);
  ASSERT_EQ(rdma_bind_addr(fresh, Address(own_ip)), 0);
  EXPECT_EQ(error_of(rdma_bind_addr(fresh, Address(own_ip))), EINVAL);
  EXPECT_EQ(error_of(rdma_resolve_route(fresh, 100)), EINVAL);
  EXPECT_EQ(error_of(rdma_connect(fresh, nullptr)), EINVAL);
  EXPECT_EQ(error_of(rdma_disconnect(fresh)), EINVAL);
}

TEST_F(Cm, APortBelongsToOneIdInEachSpace) {
  const std::uint16_t port = listen_on(own_ip);
  EXPECT_EQ(error_of(rdma_bind_addr(id(active), Address(own_ip, port))), EADDRINUSE);
  EXPECT_EQ(error_of(rdma_bind_addr(id(active), Address("0.0.0.0", port))), EADDRNOTAVAIL);
  EXPECT_EQ(rdma_bind_addr(id(active, RDMA_PS_UDP), Address(own_ip, port)), 0);
  ASSERT_EQ(destroy(listener), 0);
  EXPECT_EQ(rdma_bind_addr(id(active), Address(own_ip, port)), 0);
  EXPECT_EQ(error_of(rdma_bind_addr(id(active), Address("203.0.113.1"))), EADDRNOTAVAIL);
}

TEST_F(Cm, AnotherProcessesWildcardIsNotAnAddressInUse) {
  for (const char* ip : {own_ip, "0.0.0.0"}) {
    const std::uint16_t port = listen_on(ip);
    const int wanted = ip == own_ip ? EADDRINUSE : EADDRNOTAVAIL;
    const pid_t child = fork_to(
        [&] { return error_of(rdma_bind_addr(id(channel()), Address(own_ip, port))) == wanted; });
    EXPECT_EQ(status_of(child), 0) << ip;
  }
}

TEST_F(Cm, OnlyANodesOwnAddressPicksADevice) {
  for (const char* ip : {"0.0.0.0", "127.0.0.1", own_ip}) {
    listen_on(ip);
    EXPECT_EQ(listener->verbs != nullptr, ip == own_ip) << ip;
  }
}

TEST_F(Cm, ReuseAddrSharesAPortUntilSomebodyListens) {
  std::uint16_t port = 0;
  for (int i = 0; i < 2; ++i) {
    listener = id(passive);
    ASSERT_EQ(set(listener, RDMA_OPTION_ID_REUSEADDR, 1), 0);
    ASSERT_EQ(rdma_bind_addr(listener, Address(own_ip, port)), 0);
    port = rdma_get_src_port(listener);
  }
  EXPECT_EQ(error_of(rdma_listen(listener, 1)), EADDRINUSE);
}

TEST_F(Cm, OptionsReachTheQp) {
  client = id(active);
  ASSERT_EQ(set(client, RDMA_OPTION_ID_TOS, std::uint8_t{0x20}), 0);
  ASSERT_EQ(set(client, RDMA_OPTION_ID_ACK_TIMEOUT, std::uint8_t{20}), 0);
  EXPECT_EQ(set(client, RDMA_OPTION_ID_TOS, 0), EINVAL) << "a value of the wrong size";
  EXPECT_EQ(set(client, 99, 0), ENOSYS);
  ASSERT_EQ(rdma_resolve_addr(client, Address(own_ip), Address(own_ip, listen_on(own_ip)), 2000),
            0);
  await(active, RDMA_CM_EVENT_ADDR_RESOLVED);
  ASSERT_EQ(rdma_resolve_route(client, 2000), 0);
  await(active, RDMA_CM_EVENT_ROUTE_RESOLVED);
  request();
  accept();
  EXPECT_EQ(a.query().timeout, 20);
  EXPECT_EQ(a.query().ah_attr.grh.traffic_class, 0x20);
}

TEST_F(Cm, TheIpv6WildcardTakesIpv4UnlessAfOnly) {
  route_to({own_ip, listen_on("::")});
  request();
  accept();
  EXPECT_TRUE(delivers(a, b));

  rdma_cm_id* narrow = id(passive);
  ASSERT_EQ(set(narrow, RDMA_OPTION_ID_AFONLY, 1), 0);
  ASSERT_EQ(rdma_bind_addr(narrow, Address("::")), 0);
  ASSERT_EQ(rdma_listen(narrow, 1), 0);
  route_to({own_ip, rdma_get_src_port(narrow)});
  equip(client);
  ASSERT_EQ(rdma_connect(client, nullptr), 0);
  EXPECT_EQ(await(active, RDMA_CM_EVENT_REJECTED).status,
            on_kernel() ? by_its_program : for_no_listener);
}

TEST_F(Cm, ConnectsOverIpv6) {
  if (on_kernel()) GTEST_SKIP() << "the rxe back end gives its nodes no IPv6 address";
  ibv_gid global{};
  for (int index = 0; global.raw[0] != 0xfd; ++index) {
    ASSERT_EQ(ibv_query_gid(context, 1, index, &global), 0);
  }
  char ip[INET6_ADDRSTRLEN];
  inet_ntop(AF_INET6, global.raw, ip, sizeof ip);
  route_to({ip, listen_on(ip)});
  request();
  EXPECT_EQ(rdma_get_peer_addr(server)->sa_family, AF_INET6);
  accept();
  EXPECT_TRUE(delivers(a, b));
}

TEST_F(Cm, MigrationTakesUnreadEventsAlong) {
  rdma_event_channel* other = channel();
  client = id(active);
  ASSERT_EQ(rdma_resolve_addr(client, Address(own_ip), Address(own_ip), 2000), 0);
  ASSERT_TRUE(is_readable(active->fd, kPatience));
  ASSERT_EQ(rdma_migrate_id(client, other), 0);
  EXPECT_FALSE(is_readable(active->fd, kGlance));
  EXPECT_EQ(await(other, RDMA_CM_EVENT_ADDR_RESOLVED).id, client);
}

TEST_F(Cm, AChannelCanBeNonBlocking) {
  ASSERT_EQ(fcntl(active->fd, F_SETFL, O_NONBLOCK), 0);
  rdma_cm_event* none = nullptr;
  EXPECT_EQ(error_of(rdma_get_cm_event(active, &none)), EAGAIN);
}

TEST_F(Cm, AnIdWithoutAChannelIsSynchronous) {
  client = id(nullptr);
  ASSERT_EQ(rdma_resolve_addr(client, Address(own_ip), Address(own_ip, listen_on(own_ip)), 2000),
            0);
  ASSERT_EQ(rdma_resolve_route(client, 2000), 0);
  a = equip(client);
  auto connecting = std::async(std::launch::async, rdma_connect, client, nullptr);
  server = await(passive, RDMA_CM_EVENT_CONNECT_REQUEST).id;
  b = equip(server);
  ASSERT_EQ(rdma_accept(server, nullptr), 0);
  ASSERT_EQ(connecting.get(), 0);
  EXPECT_EQ(client->event->event, RDMA_CM_EVENT_ESTABLISHED);
  EXPECT_TRUE(delivers(a, b));
}

TEST_F(Cm, AProgramCanMoveItsOwnQpAndEstablish) {
  prepare();
  const End own_qp = end();
  rdma_conn_param terms = offer();
  terms.qp_num = own_qp.qp->qp_num;
  ASSERT_EQ(rdma_connect(client, &terms), 0);
  server = await(passive, RDMA_CM_EVENT_CONNECT_REQUEST).id;
  b = equip(server);
  ASSERT_EQ(rdma_accept(server, nullptr), 0);
  await(active, RDMA_CM_EVENT_CONNECT_RESPONSE);
  for (const ibv_qp_state state : {IBV_QPS_INIT, IBV_QPS_RTR, IBV_QPS_RTS}) {
    ibv_qp_attr change{.qp_state = state};
    int mask = 0;
    ASSERT_EQ(rdma_init_qp_attr(client, &change, &mask), 0);
    ASSERT_EQ(ibv_modify_qp(own_qp.qp, &change, mask), 0);
  }
  EXPECT_TRUE(delivers(own_qp, b)) << "ahead of the RTU";
  EXPECT_FALSE(is_readable(passive->fd, kGlance));
  EXPECT_FALSE(is_readable(server->verbs->async_fd, {})) << "COMM_EST is only for a QP in RTR";
  ASSERT_EQ(rdma_establish(client), 0);
  await(passive, RDMA_CM_EVENT_ESTABLISHED);
  EXPECT_EQ(error_of(rdma_notify(server, IBV_EVENT_COMM_EST)), EISCONN);
}

TEST_F(Cm, TheUdpSpaceFindsADatagramQp) {
  route_to({own_ip, listen_on(own_ip, RDMA_PS_UDP)}, RDMA_PS_UDP);
  EXPECT_EQ(request(offer("who")).data.substr(0, 3), "who");
  Event answer = accept(offer("me"));
  EXPECT_EQ(answer.data.substr(0, 2), "me");
  EXPECT_EQ(answer.param.ud.qp_num, b.qp->qp_num);
  ibv_ah* address = own(ibv_create_ah(a.qp->pd, &answer.param.ud.ah_attr), ibv_destroy_ah);
  b.receive();
  a.post(a.work().to(address, answer.param.ud.qp_num, answer.param.ud.qkey));
  EXPECT_EQ(b.received().byte_len, kGrhSize + 64);
}

TEST_F(Cm, AMulticastJoinNamesTheGroup) {
  client = id(active, RDMA_PS_UDP);
  Address group("239.1.2.3");
  ASSERT_EQ(rdma_bind_addr(client, Address(own_ip)), 0);
  ASSERT_EQ(rdma_join_multicast(client, group, nullptr), 0);
  const Event joined = await(active, RDMA_CM_EVENT_MULTICAST_JOIN);
  EXPECT_EQ(joined.param.ud.qp_num, 0xffffffU);
  EXPECT_EQ(joined.param.ud.qkey, unsigned{RDMA_UDP_QKEY});
  const ibv_ah_attr& address = joined.param.ud.ah_attr;
  const std::uint8_t first = is_infiniband() ? 239 & 15 : 239;  // IPoIB keeps 28 bits.
  EXPECT_EQ(std::vector(address.grh.dgid.raw + 12, address.grh.dgid.raw + 16),
            (std::vector<std::uint8_t>{first, 1, 2, 3}));
  EXPECT_EQ(address.dlid, is_infiniband() ? kMulticastLid : 0);
  EXPECT_EQ(rdma_leave_multicast(client, group), 0);
  EXPECT_NE(rdma_leave_multicast(client, group), 0);
}

TEST_F(Cm, RsocketsCarryAStream) {
  const int listening = rsocket(AF_INET, SOCK_STREAM, 0);
  Address address(own_ip);
  socklen_t size = sizeof address.ipv4;
  ASSERT_EQ(rbind(listening, address, size), 0);
  ASSERT_EQ(rlisten(listening, 1), 0);
  ASSERT_EQ(rgetsockname(listening, address, &size), 0);
  const std::vector<std::uint8_t> sent = region(0, pd, 300'000).copy(300'000);
  auto sending = std::async(std::launch::async, [&] {
    const int out = rsocket(AF_INET, SOCK_STREAM, 0);
    must(rbind(out, Address(own_ip), size), "rbind");
    must(rconnect(out, address, size), "rconnect");
    EXPECT_EQ(rsend(out, sent.data(), sent.size(), 0), std::ssize(sent));
    char done = 0;
    EXPECT_EQ(rrecv(out, &done, 1, 0), 0);
    rclose(out);
  });
  const int in = raccept(listening, nullptr, nullptr);
  std::vector<std::uint8_t> got(sent.size());
  EXPECT_EQ(rrecv(in, got.data(), got.size(), MSG_WAITALL), std::ssize(sent));
  EXPECT_TRUE(got == sent);
  rclose(in);
  sending.get();
  rclose(listening);
}

}  // namespace
}  // namespace verbs_suite
