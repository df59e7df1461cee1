// What dat1/ and dat2/ each define for the calls that they share.
#pragma once

#include DAPLRXE_ABI_HEADER
#include "core/event.h"
#include "core/memory.h"
#include "core/status.h"

namespace daplrxe::core {
class Cno;
}

namespace daplrxe::front {

// Sets the slots of the table that add_shared_calls() does not.
void add_version_calls(DAT_PROVIDER& table);

uint16_t subtype_number(core::Subtype subtype);

// A registry may show the consumer another value for an IA than the provider's own.
core::Slot* slot_of(DAT_HANDLE handle);
DAT_IA_HANDLE consumer_handle(const core::Ia& ia);

core::Segment segment_of(const DAT_RMR_TRIPLET& triplet);

// Each completes a structure whose shared fields are set.
void add_version_fields(DAT_EVENT& result, const core::Event& event);
void add_version_fields(DAT_IA_ATTR& result);
void add_version_fields(DAT_PROVIDER_ATTR& result, const core::Ia& ia);
void add_version_fields(DAT_CNO_PARAM& result, const core::Cno& cno);
void add_version_fields(DAT_EP_PARAM& result);
void add_version_fields(DAT_RMR_PARAM& result, const core::Rmr& rmr);

}  // namespace daplrxe::front
