// Who is who in a trace: the program and rank of each process, and the QPs of each connection.
#pragma once

#include <map>
#include <span>
#include <string>
#include <vector>

#include "shared/trace/record.h"

namespace fabric::report {

class Cast {
 public:
  explicit Cast(std::span<const trace::Entry> entries = {});

  // "rping", or "allreduce rank 2". Empty if the entry's process never opened the device.
  std::string program_of(const trace::Entry& entry) const;
  std::size_t longest_program() const { return longest_; }

  // "QP 0x10005 (65541) to 0x10003 on node 3": programs print their QP numbers in either base.
  // Empty if the entry is about no QP.
  std::string qps_of(const trace::Entry& entry) const;

 private:
  struct End {
    std::uint32_t node;
    std::uint32_t pid;
    std::uint64_t qp;
    bool operator==(const End&) const = default;
  };

  std::map<std::pair<std::uint32_t, std::uint32_t>, std::string> programs_;  // by node and process
  std::map<std::uint32_t, std::vector<End>> connections_;
  std::size_t longest_ = 0;
};

}  // namespace fabric::report
