#include "command/launch/adapter.h"

#include <gtest/gtest.h>

#include "command/launch/adapter_keys.h"
#include "command/launch/devinfo.h"
#include "command/launch/files.h"

namespace fabric::launch {
namespace {

using board::Adapter;

std::string sample(const std::string& name) { return read_file(SAMPLES "/" + name + ".txt"); }
AdapterChoice like(const std::string& text, const Words& keys = {}) {
  return choose_adapter(text, "saved", keys);
}
Adapter adapter_like(const std::string& text, const Words& keys = {}) {
  return make_adapter(like(text, keys).description);
}

std::string gid_table(const Adapter& adapter) {
  Words words;
  for (std::uint32_t index = 0; index < adapter.gid_tbl_len; ++index) {
    if (!adapter.gids[index].is_empty())
      words.push_back(std::to_string(index) + ':' + gid_word(adapter.gids[index]));
  }
  return join(words, " ");
}

testing::AssertionResult has_part(const std::string& text, std::string_view part) {
  return testing::AssertionResult(text.find(part) != text.npos) << text;
}
testing::AssertionResult remarks_on(const AdapterChoice& choice, std::string_view part) {
  return has_part(join(choice.remarks, "\n"), part);
}

template <typename... Arguments>
std::string refusal_of(const Arguments&... arguments) {
  try {
    return "accepted: " + choose_adapter(arguments...).description;
  } catch (const std::invalid_argument& error) {
    return error.what();
  }
}
std::string refusal_of_text(const std::string& text) { return refusal_of(text, "saved", Words{}); }

TEST(Adapter, AKindTakesKeys) {
  EXPECT_EQ(choose_adapter(" iwarp \t max_sge=4\n").description, "iwarp max_sge=4");
  const Adapter adapter = make_adapter("roce max_sge=4 vendor_id=0x2c9 gids=link/v1,3:ipv4,ipv6");
  EXPECT_EQ(adapter.max_sge_rd, 4U);
  EXPECT_EQ(adapter.vendor_id, 0x2c9U);
  EXPECT_EQ(gid_table(adapter), "0:link/v1 3:ipv4 4:ipv6");
}

TEST(Adapter, TheRxeProfileGivesTheLimitsThatAreLeftOut) {
  const Adapter adapter = make_adapter("roce max_sge=4", board::Profile::kRxe);
  EXPECT_EQ(adapter.max_sge, 4U);
  EXPECT_EQ(adapter.max_inline, 512U);
  EXPECT_THROW(make_adapter("iwarp", board::Profile::kRxe), std::invalid_argument);
}

TEST(Adapter, AMistakeIsNamed) {
  for (const auto& [value, reason] : std::vector<std::pair<std::string, const char*>>{
           {"infinband", "infiniband"},
           {"", "Nor is there such a file"},
           {"./absent.txt", "No such file"},
           {"/", "Is a directory"},
           {"/dev/zero", "may have 4 MiB"},
           {"roce max_inlin=1", "max_inline"},
           {"roce devce=rxe0", "did you mean 'device'"},
           {"roce port=1", "chooses from a file"},
           {"roce max_sge=33", "max_sge: it is from 1 to 32"},
           {"roce max_sge=many", "is not a number"},
           {"roce active_mtu=1500", "1500 gives 1024"},
           {"roce max_mtu=1024", "active_mtu is above max_mtu"},
           {"roce routed=1", "yes or no"},
           {"roce gids=link", "needs an ipv4 entry"},
           {"roce gids=8:ipv4", "more entries than gid_tbl_len"},
           {"roce gids=255:link,ipv4", "the last index is 255"},
           {"infiniband gids=ipv4", "gids is for roce"},
           {"roce peer_to_peer=yes", "is for iwarp"}}) {
    EXPECT_TRUE(has_part(refusal_of(value), reason)) << value;
  }
}

TEST(Devinfo, TheFirstActivePortGivesItsLimitsAndGids) {
  const Adapter adapter = adapter_like(sample("mlx5"));
  EXPECT_EQ(adapter.kind().name, "roce");
  EXPECT_EQ(adapter.vendor_part_id, 4125U);
  EXPECT_EQ(adapter.max_qp_wr, 32768U);
  EXPECT_EQ(adapter.max_srq_sge, 31U);
  EXPECT_EQ(adapter.active_mtu, 1024U);
  EXPECT_EQ(adapter.gid_tbl_len, 255U);
  EXPECT_EQ(gid_table(adapter), "0:link/v1 1:link 2:ipv4/v1 3:ipv4 4:ipv6/v1 5:ipv6");
  EXPECT_TRUE(adapter.send_blocks);

  const AdapterChoice choice = like(sample("mlx5"));
  EXPECT_TRUE(remarks_on(choice, "port 1 of mlx5_1. The file also has 'device=mlx5_0 port=1'"));
  EXPECT_TRUE(remarks_on(choice, "XRC, path migration, on-demand paging"));
  EXPECT_TRUE(remarks_on(choice, "sim has: max_qp 65536, max_mr 8388608, max_mw 4194304"));
}

TEST(Devinfo, KeysChooseThePortAndOutrankTheFile) {
  const Words keys{"device=mlx5_0", "max_inline=64"};
  EXPECT_EQ(adapter_like(sample("mlx5"), keys).max_inline, 64U);
  EXPECT_EQ(gid_table(adapter_like(sample("mlx5"), keys)), "0:link/v1 1:link 2:ipv4");
  EXPECT_TRUE(remarks_on(like(sample("mlx5"), keys), "no IPv4 GID"));
  EXPECT_TRUE(remarks_on(like(sample("mlx5"), keys), "a port that is not active"));
  EXPECT_TRUE(has_part(refusal_of(sample("mlx5"), "saved", Words{"port=2"}),
                       "no such port. It has 'device=mlx5_0 port=1', 'device=mlx5_1 port=1'"));
}

TEST(Devinfo, AnOldReleaseWithPortsOfTwoKinds) {
  const Adapter first = adapter_like(sample("mlx4"));
  EXPECT_EQ(first.kind().name, "infiniband");
  EXPECT_EQ(first.active_mtu, 2048U);
  EXPECT_EQ(first.max_qp_init_rd_atom, 128U);
  EXPECT_GT(first.max_ah, 0U);
  EXPECT_GT(first.max_sge_rd, 0U);
  EXPECT_FALSE(first.send_blocks);
  EXPECT_TRUE(remarks_on(like(sample("mlx4")), "no file shows the inline limit"));

  EXPECT_EQ(gid_table(adapter_like(sample("mlx4"), {"port=2"})),
            "0:link/v1 1:link 2:ipv4/v1 3:ipv4");
  EXPECT_TRUE(remarks_on(like(sample("mlx4"), {"port=2"}), "that is a guess"));
}

TEST(Devinfo, IwarpBehindAHostsName) {
  const Adapter adapter = adapter_like(sample("iwarp"));
  EXPECT_EQ(adapter.kind().name, "iwarp");
  EXPECT_EQ(adapter.max_sge, 4U);
  EXPECT_EQ(adapter.max_srq, 0U);
  EXPECT_TRUE(adapter.peer_to_peer);
}

// They grow wider, as docker's do.
std::string with_times(const std::string& text) {
  std::string log;
  int time = 0;
  for (const std::string& line : split(text, '\n'))
    log += "#8 " + std::to_string(time += 13) + ".5 " + line + '\n';
  return log;
}

TEST(Devinfo, AnotherHostsLinesAreNotMixedIn) {
  std::string both;
  for (const std::string& line : split(sample("iwarp"), '\n')) {
    const std::string other = replace_all(replace_all(line, "node3", "node4"), "8187", "64");
    both += join(both.empty() ? Words{line, other, ""} : Words{other, line, ""}, "\n");
  }
  EXPECT_EQ(like(both).description, like(sample("iwarp")).description);
  EXPECT_EQ(like(with_times(both)).description, like(sample("iwarp")).description);
}

TEST(Devinfo, TheBestOfSeveralWithOneNameIsTaken) {
  const std::string good = sample("iwarp");
  const std::string other = replace_all(good, "8187", "64");
  for (const std::string& first :
       {replace_all(replace_all(other, "PORT_ACTIVE", "PORT_DOWN"), "node3", "login"),
        replace_all(other, "max_qp_wr", ""), replace_all(other, "iWARP", "usNIC"), good}) {
    EXPECT_EQ(like(first + good).description, like(good).description);
    EXPECT_TRUE(remarks_on(like(first + good), "one of 2 with that name"));
  }
  const std::string another = replace_all(replace_all(other, "node3", "node4"), "iwp1s0f4", "iw1");
  EXPECT_EQ(adapter_like(good + another, {"device=iw1"}).max_qp_wr, 64U);
}

TEST(Devinfo, ATableOfRoceV1AloneGainsNothing) {
  const std::string text = replace_all(sample("mlx5"), "RoCE v2", "RoCE v1");
  EXPECT_EQ(gid_table(adapter_like(text)),
            "0:link/v1 1:link/v1 2:ipv4/v1 3:ipv4/v1 4:ipv6/v1 5:ipv6/v1");
}

TEST(Devinfo, AKeyReplacesALineThatCannotBeRead) {
  const std::string text =
      replace_all(replace_all(sample("mlx5"), "fe80:", "hidden"), "32768", "?");
  const Adapter adapter = adapter_like(text, {"gids=ipv4", "max_qp_wr=9"});
  EXPECT_EQ(gid_table(adapter), "0:ipv4");
  EXPECT_EQ(adapter.max_qp_wr, 9U);
  EXPECT_FALSE(remarks_on(like(sample("mlx5"), {"max_qp=100"}), "max_qp 65536"));
}

TEST(Devinfo, TheWayItWasSavedChangesNothing) {
  for (const char* name : {"mlx5", "mlx4", "iwarp"}) {
    const std::string text = sample(name);
    for (const std::string& saved :
         {"\ufeff" + text, replace_all(text, "\n", "\r\n"), replace_all(text, "\n", "\r"),
          replace_all(text, "\n", "  \n\n"), replace_all(text, "\t", " "),
          replace_all(text, "\t", "\u00a0"), replace_all(text, "\t", ""),
          text.substr(0, text.find_last_not_of('\n') + 1), "```\n" + text + "```\n",
          text + "\nvendor_id\t: GenuineIntel\n", with_times(text),
          "> " + replace_all(text, "\n", "\n> ")}) {
      EXPECT_EQ(like(saved).description, like(text).description) << saved.substr(0, 80);
      EXPECT_EQ(like(saved).remarks, like(text).remarks) << saved.substr(0, 80);
    }
  }
}

TEST(Devinfo, WhatIsWrongWithAFileIsNamedWithItsLine) {
  const std::string text = sample("mlx4");
  const auto with = [&](const char* old, const char* fresh) {
    return replace_all(text, old, fresh);
  };
  for (const auto& [saved, reason] : std::vector<std::pair<std::string, const char*>>{
           {"", "saved: it has no line `hca_id:`"},
           {std::string("h\0c\0", 4), "save the file as UTF-8"},
           {std::string(kMaxDevinfoSize + 1, '\n'), "may have 4 MiB"},
           {text.substr(0, text.find("max_sge")), "saved:1: no line `port:` follows"},
           {with("max_qp_wr", ""), "mlx4_0 has no line `max_qp_wr:`. Save the whole output"},
           {with("16351", "lots"), "saved:9: max_qp_wr: 'lots' is not a number"},
           {with("2048 (4)", "1500"), "active_mtu: it is 256"},
           {with("InfiniBand (0)", "usNIC (2)"), "saved:2: the transport of mlx4_0 is"}}) {
    EXPECT_TRUE(has_part(refusal_of_text(saved), reason));
  }
}

}  // namespace
}  // namespace fabric::launch
