// The way into libdat, of either version. We build against the 2.0 headers alone: what we read and
// write of events, EVD parameters and SRQ attributes lies alike in 1.2, except where noted here.
#pragma once

#include <dat2/udat.h>
#include <netinet/in.h>

#include <cstddef>
#include <initializer_list>

#include "interposer/calls.h"
#include "interposer/loader/next.h"

namespace fabric::interposer {

// Library::kDat1 or Library::kDat2.
using Abi = Library;
using Handle = DAT_HANDLE;

// In 1.2 an event is shorter, and has the length of a transfer at another place.
constexpr std::size_t event_size(Abi abi) { return abi == Abi::kDat1 ? 48 : sizeof(DAT_EVENT); }
std::uint64_t transferred_length(Abi abi, const DAT_EVENT& event);

// 2.0 put a new subtype before it.
constexpr std::uint32_t invalid_first_argument(Abi abi) {
  return DAT_INVALID_ARG1 - (abi == Abi::kDat1 ? 1 : 0);
}

// How a provider's table begins in both versions. Every handle but an IA's points to its address.
struct ProviderTable {
  const char* device_name;
  void* extension;
  void* ia_open;
};

inline bool is(DAT_RETURN result, DAT_RETURN_TYPE type) { return DAT_GET_TYPE(result) == type; }
inline DAT_RETURN error_return(std::uint32_t type, std::uint32_t subtype = 0) {
  return DAT_CLASS_ERROR | type | subtype;
}

// libdat queries an IA as it opens and closes it, by way of our hooks.
using InsideRegistry = Scope<struct InsideRegistryTag>;

FABRIC_RARE void record_dat_failure(Abi abi, const CallInfo& call, const void* object,
                                    DAT_RETURN result, bool forged = false, bool passed_on = false);

// Those that are neither numbers nor pointers are given as zero.
using DatArguments = std::initializer_list<std::uint64_t>;
FABRIC_RARE void explain_dat_failure(Abi abi, rules::Call call, DAT_RETURN result,
                                     DatArguments arguments);

template <typename Argument>
std::uint64_t word_of(const Argument& argument) {
  if constexpr (std::is_pointer_v<Argument>) return handle_of(argument);
  if constexpr (std::is_integral_v<Argument>) return static_cast<std::uint64_t>(argument);
  return 0;
}

// One DAT call, as a hook has it: calling it goes through the rules, and then to libdat.
template <typename First, typename... Rest>
struct DatCall {
  Abi abi;
  CallInfo info;
  DAT_RETURN (*next)(First, Rest...);

  // Makes the call by way of body(), unless a rule fails it first.
  template <typename Body>
  DAT_RETURN around(const void* object, Body body) const {
    const board::Run* joined = current_run();
    if (joined == nullptr || InsideRegistry::active()) return body();
    if (may_be_provoked(*joined, info.id)) [[unlikely]] {
      if (const std::uint32_t type = provoke(info)) {
        record_dat_failure(abi, info, object, error_return(type), true);
        return error_return(type);
      }
    }
    const std::uint32_t failed_before = failed_calls;
    const DAT_RETURN result = body();
    if (result != DAT_SUCCESS && !is(result, DAT_QUEUE_EMPTY)) {
      record_dat_failure(abi, info, object, result, false, failed_calls != failed_before);
    }
    return result;
  }

  DAT_RETURN operator()(First first, Rest... rest) const {
    return around(first, [&] {
      const DAT_RETURN result = next(first, rest...);
      if (result != DAT_SUCCESS) [[unlikely]] {
        explain_dat_failure(abi, info.id, result, {word_of(first), word_of(rest)...});
      }
      return result;
    });
  }
};

template <typename... Parameters>
DatCall(Abi, CallInfo, DAT_RETURN (*)(Parameters...)) -> DatCall<Parameters...>;

consteval CallInfo dat_call_named(const char* symbol) {
  return std::string_view(symbol) == "dat_ia_openv" ? "dat_ia_open" : symbol;
}

}  // namespace fabric::interposer

// libdat's own function, for calls of ours that have one signature in both versions.
#define FABRIC_DAT(abi, name)                                                           \
  (reinterpret_cast<decltype(&::name)>((abi) == Abi::kDat1                              \
                                           ? next_address<#name, find_in<Abi::kDat1>>() \
                                           : next_address<#name, find_in<Abi::kDat2>>()))

// Defines one version of a hooked function. The expression that follows its parameters is its
// body, in which `call` is the DatCall.
#define FABRIC_DAT_FORM(abi, version, name, parameters, ...)               \
  asm(".symver fabric_" #abi "_" #name ", " #name version);                \
  FABRIC_HOOK DAT_RETURN fabric_##abi##_##name parameters {                \
    const DatCall call{Abi::abi, dat_call_named(#name),                    \
                       reinterpret_cast<decltype(&fabric_##abi##_##name)>( \
                           next_address<#name, find_in<Abi::abi>>())};     \
    return __VA_ARGS__;                                                    \
  }
#define FABRIC_DAT1_HOOK(...) FABRIC_DAT_FORM(kDat1, "@DAT_1.2", __VA_ARGS__)
#define FABRIC_DAT2_HOOK(...) FABRIC_DAT_FORM(kDat2, "@@DAT_2.0", __VA_ARGS__)
#define FABRIC_DAT_HOOK(...) FABRIC_DAT1_HOOK(__VA_ARGS__) FABRIC_DAT2_HOOK(__VA_ARGS__)
