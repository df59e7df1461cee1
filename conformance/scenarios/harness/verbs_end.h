// One end of a reliable connection, as a verbs program makes it with rdma_cm.
#pragma once

#include <rdma/rdma_cma.h>

#include "harness/play.h"
#include "harness/verbs_device.h"

namespace scenarios {

struct Tuning {
  std::uint8_t retries = 6;
  std::uint8_t rnr_retries = 7;   // as rdma_cm has it, for the other end's sends
  std::uint8_t ack_timeout = 17;  // 4.096 us times two to this power
  int cq_depth = 2 * kMostMessages;
};

class VerbsEnd : public VerbsDevice {
 public:
  explicit VerbsEnd(Partner& partner, Tuning tuning = {});
  ~VerbsEnd();

  // The usual way, up to ESTABLISHED. The server first posts the receives of so many messages.
  void connect();
  void serve(int receives = 0);

  // The steps. listen() and find_listener() meet. resolve() and accept() begin a new id and QP.
  void listen();
  void find_listener();
  void resolve();
  void request();
  void accept(int receives = 0);
  void disconnect() const;

  // The next rdma_cm event, other than TIMEWAIT_EXIT, must be this one. Gives its status.
  int hears(rdma_cm_event_type type);
  void hears_nothing() const;

  void send(int first, int last) { post(IBV_WR_SEND, first, last); }
  void write(int first, int last) { post(IBV_WR_RDMA_WRITE, first, last); }
  void read(int first, int last) { post(IBV_WR_RDMA_READ, first, last); }
  void post_receives(int first, int last);

  rdma_cm_id* id() const { return ids_.back(); }
  ibv_qp_state qp_state() const;

 private:
  rdma_cm_id* new_id();
  void make_qp();
  rdma_conn_param parameters() const;
  void post(ibv_wr_opcode opcode, int first, int last);

  Partner& partner_;
  Tuning tuning_;
  rdma_event_channel* events_;
  std::vector<rdma_cm_id*> ids_;
  RemoteMemory remote_;
};

// Node 2's part when it only has to be there: it takes a connection, and stays until they meet.
Part verbs_server(int receives = 0, Tuning tuning = {});
// Likewise, when no request is to reach it.
void unvisited_listener(Partner& client);

}  // namespace scenarios
