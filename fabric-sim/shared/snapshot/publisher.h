// The answering side of snapshots: the sources that one module of one process has registered.
//
// Questions and answers are files in $FABRIC_RUN/stat, and the board is their doorbell. So a
// publisher holds no descriptor that its host program could close, and works inside a container.
#pragma once

#include <functional>
#include <mutex>
#include <string>
#include <vector>

#include "base/mapping.h"
#include "shared/board/run.h"
#include "shared/snapshot/table.h"

namespace fabric::snapshot {

inline constexpr std::string_view kPresenceSuffix = ".live";
inline constexpr std::string_view kAnswerSuffix = ".answer";
inline std::string directory_of(const board::Run& run) { return run.directory() + "/stat"; }

// Asks every publisher for a snapshot, and gives the question's number. Throws std::system_error.
std::uint32_t ask(const board::Run& run);
// How many questions there have been.
std::uint32_t questions(const board::Run& run);

// Not for the child of a fork, which must neither use nor destroy its parent's.
class Publisher {
 public:
  // Adds its records to an empty table.
  using Collect = std::function<void(Table&)>;

  // From now on, askers wait for its answer. Throws std::system_error.
  explicit Publisher(const board::Run& run);

  // False if the name is taken. Throws std::invalid_argument for a bad layout.
  bool add(Layout layout, Collect collect);
  // False if there is no such source. Waits for a snapshot that is being taken.
  bool remove(std::string_view name);

  // Call this whenever the board's generation has moved.
  void answer_if_asked() noexcept;

 private:
  struct Source {
    Layout layout;
    Collect collect;
  };

  void answer(std::uint32_t question);

  const board::Run& run_;
  std::string stem_;  // of its files
  Mapping presence_;  // keeps a file locked for as long as we live
  std::mutex mutex_;
  std::vector<Source> sources_;
  std::uint32_t answered_ = 0;
};

}  // namespace fabric::snapshot
