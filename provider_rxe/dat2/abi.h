// The headers of DAT 2.0, and the values in which it differs from 1.2.
#pragma once

#include <dat2/dat_ib_extensions.h>
#include <dat2/dat_registry.h>

namespace daplrxe::front {

constexpr unsigned kPrivileges = unsigned{DAT_MEM_PRIV_ALL_FLAG} | DAT_IB_MEM_PRIV_REMOTE_ATOMIC;
constexpr unsigned kMultipathFlags =
    DAT_CONNECT_MULTIPATH_FLAG | DAT_CONNECT_MULTIPATH_REQUIRED_FLAG;
constexpr unsigned kCnoFields = DAT_CNO_FIELD_PROXY | DAT_CNO_FIELD_ALL;  // ALL is a bit apart.
constexpr int kServiceTypes = DAT_IB_SERVICE_TYPE_UD + 1;
constexpr DAT_HANDLE_TYPE kCspHandleType = DAT_HANDLE_TYPE_CSP;
constexpr DAT_SRQ_STATE kSrqShutDown = DAT_SRQ_STATE_SHUTDOWN;

DAT_RETURN extended_operation(DAT_HANDLE handle, DAT_EXTENDED_OP operation, va_list arguments);

}  // namespace daplrxe::front
