// DAT's two registries. The static one is dat.conf: libraries to load on demand. The dynamic one
// holds the providers that have registered, whether loaded from there or linked into the program.
#pragma once

#include <dat/dat_registry.h>

#include <list>
#include <memory>
#include <mutex>
#include <string>

#include "libdat/conf.h"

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

  DAT_RETURN open(const Key& key, DAT_COUNT async_qlen, DAT_EVD_HANDLE* async_evd,
                  DAT_IA_HANDLE& ia);
  DAT_RETURN close(DAT_IA_HANDLE ia, DAT_CLOSE_FLAGS flags);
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

}  // namespace daplrxe::libdat
