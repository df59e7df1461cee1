// usage: verbs_walk SEED STEPS
//
// A random walk of verbs operations, good and bad, that prints one line of results for each. It
// waits for every operation, and prints no key, address or QP number, so that two devices that
// behave alike print the same.
#include <cstdio>
#include <random>
#include <string>

#include "bench.h"

namespace verbs_suite {
namespace {

class Walk : Bench {
 public:
  explicit Walk(std::uint32_t seed) : random_(seed) {
    std::tie(ends_[0], ends_[1]) = pair({}, kTerms);
    for (Region& slot : regions_) slot = region();
    for (const ibv_qp_type type : {IBV_QPT_RC, IBV_QPT_UC, IBV_QPT_UD})
      spares_.push_back(end({.type = type}));
  }

  void step() {
    constexpr void (Walk::*kSteps[])() = {
        &Walk::send,         &Walk::send,       &Walk::one_sided,  &Walk::one_sided,
        &Walk::one_sided,    &Walk::reregister, &Walk::use_window, &Walk::modify_spare,
        &Walk::modify_spare, &Walk::resize_cq};
    if (one_in(2)) std::swap(ends_[0], ends_[1]);
    (this->*kSteps[below(std::size(kSteps))])();
    std::printf(" memory=%016lx\n", digest());
  }

 private:
  static constexpr Terms kTerms{.rnr_retry = 0};

  // Not a standard distribution, whose results differ between libraries.
  std::uint32_t below(std::size_t bound) { return static_cast<std::uint32_t>(random_() % bound); }
  bool one_in(std::uint32_t many) { return below(many) == 0; }

  std::uint32_t any_length() {
    return one_in(2) ? 1 + below(64) : 1024 * (1 + below(3)) - 1 + below(3);
  }

  // Up to three parts of the end's own region, which do not overlap.
  std::vector<ibv_sge> split(const End& owner, std::uint32_t length) {
    std::vector<ibv_sge> segments;
    for (std::uint32_t lane = 0; length > 0; ++lane) {
      const std::uint32_t part = lane == 2 || one_in(2) ? length : 1 + below(length);
      segments.push_back(owner.segment(part, lane * 5000 + below(100) * 8));
      length -= part;
    }
    return segments;
  }

  void send() {
    const auto& [from, to] = ends_;
    const std::uint32_t length = one_in(10) ? 0 : any_length();
    Work work(one_in(3) ? IBV_WR_SEND_WITH_IMM : IBV_WR_SEND, split(from, length));
    work.wr.imm_data = below(1000);
    if (length <= 64 && one_in(2)) work.flags(IBV_SEND_INLINE | IBV_SEND_SIGNALED);
    const bool posted = !one_in(15);
    const std::uint32_t room =
        length > 0 && length <= 64 && one_in(8) ? length - 1 : length + below(9);
    std::printf("send opcode=%d length=%u room=%d", work.wr.opcode, length,
                posted ? static_cast<int>(room) : -1);
    if (posted) must(to.try_receive(split(to, room)), "ibv_post_recv");
    const bool succeeded = carry_out(from, work);
    if (posted) show_arrival(to.received());
    if (!succeeded) reconnect();
  }

  void one_sided() {
    constexpr ibv_wr_opcode kOpcodes[] = {IBV_WR_RDMA_WRITE, IBV_WR_RDMA_WRITE_WITH_IMM,
                                          IBV_WR_RDMA_READ, IBV_WR_ATOMIC_FETCH_AND_ADD,
                                          IBV_WR_ATOMIC_CMP_AND_SWP};
    const auto& [from, to] = ends_;
    const ibv_wr_opcode opcode = kOpcodes[below(std::size(kOpcodes))];
    const bool atomic = opcode >= IBV_WR_ATOMIC_CMP_AND_SWP;
    const std::uint32_t length = atomic ? 8 : any_length();
    const Region& target = regions_[below(std::size(regions_))];
    const std::uint32_t offset = one_in(10) ? kRegionSize - 8 * below(4) : 8 * below(1500);
    const bool wrong_key = one_in(20);
    Work work(opcode, atomic ? std::vector{from.segment(8)} : split(from, length));
    work.at(target.address(offset), target.mr->rkey ^ (wrong_key ? 1 : 0));
    if (atomic) {
      work.wr.wr.atomic.compare_add =
          offset < kRegionSize && one_in(2) ? target.word(offset) : random_();
      work.wr.wr.atomic.swap = random_();
    } else if (!wrong_key && one_in(25)) {
      work.segments[0].addr = from.address() - 8;
    }
    std::printf("rdma opcode=%d length=%u offset=%u wrong_key=%d", opcode, length, offset,
                wrong_key);
    if (opcode == IBV_WR_RDMA_WRITE_WITH_IMM) must(to.try_receive({}), "ibv_post_recv");
    if (!carry_out(from, work)) return reconnect();
    if (opcode == IBV_WR_RDMA_WRITE_WITH_IMM) show_arrival(to.received());
  }

  void reregister() {
    Region& slot = regions_[below(std::size(regions_))];
    const unsigned access = one_in(2) ? kFullAccess : below(32);
    ibv_mr* fresh = ibv_reg_mr(pd, slot.bytes.data(), kRegionSize, access);
    std::printf("register access=%u errno=%d", access, fresh != nullptr ? 0 : errno);
    if (fresh != nullptr)
      must(destroy(std::exchange(slot.mr, own(fresh, ibv_dereg_mr))), "ibv_dereg_mr");
  }

