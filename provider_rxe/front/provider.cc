// The library's two exports, by which a registry adds and removes its entries, and dat_ia_open.
#include "front/provider.h"

#include <cstring>
#include <mutex>

#include "front/calls.h"
#include "front/version.h"
#include "verbs/log.h"

namespace daplrxe::front {
namespace {

std::mutex providers_mutex;
Provider* providers = nullptr;

// One name may be registered with each thread safety, and the registry tells open only the name.
template <bool kThreadSafe>
DAT_RETURN ia_open(DAT_NAME_PTR name, DAT_COUNT async_length, DAT_EVD_HANDLE* async_evd,
                   DAT_IA_HANDLE* ia) {
  return Provider::open(name, kThreadSafe, async_length, async_evd, ia);
}

template <class Predicate>
Provider* find_provider(const char* name, bool thread_safe, Predicate suits) {
  Provider* provider = providers;
  while (provider != nullptr &&
         !(std::strcmp(provider->info.ia_name, name) == 0 &&
           (provider->info.is_thread_safe == DAT_TRUE) == thread_safe && suits(*provider))) {
    provider = provider->next;
  }
  return provider;
}

Provider* provider_for(const DAT_PROVIDER_INFO& info) {
  return find_provider(info.ia_name, info.is_thread_safe == DAT_TRUE, [&](const Provider& known) {
    return known.info.dapl_version_minor == info.dapl_version_minor;
  });
}

// The EVD that a new IA is to share, if the consumer does not want one of its own.
core::Evd* shared_async_evd(core::Adapter& adapter, DAT_EVD_HANDLE handle) {
  if (handle == DAT_EVD_ASYNC_EXISTS) {
    for (const auto& ia : adapter.ias()) {
      if (ia->async_evd() != nullptr) return ia->async_evd();
    }
    return nullptr;
  }
  Object* object = adapter.find(handle);
  if (object == nullptr) throw bad_handle(Subtype::kAsyncEvd);
  return find_evd(object->ia(), handle, core::stream::kAsync, Subtype::kAsyncEvd);
}

DAT_IA_HANDLE open_ia(Provider& provider, int async_length, DAT_EVD_HANDLE& async_evd) {
  const auto explain = [&](const char* what, const char* why) {
    log(Log::kError, "cannot open %s (\"%s\"): %s%s", provider.info.ia_name,
        provider.parameters.c_str(), what, why);
  };
  try {
    const auto settings = core::Settings::from_environment();
    // This may wait for a name server, which must not hold up the IAs that are already open.
    const verbs::Location location = verbs::locate(provider.parameters);
    const Lock lock(provider.adapter);
    core::Evd* shared = async_length != 0 ? nullptr : shared_async_evd(provider.adapter, async_evd);
    const core::Ia& ia = core::Ia::open(provider.adapter, settings, location, async_length, shared);
    async_evd = ia.async_evd() ? ia.async_evd()->handle() : DAT_EVD_OUT_OF_SCOPE;
    return ia.handle();
  } catch (const verbs::NotFound& missing) {
    explain("", missing.reason.c_str());
    throw Status{core::Type::kProviderNotFound};
  } catch (const verbs::Error& error) {
    explain((error.call + std::string(": ")).c_str(), std::strerror(error.code));
    Status status = core::status_of(error);
    if (status.subtype != Subtype::kNone && status.subtype != Subtype::kErrorHandler) {
      status.subtype = Subtype::kDevice;
    }
    throw status;
  }
}

}  // namespace

Provider::Provider(const DAT_PROVIDER_INFO& entry) : info(entry) {
  table.device_name = info.ia_name;
  table.extension = this;
  table.ia_open_func = info.is_thread_safe == DAT_TRUE ? ia_open<true> : ia_open<false>;
  for (const auto add : {add_ia_calls, add_event_calls, add_endpoint_calls, add_connection_calls,
                         add_transfer_calls, add_memory_calls, add_srq_calls, add_version_calls}) {
    add(table);
  }
}

Provider& Provider::of(const core::Ia& ia) {
  return *static_cast<Provider*>(static_cast<const DAT_PROVIDER*>(ia.handle()->table)->extension);
}

DAT_RETURN Provider::open(const char* name, bool thread_safe, DAT_COUNT async_length,
                          DAT_EVD_HANDLE* async_evd, DAT_IA_HANDLE* ia) try {
  if (name == nullptr) throw bad_argument(1);
  if (async_evd == nullptr) throw bad_argument(3);
  if (ia == nullptr) throw bad_argument(4);
  const bool own_evd = *async_evd == DAT_HANDLE_NULL;
  if (own_evd && async_length <= 0) throw bad_argument(2);

  std::unique_lock listing(providers_mutex);
  Provider* provider =
      find_provider(name, thread_safe, [](const Provider& known) { return known.registered; });
  listing.unlock();
  if (provider == nullptr) throw Status{core::Type::kProviderNotFound, Subtype::kNameNotRegistered};

  const Uncancellable whole;
  *ia = open_ia(*provider, own_evd ? async_length : 0, *async_evd);
  return DAT_SUCCESS;
} catch (...) {
  return code_of(status_of_exception());
}

extern "C" [[gnu::visibility("default")]] void dat_provider_init(const DAT_PROVIDER_INFO* info,
                                                                 const char* parameters) try {
  if (info->dapl_version_major != DAT_VERSION_MAJOR) {
    return log(Log::kError, "%s asks for DAT %u: that needs libdaplrxe.so.%u, not .so.%d",
               info->ia_name, info->dapl_version_major, info->dapl_version_major,
               DAT_VERSION_MAJOR);
  }
  std::unique_lock listing(providers_mutex);
  Provider* provider = provider_for(*info);
  if (provider == nullptr) {
    provider = new Provider(*info);
    provider->next = std::exchange(providers, provider);
  }
  if (std::exchange(provider->registered, true)) return;
  provider->parameters = parameters != nullptr ? parameters : "";
  listing.unlock();  // The registry calls us with its own lock held, so ours must not come first.
  const bool added = dat_registry_add_provider(&provider->table, info) == DAT_SUCCESS;
  listing.lock();
  provider->registered = added;
} catch (const std::bad_alloc&) {
  log(Log::kError, "no memory to register %s", info->ia_name);
}

extern "C" [[gnu::visibility("default")]] void dat_provider_fini(const DAT_PROVIDER_INFO* info) {
  std::unique_lock listing(providers_mutex);
  Provider* provider = provider_for(*info);
  listing.unlock();
  if (provider != nullptr && dat_registry_remove_provider(&provider->table, info) == DAT_SUCCESS) {
    listing.lock();
    provider->registered = false;
  }
}

}  // namespace daplrxe::front
