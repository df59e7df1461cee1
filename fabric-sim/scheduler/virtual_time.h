// The run's clock, and what programs read in place of the real ones and of real chance.
#pragma once

#include "scheduler/task.h"
#include "shared/schedule/state.h"

namespace fabric::scheduler {

class VirtualTime {
 public:
  VirtualTime(schedule::State& state, std::uint64_t seed) : state_(state), seed_(seed) {}

  Instant now() const { return state_.now; }
  void advance_to(Instant time) { state_.now = std::max(now(), time); }

  // The end of a wait that a program asks for, on any of its clocks. kNever if it is centuries off,
  // and nothing if the time is not valid.
  std::optional<Instant> end_of(timespec time, bool absolute) const;

  // Carries out clock_gettime, gettimeofday or time. Nothing if the kernel must answer.
  std::optional<long> read_clock(const Task& task) const;
  // One cycle is a nanosecond.
  std::uint64_t cycles(const Task& task) const;

  // Fills memory with bytes that the seed and the task's past decide.
  long randomise(const Task& task, Address to, std::size_t size);

  // For a new program: makes the vDSO, which reads the clock without the kernel, ask the kernel.
  void take_over(const Task& task);

 private:
  Duration seen_by(const Task& task) const;

  schedule::State& state_;
  std::uint64_t seed_;
  std::map<std::string, std::uint64_t> draws_;  // by process
};

}  // namespace fabric::scheduler