  // Binds a window, perhaps invalidates it from either end, and writes or reads through it.
  void use_window() {
    const auto& [user, owner] = ends_;
    const Region& target = regions_[below(std::size(regions_))];
    const std::uint32_t offset = below(8000);
    const unsigned access = 2 * (1 + below(3));  // Remote write, remote read, or both
    const std::uint32_t invalidation = below(4);
    ibv_mw* mw = window(IBV_MW_TYPE_2);
    const Work bind(mw, target, offset, 4096, access);
    const std::uint32_t key = bind.wr.bind_mw.rkey;
    std::printf("window access=%u invalidation=%u", access, invalidation);
    bool going = carry_out(owner, bind);
    if (going && invalidation == 1)
      going = carry_out(owner, Work(IBV_WR_LOCAL_INV, {}).invalidating(key));
    if (going && invalidation == 2) {
      owner.receive();
      going = carry_out(user, user.work(IBV_WR_SEND_WITH_INV).invalidating(key));
      show_arrival(owner.received());
    }
    const ibv_wr_opcode opcode = one_in(2) ? IBV_WR_RDMA_WRITE : IBV_WR_RDMA_READ;
    going =
        going && carry_out(user, user.work(opcode, any_length()).at(target.address(offset), key));
    must(destroy(mw), "ibv_dealloc_mw");
    if (!going) reconnect();
  }

  void modify_spare() {
    constexpr unsigned kToggles[] = {IBV_QP_ACCESS_FLAGS,
                                     IBV_QP_PKEY_INDEX,
                                     IBV_QP_PORT,
                                     IBV_QP_QKEY,
                                     IBV_QP_PATH_MTU,
                                     IBV_QP_TIMEOUT,
                                     IBV_QP_RETRY_CNT,
                                     IBV_QP_RNR_RETRY,
                                     IBV_QP_RQ_PSN,
                                     IBV_QP_SQ_PSN,
                                     IBV_QP_MAX_QP_RD_ATOMIC,
                                     IBV_QP_MIN_RNR_TIMER,
                                     IBV_QP_MAX_DEST_RD_ATOMIC,
                                     IBV_QP_DEST_QPN};
    const End& spare = spares_[below(spares_.size())];
    must(comes_true([&] { return spare.query().sq_draining == 0; }) ? 0 : ETIMEDOUT, "draining");
    const ibv_qp_state from = spare.state();
    const auto to = static_cast<ibv_qp_state>(one_in(2) ? (from + 1) % 7 : below(7));
    unsigned mask = to == from + 1 ? required_mask(spare.qp->qp_type, to) : unsigned{IBV_QP_STATE};
    if (one_in(2)) mask ^= kToggles[below(std::size(kToggles))];
    ibv_qp_attr change = attributes(to, spare.qp->qp_num);
    const int error = ibv_modify_qp(spare.qp, &change, static_cast<int>(mask));
    std::printf("modify type=%d from=%d to=%d mask=%#x errno=%d state=%d", spare.qp->qp_type, from,
                to, mask, error, spare.state());
  }

  void resize_cq() {
    const int size = static_cast<int>(below(200));
    const int error = ibv_resize_cq(ends_[0].send_cq, size);
    std::printf("resize size=%d errno=%d holds=%d", size, error, ends_[0].send_cq->cqe >= size);
  }

  static bool carry_out(const End& from, const Work& work) {
    from.post(work);
    const ibv_wc done = from.sent();
    std::printf(" [%s]", ibv_wc_status_str(done.status));
    if (done.status == IBV_WC_SUCCESS) std::printf(" completed=%d", done.opcode);
    return done.status == IBV_WC_SUCCESS;
  }

  static void show_arrival(const ibv_wc& wc) {
    std::printf(" arrival [%s]", ibv_wc_status_str(wc.status));
    if (wc.status != IBV_WC_SUCCESS) return;
    std::printf(" opcode=%d length=%u", wc.opcode, wc.byte_len);
    if (wc.wc_flags & IBV_WC_WITH_IMM) std::printf(" immediate=%u", wc.imm_data);
  }

  // With new QPs, so that nothing of the old connection can still be on its way to them.
  void reconnect() {
    for (const End& old : ends_) {
      for (void* part : std::vector<void*>{old.qp, old.send_cq, old.receive_cq, old.mr})
        must(destroy(part), "destroying");
    }
    std::tie(ends_[0], ends_[1]) = pair({}, kTerms);
  }

  std::uint64_t digest() const {
    std::uint64_t sum = 0;
    for (const Region& part :
         {Region(ends_[0]), Region(ends_[1]), regions_[0], regions_[1], regions_[2]}) {
      const std::uint64_t* words = &part.word();
      for (std::uint32_t i = 0; i < kRegionSize / 8; ++i) sum = sum * 0x100000001b3 + words[i];
    }
    return sum;
  }

  std::mt19937 random_;
  End ends_[2];
  Region regions_[3];
  std::vector<End> spares_;
};

}  // namespace
}  // namespace verbs_suite

int main(int argc, char** argv) try {
  verbs_suite::must(argc == 3 ? 0 : EINVAL, "usage: verbs_walk SEED STEPS");
  verbs_suite::Walk walk(static_cast<std::uint32_t>(std::stoul(argv[1])));
  for (int steps = std::stoi(argv[2]); steps > 0; --steps) walk.step();
  return 0;
} catch (const std::exception& error) {
  std::fprintf(stderr, "%s\n", error.what());
  return 1;
}
