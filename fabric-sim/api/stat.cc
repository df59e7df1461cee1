// The C API of snapshots: asking for one, and offering a source.
#include <fabric-sim/stat.h>
#include <unistd.h>

#include <mutex>

#include "api/boundary.h"
#include "base/thread.h"
#include "shared/rules/spelling.h"
#include "shared/snapshot/catalog.h"
#include "shared/snapshot/publisher.h"
#include "shared/snapshot/survey.h"

namespace fabric::api {
namespace {

void start_answering(const board::Run& run, snapshot::Publisher& publisher) {
  start_thread("fabric-stat", [&run, &publisher] {
    for (;;) {
      const std::uint32_t seen = run.board().generation();
      publisher.answer_if_asked();
      run.board().wait_for_change(seen);
    }
  });
}

// It lives as long as the process. The child of a fork starts with no sources.
snapshot::Publisher& own_publisher(const board::Run& run) {
  static std::mutex mutex;
  static snapshot::Publisher* publisher = nullptr;
  static pid_t owner = 0;
  const std::lock_guard lock(mutex);
  if (owner != ::getpid()) {
    auto fresh = std::make_unique<snapshot::Publisher>(run);
    start_answering(run, *fresh);
    publisher = fresh.release();
    owner = ::getpid();
  }
  return *publisher;
}

snapshot::Layout layout_of(const fabric_sim_source& source) {
  snapshot::Layout layout{std::string(text_argument(source.name, "the source's name")),
                          source.record_size};
  if (source.fields == nullptr || source.snapshot == nullptr) {
    throw Failure(EINVAL, "a source needs fields and a snapshot function");
  }
  for (const fabric_sim_field& field : std::span(source.fields, source.field_count)) {
    unsigned type = 0;  // C lets an enumeration hold any number
    std::memcpy(&type, &field.type, sizeof type);
    if (type > FABRIC_SIM_TEXT) throw Failure(EINVAL, "a field has an unknown type");
    layout.columns.push_back({std::string(text_argument(field.name, "a field's name")), field.type,
                              field.offset, field.size});
  }
  return layout;
}

void collect_from(const fabric_sim_source& source, snapshot::Table& table) {
  for (std::size_t room = 16;;) {
    if (room > table.bytes.max_size() / source.record_size) throw std::bad_alloc();
    table.bytes.assign(room * source.record_size, '\0');
    const std::size_t count = source.snapshot(source.context, table.bytes.data(), room);
    if (count <= room) return table.bytes.resize(count * source.record_size);
    room = std::max(count, room * 2);
  }
}

}  // namespace
}  // namespace fabric::api

using fabric::api::Failure;
using fabric::api::in_run;
using fabric::api::text_argument;
using fabric::board::Run;
namespace snapshot = fabric::snapshot;

int fabric_sim_stat(const char* source, void* buffer, size_t size, size_t* count,
                    size_t* record_size) {
  return in_run([&](const Run& run) {
    if (count == nullptr || record_size == nullptr || (buffer == nullptr && size != 0)) {
      throw Failure(EINVAL, "the count, the record size or the buffer is NULL");
    }
    *count = *record_size = 0;
    const std::string_view name = text_argument(source, "the source");
    const snapshot::Survey survey = snapshot::survey(run, snapshot::kUsualPatience, name);
    const snapshot::Table* table = survey.find(name);
    if (table != nullptr) {
      *count = table->count();
      *record_size = table->layout.record_size;
    }
    if (!survey.gaps.empty()) throw Failure(ETIMEDOUT, survey.gaps.front());
    if (table == nullptr) throw Failure(ENOENT, "no source " + fabric::rules::quoted_word(name));
    if (table->bytes.size() > size) {
      throw Failure(ERANGE, "the snapshot has " + std::to_string(table->bytes.size()) + " bytes");
    }
    std::ranges::copy(table->bytes, static_cast<char*>(buffer));
    return 0;
  });
}

int fabric_sim_source_register(const fabric_sim_source* source) {
  return in_run([&](const Run& run) {
    if (source == nullptr) throw Failure(EINVAL, "the source is NULL");
    const snapshot::Layout layout = fabric::api::layout_of(*source);
    const auto collect = [copy = *source](snapshot::Table& table) {
      fabric::api::collect_from(copy, table);
    };
    if (snapshot::built_in_layout(layout.name) != nullptr ||
        !fabric::api::own_publisher(run).add(layout, collect)) {
      throw Failure(EEXIST, "there is already a source named " + layout.name);
    }
    return 0;
  });
}

int fabric_sim_source_deregister(const char* name) {
  return in_run([&](const Run& run) {
    if (fabric::api::own_publisher(run).remove(text_argument(name, "the name"))) return 0;
    throw Failure(ENOENT, "this process has no source " + fabric::rules::quoted_word(name));
  });
}
