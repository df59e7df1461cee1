#include "interposer/check/report.h"

#include "interposer/process.h"

namespace fabric::interposer::check {

void report(const Finding& finding) {
  static constinit std::atomic<std::uint64_t> serials{0};
  const std::uint64_t serial = ++serials;
  for (const Place& place : finding.places) {
    run().trace().write({.kind = trace::Kind::kPlace,
                         .name = place.what,
                         .from = run().node(),
                         .object = serial,
                         .stack = text_of(place.stack)});
  }
  run().trace().write({.kind = trace::Kind::kFinding,
                       .name = name_of(finding.misuse),
                       .status = finding.certain ? trace::kCertainError : trace::kRisk,
                       .object = serial,
                       .detail = finding.message});
}

}  // namespace fabric::interposer::check
