// Matches opens to providers, loads their libraries, and says why when it cannot.
#include "libdat/registry.h"

#include <dlfcn.h>

#include <algorithm>
#include <cerrno>
#include <cstdio>
#include <cstdlib>
#include <system_error>

namespace daplrxe::libdat {
namespace {

constexpr size_t kMaxConfBytes = 4 << 20;

void complain(const std::string& text) { std::fprintf(stderr, "libdat: %s\n", text.c_str()); }

std::string place(const std::string& path, int line) { return path + ':' + std::to_string(line); }

std::string describe(const Key& key) {
  return '"' + key.name + "\" u" + std::to_string(key.major) + '.' + std::to_string(key.minor) +
         (key.thread_safe ? " threadsafe" : " nonthreadsafe");
}

DAT_PROVIDER_INFO info_of(const Key& key) {
  DAT_PROVIDER_INFO info{{}, key.major, key.minor, key.thread_safe ? DAT_TRUE : DAT_FALSE};
  key.name.copy(info.ia_name, sizeof info.ia_name - 1);
  return info;
}

std::string read_conf(const std::string& path) {
  const std::unique_ptr<FILE, int (*)(FILE*)> file(std::fopen(path.c_str(), "re"), std::fclose);
  if (!file) throw std::system_error(errno, std::generic_category());
  std::string text;
  char block[4096];
  while (const size_t size = std::fread(block, 1, sizeof block, file.get())) {
    text.append(block, size);
    if (text.size() > kMaxConfBytes) throw std::system_error(EFBIG, std::generic_category());
  }
  if (std::ferror(file.get())) throw std::system_error(errno, std::generic_category());
  return text;
}

}  // namespace

Key key_of(const DAT_PROVIDER_INFO& info) {
  const char* const end = std::find(info.ia_name, std::end(info.ia_name), '\0');
  return {std::string(info.ia_name, end), info.dapl_version_major, info.dapl_version_minor,
          info.is_thread_safe != DAT_FALSE};
}

Registry::Registry(std::string path) : path_(std::move(path)) {
  try {
    Conf conf = parse_conf(read_conf(path_));
    entries_ = std::move(conf.entries);
    for (const Problem& problem : conf.problems) {
      complain(place(path_, problem.line) + ": " + problem.cause);
    }
  } catch (const std::system_error& error) {
    // Not yet worth a message: a program that registers its own provider needs no file.
    unreadable_ = "cannot read " + path_ + ": " + error.code().message();
  }
}

Registry& Registry::instance() {
  static Registry* const registry = [] {
    // The file names libraries to load, so a set-user-ID program must not take it from its caller.
    const char* const path = secure_getenv("DAT_OVERRIDE");
    return new Registry(path && *path ? path : "/etc/dat.conf");
  }();
  return *registry;
}

DAT_RETURN Registry::add(const DAT_PROVIDER& provider, const Key& key) {
  const std::lock_guard lock(mutex_);
  if (find(key)) return failure(DAT_PROVIDER_ALREADY_REGISTERED);
  registrations_.push_back({key, &provider});
  return DAT_SUCCESS;
}

DAT_RETURN Registry::remove(const Key& key) {
  const std::lock_guard lock(mutex_);
  const Registration* const found = find(key);
  if (!found) return failure(DAT_INVALID_PARAMETER, DAT_INVALID_ARG2);
  if (found->users > 0) return failure(DAT_PROVIDER_IN_USE);
  registrations_.remove_if([found](const Registration& each) { return &each == found; });
  return DAT_SUCCESS;
}

DAT_RETURN Registry::list(DAT_COUNT capacity, DAT_COUNT& count, DAT_PROVIDER_INFO** list) const {
  if (!unreadable_.empty()) {
    complain(unreadable_);
    count = 0;
    return failure(DAT_INTERNAL_ERROR);
  }
  count = static_cast<DAT_COUNT>(entries_.size());
  if (capacity < count) return failure(DAT_INVALID_PARAMETER, DAT_INVALID_ARG1);
  if (count > 0 && (!list || std::count(list, list + count, nullptr) > 0)) {
    return failure(DAT_INVALID_PARAMETER, DAT_INVALID_ARG3);
  }
  for (const Entry& entry : entries_) **list++ = info_of(entry.key);
  return DAT_SUCCESS;
}

DAT_RETURN Registry::open(const Key& key, DAT_IA_HANDLE& ia, const Open& call) {
  std::list<OpenIa> opened(1);  // allocated first: once the provider says yes, nothing may fail
  auto& [handle, registration] = opened.front();
  registration = acquire(key);
  if (!registration) return explain_miss(key);

  DAT_PROVIDER_INFO info = info_of(key);
  const DAT_RETURN status = call(*registration->provider, info.ia_name, &handle);
  if (status != DAT_SUCCESS) {
    release(*registration);
    return status;
  }
  ia = handle;
  const std::lock_guard lock(open_mutex_);
  open_.splice(open_.end(), opened);
  return DAT_SUCCESS;
}

DAT_RETURN Registry::close(DAT_IA_HANDLE ia, const Close& call) {
  if (!is_open(ia)) return failure(DAT_INVALID_HANDLE, DAT_INVALID_HANDLE_IA);
  const DAT_RETURN status = call(*DAT_HANDLE_TO_PROVIDER(ia));
  if (status != DAT_SUCCESS) return status;

  // Another thread's open may already have been given the same address. Ours is the older.
  std::unique_lock lock(open_mutex_);
  const auto closed = std::ranges::find(open_, ia, &OpenIa::handle);
  if (closed == open_.end()) return failure(DAT_INVALID_HANDLE, DAT_INVALID_HANDLE_IA);
  Registration& registration = *closed->registration;
  open_.erase(closed);
  lock.unlock();
  release(registration);
  return DAT_SUCCESS;
}

bool Registry::is_open(DAT_IA_HANDLE ia) const {
  const std::lock_guard lock(open_mutex_);
  return std::ranges::find(open_, ia, &OpenIa::handle) != open_.end();
}

Registry::Registration* Registry::find(const Key& key) {
  const auto found = std::ranges::find(registrations_, key, &Registration::key);
  return found == registrations_.end() ? nullptr : &*found;
}

Registry::Registration* Registry::acquire(const Key& key) {
  const std::lock_guard lock(mutex_);
  Registration* registration = find(key);
  for (auto entry = entries_.begin(); !registration && entry != entries_.end(); ++entry) {
    if (entry->key == key) registration = load(*entry);
  }
  if (registration) ++registration->users;
  return registration;
}

void Registry::release(Registration& registration) {
  const std::lock_guard lock(mutex_);
  if (--registration.users > 0 || !registration.fini) return;
  const DAT_PROVIDER_INFO info = info_of(registration.key);
  registration.fini(&info);  // which removes the registration
}

Registry::Registration* Registry::load(const Entry& entry) {
  const auto refuse = [&](const std::string& cause) {
    complain(place(path_, entry.line) + ": " + cause);
    return nullptr;
  };
  // Never unmapped: a waiter that an abrupt close woke is still inside the library when the close
  // returns, and stale handles point into it.
  const std::unique_ptr<void, int (*)(void*)> library(
      dlopen(entry.library.c_str(), RTLD_NOW | RTLD_NODELETE), dlclose);
  if (!library) return refuse(dlerror());
  const auto init =
      reinterpret_cast<DAT_PROVIDER_INIT_FUNC>(dlsym(library.get(), DAT_PROVIDER_INIT_FUNC_STR));
  if (!init) return refuse(entry.library + " has no " DAT_PROVIDER_INIT_FUNC_STR);

  const DAT_PROVIDER_INFO info = info_of(entry.key);
  init(&info, entry.ia_parameters.c_str());
  Registration* const registration = find(entry.key);
  if (!registration) return refuse(entry.library + " did not register " + describe(entry.key));
  registration->fini =
      reinterpret_cast<DAT_PROVIDER_FINI_FUNC>(dlsym(library.get(), DAT_PROVIDER_FINI_FUNC_STR));
  return registration;
}

// The subtype names the first part of the key that the nearest offer lacks.
DAT_RETURN Registry::explain_miss(const Key& key) const {
  DAT_RETURN_SUBTYPE subtype = DAT_NAME_NOT_REGISTERED;
  std::string offers;
  const auto consider = [&](const Key& offer) {
    if (offer.name != key.name) return;
    offers += (offers.empty() ? "" : ", ") + describe(offer);
    subtype = std::max(subtype, offer.major != key.major   ? DAT_MAJOR_NOT_FOUND
                                : offer.minor != key.minor ? DAT_MINOR_NOT_FOUND
                                                           : DAT_THREAD_SAFETY_NOT_FOUND);
  };
  for (const Entry& entry : entries_) {
    // It is listed, and load() has said what is wrong with its library.
    if (entry.key == key) return failure(DAT_PROVIDER_NOT_FOUND, DAT_NAME_NOT_REGISTERED);
    consider(entry.key);
  }
  const std::lock_guard lock(mutex_);
  for (const Registration& registration : registrations_) {
    if (!registration.fini) consider(registration.key);
  }
  complain("cannot open " + describe(key) + ": " +
           (!offers.empty()        ? "there is only " + offers
            : !unreadable_.empty() ? unreadable_
                                   : path_ + " has no default entry of that name"));
  return failure(DAT_PROVIDER_NOT_FOUND, subtype);
}

}  // namespace daplrxe::libdat
