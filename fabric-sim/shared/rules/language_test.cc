#include "shared/rules/language.h"

#include <gtest/gtest.h>

#include <cerrno>

#include "shared/rules/actions.h"
#include "shared/rules/names.h"
#include "shared/rules/quantity.h"

namespace fabric::rules {
namespace {

using namespace std::chrono_literals;

std::string complaint(const std::string& text) {
  try {
    parse_rule(text);
  } catch (const RuleError& error) {
    return error.what();
  }
  return "accepted";
}

TEST(Language, ReadsEveryKindOfValue) {
  const Rule drop = parse_rule("drop packet=4 attempt=1..2 conn=3.. op=send,write rate=0.25%");
  EXPECT_EQ(drop.where.packet, (Ranges{4, 4}));
  EXPECT_EQ(drop.where.attempt, (Ranges{1, 2}));
  EXPECT_EQ(drop.where.conn, (Ranges{3, Range::kOpen}));
  EXPECT_EQ(drop.where.op, (Set<Op>{Op::kSend, Op::kWrite}));
  EXPECT_EQ(drop.when.rate, kAlways / 400);

  EXPECT_EQ(parse_rule("delay by=1.5ms").by, 1500us);
  EXPECT_EQ(parse_rule("throttle to=10MB/s").bits_per_second, 80'000'000U);
  EXPECT_EQ(parse_rule("limit memlock=64KiB max_qp=0").limit(Key::kMemlock), 65536U);
  EXPECT_EQ(parse_rule("fail call=ibv_reg_mr errno=ENOMEM").code, unsigned{ENOMEM});
  EXPECT_EQ(parse_rule("fail call=dat_ep_create return=DAT_INVALID_STATE").code, 0x70000U);
  EXPECT_EQ(parse_rule("fail-completion status=IBV_WC_RETRY_EXC_ERR").code, 12U);
  EXPECT_EQ(parse_rule("reject reason=stale").code, 10U);
  EXPECT_TRUE(parse_rule("overflow-evd stream=cr catastrophic=true").catastrophic);
}

TEST(Language, TheActionDecidesWhatAWordMeans) {
  EXPECT_EQ(parse_rule("drop to=2").where.to, (Ranges{2, 2}));
  EXPECT_EQ(parse_rule("drop message=2").where.message, (Ranges{2, 2}));
  EXPECT_EQ(parse_rule("drop-cm message=rtu").where.cm_message, Set<CmMessage>{CmMessage::kRtu});
  EXPECT_EQ(parse_rule("event type=DEVICE_FATAL").code, 8U);
  EXPECT_EQ(parse_rule("cm-event type=DEVICE_REMOVAL").code, 11U);
}

TEST(Language, WritesEachRuleInOneWay) {
  const std::pair<const char*, const char*> cases[] = {
      {"  DROP\trate=2.50%  op=Write,send\r\n", "drop op=send,write rate=2.5%"},
      {"crash at=1000ms node=2", "crash node=2 at=1s"},
      {"fail nth=2 errno=enomem call=ibv_create_*", "fail call=ibv_create_* errno=ENOMEM nth=2"},
      {"stall by=90s call=*", "stall call=* by=90s"},
      {"reject reason=28", "reject reason=consumer"},
      {"reject reason=77", "reject reason=77"},
      {"limit memlock=0", "limit memlock=0"},
      {"event type=ibv_event_port_err at=0", "event type=PORT_ERR at=0"},
      {"partition to=4,2 from=3,1", "partition from=1,3 to=2,4"},
      {"drop packet=9..,2,1,2..3,12 nth=5,3", "drop packet=1..3,9.. nth=3,5"},
      {"drop node=1,2,3,4,5,6,7,8,9,11", "drop node=1..9,11"},
      {"port-down device=RXE2,rxe0", "port-down device=rxe0,rxe2"},
      {"drop rate=100% conn=2..", "drop conn=2.. rate=100%"},
  };
  for (const auto& [typed, written] : cases) {
    EXPECT_EQ(format_rule(parse_rule(typed)), written);
    EXPECT_EQ(parse_rule(written), parse_rule(typed));
  }
}

TEST(Language, EveryActionHasAnExampleAndHelp) {
  for (const ActionInfo& action : actions()) {
    EXPECT_EQ(&info(action.action), &action) << action.name << " is out of order";
    EXPECT_EQ(parse_rule(action.example).action, action.action);
    EXPECT_NE(rule_help().find(action.summary), std::string::npos);
  }
}

TEST(Language, PointsAtTheWord) {
  EXPECT_EQ(complaint("fail call=ibv_regmr nth=2"),
            "unknown call 'ibv_regmr'; did you mean 'ibv_reg_mr'?\n"
            "    fail call=ibv_regmr nth=2\n"
            "              ^^^^^^^^^");
}

TEST(Language, NamesTheCause) {
  const std::pair<std::string, std::string> cases[] = {
      {" ", "the rule is empty"},
      {"dorp", "unknown action 'dorp'; did you mean 'drop'?"},
      {"overflow", "unknown action 'overflow'; did you mean 'overflow-evd'?"},
      {"drop rte=2%", "unknown key 'rte'; did you mean 'rate'?"},
      {"drop 2%", "'2%' has no key"},
      {"drop rate = 2%", "'rate' has no value"},
      {"drop rate=2", "'2' is not a percentage"},
      {"drop rate=2,5%", "'2,5%' is not a percentage"},
      {"drop rate=101%", "'101%' is more than 100%"},
      {"drop rate=0%", "zero would make the rule do nothing"},
      {"drop nth=0", "'0' is not a whole number from 1"},
      {"drop nth=5..3", "'3' is not a whole number from 5"},
      {"drop nth=99999999999999999999999", "'99999999999999999999999' is not a whole number"},
      {"drop node=251", "'251' is not a whole number from 1 to 250"},
      {"partition tcp=true conn=1", "tcp=true cuts whole nodes off"},
      {"drop from=1,", "'' is not a whole number"},
      {"drop conn=1,3,5,7,9,11,13,15,17", "a list has at most 8 numbers"},
      {"drop device=1", "unknown device '1'; did you mean 'rxe1'?"},
      {"kill node=2 nth=1,3", "kill happens once"},
      {"drop nth=1 nth=2", "'nth' is given twice"},
      {"drop nth=1 after=2", "nth= already says which matches"},
      {"drop by=1s", "'by' makes no sense for drop"},
      {"drop op=recv", "no packet is a recv"},
      {"drop op=send,", "unknown operation ''"},
      {"delay", "delay needs by=DURATION"},
      {"delay by=50", "'50' is not a duration"},
      {"delay by=0.1ns", "'0.1ns' is too small"},
      {"throttle to=10Mb/s", "'10Mb/s' is not a bandwidth"},
      {"partition rate=1%", "'rate' makes no sense for partition"},
      {"hold-completion packet=1", "'packet' makes no sense for hold-completion"},
      {"hold-completion op=ack", "ack and response are packets"},
      {"revoke-key op=send", "only a read, a write or an atomic"},
      {"fail-completion status=SUCCESS", "SUCCESS is not a failure"},
      {"fail call=dat_pz_create errno=ENOMEM", "a DAT call has no errno"},
      {"fail call=* return=DAT_ABORT", "return= is for DAT calls only"},
      {"limit node=1", "limit needs something to limit"},
      {"kill at=1s", "kill needs node="},
      {"kill node=2 nth=1..2", "kill happens once"},
      {"kill node=2 op=send", "here op= chooses the completions to count"},
      {"cm-event type=ADDR_CHANGE at=1s rate=5%", "cm-event with at= happens once"},
      {"\x1b[2J", "unknown action '?[2J'"},
      {std::string(kMaxRuleLength + 1, 'x'), "a rule has at most 1000 characters"},
  };
  for (const auto& [text, start] : cases) EXPECT_EQ(complaint(text).substr(0, start.size()), start);
}

TEST(Backends, RefuseByName) {
  EXPECT_EQ(refusal(parse_rule("drop packet=4"), Backend::kSim), "");
  EXPECT_EQ(refusal(parse_rule("drop from=1 rate=1%"), Backend::kVm), "");
  EXPECT_EQ(refusal(parse_rule("hold-completion conn=1"), Backend::kHca), "");
  EXPECT_TRUE(refusal(parse_rule("drop packet=4"), Backend::kRxe)
                  .starts_with("the rxe back end cannot do drop with packet="));
  EXPECT_TRUE(refusal(parse_rule("partition"), Backend::kHca)
                  .starts_with("the hca back end cannot do partition:"));
}

TEST(Names, AShortEventStandsForEveryFamilyThatHasIt) {
  using Names = std::vector<std::string_view>;
  EXPECT_EQ(event_names("broken"), Names{"DAT_CONNECTION_EVENT_BROKEN"});
  EXPECT_EQ(event_names("ESTABLISHED"),
            (Names{"DAT_CONNECTION_EVENT_ESTABLISHED", "RDMA_CM_EVENT_ESTABLISHED"}));
  EXPECT_EQ(event_names("RDMA_CM_EVENT_ESTABLISHED"), Names{"RDMA_CM_EVENT_ESTABLISHED"});
  EXPECT_THROW(event_names("BORKEN"), std::invalid_argument);
}

TEST(Names, EachLeadsBackToItsValue) {
  for (int i = 0; i <= static_cast<int>(Vocabulary::kBackend); ++i) {
    const auto vocabulary = static_cast<Vocabulary>(i);
    for (const Name& name : names(vocabulary)) {
      EXPECT_EQ(name_of(vocabulary, name.value), name.text);
      EXPECT_EQ(value_of(vocabulary, name.text), name.value);
      if (vocabulary != Vocabulary::kDatEvent) {  // which has two TIMED_OUTs, and is in no rule
        EXPECT_EQ(value_of(vocabulary, short_name(name.text)), name.value);
      }
    }
  }
}

}  // namespace
}  // namespace fabric::rules
