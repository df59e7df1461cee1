// The fields of a record, by their names in the file. The writer and the reader both follow it.
#pragma once

#include "shared/trace/record.h"

namespace fabric::trace {

// All but `kind` and `time`, which every line has.
template <typename AnyRecord, typename Visitor>
void for_each_field(AnyRecord& record, Visitor&& visit) {
  visit("node", record.node);
  visit("pid", record.pid);
  visit("name", record.name);
  visit("status", record.status);
  visit("op", record.op);
  visit("conn", record.conn);
  visit("from", record.from);
  visit("to", record.to);
  visit("message", record.message);
  visit("packet", record.packet);
  visit("attempt", record.attempt);
  visit("object", record.object);
  visit("value", record.value);
  visit("rule", record.rule);
  visit("pin", record.pin);
  visit("forged", record.forged);
  visit("detail", record.detail);
  visit("stack", record.stack);
  visit("cause", record.cause);
  visit("id", record.id);
  visit("peer", record.peer);
  visit("thread", record.thread);
  visit("passed_on", record.passed_on);
}

}  // namespace fabric::trace
