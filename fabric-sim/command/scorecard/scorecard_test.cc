// From the suite's records to the matrix, the summary and the file.
#include <gtest/gtest.h>

#include "command/launch/files.h"
#include "command/launch/status.h"
#include "command/scorecard/matrix.h"
#include "command/scorecard/summary.h"

namespace fabric::scorecard {
namespace {

constexpr const char* kCatalogue = R"(# a comment
dat_pz_free INVALID_HANDLE INVALID_STATE INTERNAL_ERROR ABORT
unreachable: there is one path
  DAT_HA_*
unreachable: it cannot fail
  dat_pz_free/DAT_INTERNAL_ERROR
)";

Records sample_records() {
  Records records;
  for (const char* line : {
           "suite\t2.0\t2",
           "value\tDAT_EVENT_NUMBER\tDAT_HA_DOWN_TO_1",
           "value\tDAT_EVENT_NUMBER\tDAT_SOFTWARE_EVENT",
           "seen\tdat_pz_free\tDAT_SUCCESS\tnatural",
           "seen\tdat_pz_free\tDAT_SUCCESS\tprovoked",
           "seen\tdat_pz_free\tDAT_INVALID_STATE\tprovoked",
           "seen\tdat_pz_free\tDAT_INTERNAL_ERROR\tprovoked",
           "seen\tdat_pz_free\tDAT_ABORT\tnatural",
           "seen\tDAT_EVENT_NUMBER\tDAT_SOFTWARE_EVENT\tprovoked",
           "seen\tDAT_EVENT_NUMBER\tDAT_SOFTWARE_EVENT\tnatural",
           "test\tPz.Frees\tpassed\t3",
           "said\ttest\tin\t\"output\"\t1",
           "test\tPz.Refuses\tcrashed\t5",
           "end\t2.0",
       }) {
    records.take(line);
  }
  return records;
}

TEST(Matrix, JudgesEachCellByWhatWasSeen) {
  EXPECT_EQ(
      describe(build_matrix(kCatalogue, sample_records()), Detail::kEveryCell),
      "unreachable  DAT_EVENT_NUMBER DAT_HA_DOWN_TO_1: there is one path\n"
      "natural      DAT_EVENT_NUMBER DAT_SOFTWARE_EVENT\n"
      "natural      dat_pz_free DAT_SUCCESS\n"
      "empty        dat_pz_free DAT_INVALID_HANDLE\n"
      "provoked     dat_pz_free DAT_INVALID_STATE\n"
      "contradicted dat_pz_free DAT_INTERNAL_ERROR: it cannot fail\n"
      "natural      dat_pz_free DAT_ABORT\n"
      "Coverage matrix: 7 cells, 3 natural, 1 provoked, 1 unreachable, 1 empty, 1 contradicted\n");
}

Records tagged_records() {
  Records records;
  for (const char* line : {
           "suite\t2.0\t2",
           "value\tDAT_EVENT_NUMBER\tDAT_HA_DOWN_TO_1",
           "seen\tDAT_EVENT_NUMBER\t77\tnatural",
           "seen\tdat_pz_free\tDAT_SUCCESS\tlink",
           "seen\tdat_pz_free\tDAT_SUCCESS\tnatural",
           "seen\tdat_pz_free\tDAT_INVALID_HANDLE\tlink",
           "seen\tdat_pz_free\tDAT_INVALID_HANDLE\tforged",
           "seen\tdat_pz_free\tDAT_INVALID_STATE\tforged",
           "seen\tdat_pz_free\tDAT_QUEUE_FULL\tforged",
           "tag\tour-choice",
           "test\tPz.Refuses\thung\t5",
           "tag\trequired",
           "test\tPz.Frees\tpassed\t3",
       }) {
    records.take(line);
  }
  return records;
}

TEST(Matrix, GivesTheMostRealOriginAndMakesAGapOfWhatIsNotListed) {
  const std::vector<Cell> matrix = build_matrix(kCatalogue, tagged_records());
  EXPECT_EQ(describe(matrix, Detail::kGaps),
            "unlisted     DAT_EVENT_NUMBER 77\n"
            "empty        dat_pz_free DAT_ABORT\n"
            "unlisted     dat_pz_free DAT_QUEUE_FULL\n"
            "Coverage matrix: 8 cells, 1 natural, 1 link, 1 forged, 2 unreachable, 1 empty, "
            "2 unlisted\n");
  EXPECT_EQ(describe(matrix.at(3)), "link         dat_pz_free DAT_INVALID_HANDLE\n");
}

TEST(Score, IsGivenForEachTag) {
  EXPECT_EQ(score(tagged_records().tests),
            "DAT 2.0: 1 of 2 passed, 1 hung\n"
            "  required: 1 of 1 passed\n"
            "  our-choice: 0 of 1 passed, 1 hung\n");
}

TEST(Matrix, AnExcuseNeedsACellAndAReason) {
  EXPECT_THROW(build_matrix("unreachable: why\n DAT_MISSPELT\n", sample_records()),
               launch::Refusal);
  EXPECT_THROW(build_matrix(" DAT_HA_DOWN_TO_1\n", sample_records()), launch::Refusal);
}

TEST(Records, OutputStaysWithItsTestWhateverItLooksLike) {
  const Records records = sample_records();
  EXPECT_EQ(score(records.tests), "DAT 2.0: 1 of 2 passed, 1 crashed\n");
  EXPECT_EQ(describe(records.tests.at(1)),
            "crashed DAT 2.0 Pz.Refuses\n        test\tin\t\"output\"\t1\n");
}

TEST(ResultsFile, Version1IsReadAndWritten) {
  const Records records = sample_records();
  const Results results{"fabric", "sim",         "hardware",
                        false,    records.tests, build_matrix(kCatalogue, records)};
  EXPECT_EQ(parse_results(launch::read_file(SAMPLE)), results);
  EXPECT_EQ(parse_results(to_json(results)), results);
}

TEST(ResultsFile, Version2HasTagsAndOrigins) {
  const Records records = tagged_records();
  const Results results{"fabric", "sim",         "hardware",
                        false,    records.tests, build_matrix(kCatalogue, records)};
  EXPECT_EQ(parse_results(launch::read_file(SAMPLE_2)), results);
  EXPECT_EQ(parse_results(to_json(results)), results);
}

TEST(ResultsFile, ALaterVersionIsRefused) {
  std::string text = to_json({});
  text.replace(text.find("\"version\": 2"), 12, "\"version\": 3");
  EXPECT_THROW(parse_results(text), launch::Refusal);
}

TEST(ResultsFile, OtherFilesAreRefused) {
  for (const char* text : {"", "[]", R"({"format": "fabric-sim conformance", "version": 2})"}) {
    EXPECT_THROW(parse_results(text), launch::Refusal) << text;
  }
}

}  // namespace
}  // namespace fabric::scorecard
