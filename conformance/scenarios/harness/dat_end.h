// One end of a connection, as a DAT 2.0 program makes it. A call that fails throws.
#pragma once

#include <dat2/udat.h>

#include "harness/messages.h"
#include "harness/play.h"

namespace scenarios {

class DatEnd {
 public:
  explicit DatEnd(Partner& partner, DAT_COUNT transfer_events = 2 * kMostMessages);
  DatEnd(const DatEnd&) = delete;
  DatEnd& operator=(const DatEnd&) = delete;
  // Frees each object, and expects a graceful close: so nothing has leaked.
  ~DatEnd();

  // The usual way, up to ESTABLISHED. The server first posts the receives of so many messages.
  void connect();
  void serve(int receives = 0);

  // The steps. listen() and find_listener() meet. request() and accept() begin a new EP.
  void listen(DAT_COUNT backlog = 8);
  void find_listener();
  void request();
  void accept(int receives = 0);
  void disconnect() const;

  void send(int first, int last);
  void write(int first, int last);
  void read(int first, int last);
  void post_receives(int first, int last);

  // The next event must be this one.
  static DAT_EVENT hears(DAT_EVD_HANDLE evd, DAT_EVENT_NUMBER number);
  static void hears_nothing(DAT_EVD_HANDLE evd);
  // The next event must be the completion of this message.
  DAT_DTO_COMPLETION_STATUS status_of(int n) const;
  // The next events must be the completions of these messages, in order.
  void completes(int first, int last, DAT_DTO_COMPLETION_STATUS status = DAT_DTO_SUCCESS) const;
  // Likewise, and their bytes must have arrived.
  void receives(int first, int last);

  // Registers the memory and frees it again. Gives the type of the result.
  DAT_RETURN try_to_register(std::span<std::uint8_t> memory) const;
  // From now on, transfers and connection events share one EVD, which shows their order.
  void merge_streams() { connection = transfers; }

  DAT_IA_HANDLE ia() const { return ia_; }
  DAT_EP_HANDLE ep() const { return eps_.back(); }
  DAT_EP_STATE state() const;
  Messages& messages() { return messages_; }

  DAT_EVD_HANDLE async = nullptr;
  DAT_EVD_HANDLE transfers = nullptr;
  DAT_EVD_HANDLE connection = nullptr;
  DAT_EVD_HANDLE requests = nullptr;

 private:
  DAT_EVD_HANDLE new_evd(DAT_COUNT length, int streams);
  DAT_EP_HANDLE new_ep();
  DAT_RETURN register_memory(std::span<std::uint8_t> memory, DAT_LMR_HANDLE& lmr,
                             DAT_LMR_CONTEXT& local_key, DAT_RMR_CONTEXT& remote_key) const;
  DAT_LMR_TRIPLET local(int n) const;
  DAT_RMR_TRIPLET remote(int n) const;

  Partner& partner_;
  Messages messages_;
  DAT_IA_HANDLE ia_ = nullptr;
  DAT_PZ_HANDLE pz_ = nullptr;
  DAT_LMR_HANDLE lmr_ = nullptr;
  DAT_PSP_HANDLE psp_ = nullptr;
  DAT_LMR_CONTEXT local_key_ = 0;
  DAT_RMR_CONTEXT remote_key_ = 0;
  std::vector<DAT_EVD_HANDLE> evds_;
  std::vector<DAT_EP_HANDLE> eps_;
  RemoteMemory remote_;
};

// Node 2's part when it only has to be there: it takes a connection, and stays until they meet.
Part dat_server(int receives = 0);

}  // namespace scenarios
