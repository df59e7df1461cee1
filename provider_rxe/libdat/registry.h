// DAT's two registries. The static one is dat.conf: libraries to load on demand. The dynamic one
// holds the providers that have registered, whether loaded from there or linked into the program.
//
// This folder is compiled once for each version of DAT, against that version's headers.
#pragma once

#include <functional>
#include <list>
#include <memory>
#include <mutex>
#include <string>

#include "dat_registry.h"
#include "libdat/conf.h"
#include "libdat/status.h"

namespace daplrxe::libdat {

Key key_of(const DAT_PROVIDER_INFO& info);

class Registry {
 public:
  // Reads the file, and reports its bad lines on standard error.
  explicit Registry(std::string path);

  // The process's registry, from $DAT_OVERRIDE or /etc/dat.conf. It is never destroyed, so that
  // exit handlers and lingering threads may still call DAT.
  static Registry& instance();

  DAT_RETURN add(const DAT_PROVIDER& provider, const Key& key);
  DAT_RETURN remove(const Key& key);
  DAT_RETURN list(DAT_COUNT capacity, DAT_COUNT& count, DAT_PROVIDER_INFO** list) const;

  // These keep the books around the provider's own call, which differs for an extension's IA.
  using Open = std::function<DAT_RETURN(const DAT_PROVIDER&, DAT_NAME_PTR, DAT_IA_HANDLE*)>;
  using Close = std::function<DAT_RETURN(const DAT_PROVIDER&)>;
  DAT_RETURN open(const Key& key, DAT_IA_HANDLE& ia, const Open& call);
  DAT_RETURN close(DAT_IA_HANDLE ia, const Close& call);
  bool is_open(DAT_IA_HANDLE ia) const;

 private:
  struct Registration {
    Key key;
    const DAT_PROVIDER* provider = nullptr;
    int users = 0;                          // IAs that are open or opening
    DAT_PROVIDER_FINI_FUNC fini = nullptr;  // set when we loaded the library
  };
  struct OpenIa {
    DAT_IA_HANDLE handle;
    Registration* registration;
  };

  Registration* find(const Key& key);
  Registration* acquire(const Key& key);
  void release(Registration& registration);
  Registration* load(const Entry& entry);
  DAT_RETURN explain_miss(const Key& key) const;

  const std::string path_;
  std::string unreadable_;  // why the file could not be read, if so
  std::vector<Entry> entries_;

  // Recursive, because a provider registers from within the init function that we call.
  mutable std::recursive_mutex mutex_;
  std::list<Registration> registrations_;

  // Apart from mutex_, so that loading one provider never holds up calls to another.
  mutable std::mutex open_mutex_;
  std::list<OpenIa> open_;
};

// For the exported calls, which no exception may leave.
template <typename Work>
DAT_RETURN with_registry(Work work) {
  try {
    return work(Registry::instance());
  } catch (const std::bad_alloc&) {
    return failure(DAT_INSUFFICIENT_RESOURCES, DAT_RESOURCE_MEMORY);
  }
}

inline bool is_ia_name(const char* name) {
  return name != nullptr && std::string_view(name).size() < DAT_NAME_MAX_LENGTH;
}

// Calls the provider that a handle leads to. A null handle is reported with the subtype `kind`.
// Any other is the provider's to judge.
template <DAT_RETURN_SUBTYPE kind, typename Slot, typename... Arguments>
DAT_RETURN dispatch(Slot DAT_PROVIDER::*slot, DAT_HANDLE handle, Arguments... arguments) {
  if (!handle) return failure(DAT_INVALID_HANDLE, kind);
  // A closed IA may have taken its provider's table with it. The registry exists by now, unless
  // the handle is a wild one.
  if (kind == DAT_INVALID_HANDLE_IA && !Registry::instance().is_open(handle)) {
    return failure(DAT_INVALID_HANDLE, kind);
  }
  const Slot function = DAT_HANDLE_TO_PROVIDER(handle)->*slot;
  return function ? function(handle, arguments...) : failure(DAT_NOT_IMPLEMENTED);
}

}  // namespace daplrxe::libdat
