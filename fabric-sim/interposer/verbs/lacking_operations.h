// The rxe driver above sim takes every operation. An adapter's own driver refuses those that the
// adapter lacks, when they are posted. This does so too, and is there only for such an adapter.
#pragma once

#include <infiniband/verbs.h>

namespace fabric::interposer {

void refuse_lacking_operations(ibv_context& context);

}  // namespace fabric::interposer
