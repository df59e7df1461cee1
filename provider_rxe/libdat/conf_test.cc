// dat.conf as people write it: the same entries as from a clean file, or a line and a cause.
#include "libdat/conf.h"

#include <gtest/gtest.h>

namespace daplrxe::libdat {
namespace {

using namespace std::string_literals;

const std::string kLine = R"(ib u1.2 nonthreadsafe default lib.so dapl.1.2 "ib0 0" "")";

std::string with(const std::string& old_text, const std::string& new_text) {
  return std::string(kLine).replace(kLine.find(old_text), old_text.size(), new_text);
}

TEST(Conf, UntidyFilesReadLikeTheCleanOne) {
  for (const std::string& text : {
           kLine,
           kLine + "\n",
           kLine + "\r\n",
           "\xEF\xBB\xBF" + kLine,
           kLine + " # note \"",
           kLine + "#note",
           "\n\r\n \t\n# heading\r" + kLine + "  \n\n",
           "\t " + kLine,
           with(" default ", "\tdefault   \t"),
           with("dapl.1.2", "SUNW1.0"),
           with("dapl.1.2", "SUNW.1.0"),
           with("ib ", "\"ib\" "),
           with("\"\"", "platform"),
       }) {
    SCOPED_TRACE(text);
    const Conf conf = parse_conf(text);
    EXPECT_TRUE(conf.problems.empty());
    ASSERT_EQ(conf.entries.size(), 1);
    EXPECT_EQ(conf.entries[0].key, (Key{"ib", 1, 2, false}));
    EXPECT_EQ(conf.entries[0].library, "lib.so");
    EXPECT_EQ(conf.entries[0].ia_parameters, "ib0 0");
  }
}

TEST(Conf, QuotesKeepBlanksHashesAndEscapes) {
  const Conf conf = parse_conf(with("ib0 0", R"(a \"b\" #c \\ \d)"));
  EXPECT_EQ(conf.entries.at(0).ia_parameters, R"(a "b" #c \ \d)");
}

TEST(Conf, KernelAndNondefaultEntriesAreLeftOutQuietly) {
  const Conf conf = parse_conf(with("u1.2", "k1.2") + "\n" + with(" default", " nondefault"));
  EXPECT_TRUE(conf.entries.empty());
  EXPECT_TRUE(conf.problems.empty());
}

TEST(Conf, ABadLineIsNamedWithItsCauseAndCostsOnlyItself) {
  const std::pair<std::string, const char*> cases[] = {
      {with(" \"\"", ""), "expected 8 fields, found 7"},
      {with("\"ib0 0\"", "ib0 0"), "expected 8 fields, found 9"},
      {with("\"\"", "\""), "never closed"},
      {with("\"ib0 0\"", "ib0\" 0"), "a quote in the middle"},
      {with("\"ib0 0\"", "'ib0'"), "double quotes"},
      {with("\"ib0 0\"", "\u201Cib0\u201D"), "typographic quote"},
      {with(" ", "\u00A0"), "no-break space"},
      {with("u1.2", "1.2"), "API version is \"1.2\""},
      {with("u1.2", "u1"), "API version"},
      {with("u1.2", "u1.2x"), "API version"},
      {with("u1.2", "u99999999999.2"), "API version"},
      {with("nonthreadsafe", "unsafe"), "threadsafe or nonthreadsafe, found \"unsafe\""},
      {with("default", "Default"), "default or nondefault"},
      {with("lib.so", "\"\""), "library name is empty"},
      {with("ib", std::string(256, 'n')), "1 to 255 bytes"},
  };
  for (const auto& [line, cause] : cases) {
    SCOPED_TRACE(line);
    const Conf conf = parse_conf(("# heading\r\n" + line).append("\r\n").append(kLine));
    ASSERT_EQ(conf.problems.size(), 1);
    EXPECT_EQ(conf.problems[0].line, 2);
    EXPECT_NE(conf.problems[0].cause.find(cause), std::string::npos) << conf.problems[0].cause;
    ASSERT_EQ(conf.entries.size(), 1);
    EXPECT_EQ(conf.entries[0].line, 3);
  }
}

TEST(Conf, Utf16IsOneProblemNotOneALine) {
  const Conf conf = parse_conf("\xFF\xFEi\0b\0\n\0x\0\n\0"s);
  ASSERT_EQ(conf.problems.size(), 1);
  EXPECT_NE(conf.problems[0].cause.find("UTF-16"), std::string::npos);
}

}  // namespace
}  // namespace daplrxe::libdat
