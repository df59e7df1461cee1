// The headers of DAT 1.2, and the values in which it differs from 2.0.
#pragma once

#include <dat/dat_registry.h>

namespace daplrxe::front {

constexpr unsigned kPrivileges = DAT_MEM_PRIV_ALL_FLAG;
constexpr unsigned kMultipathFlags = DAT_CONNECT_MULTIPATH_FLAG;
constexpr unsigned kCnoFields = DAT_CNO_FIELD_ALL;
constexpr int kServiceTypes = 1;
constexpr DAT_HANDLE_TYPE kCspHandleType = DAT_HANDLE_TYPE_PSP;  // Nothing here makes a CSP.
constexpr DAT_SRQ_STATE kSrqShutDown = DAT_SRQ_STATE_ERROR;

}  // namespace daplrxe::front
