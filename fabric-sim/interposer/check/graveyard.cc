#include "interposer/check/graveyard.h"

#include <cstdlib>

#include "interposer/check/state.h"

namespace fabric::interposer::check {

void bury(std::string_view kind, const void* object, void* block) {
  constexpr std::size_t kMostGraves = 1024;
  const CallStack* stack = current_stack();
  void* oldest = nullptr;
  if (const Session session; session) {
    session->graves[object] = {kind, stack, block == nullptr};
    session->buried.emplace_back(object, block);
    if (session->buried.size() > kMostGraves) {
      session->graves.erase(session->buried.front().first);
      oldest = session->buried.front().second;
      session->buried.pop_front();
    }
  }
  std::free(oldest);
}

bool is_buried(std::string_view call, const void* object, bool of_dat) {
  Grave grave;
  if (const Session session;
      session && session->graves.contains(object) && session->graves[object].of_dat == of_dat) {
    grave = session->graves[object];
  } else {
    return false;
  }
  const CallStack* stack = current_stack();
  Session().report(
      {Misuse::kDestroyedObject, true, {{{"used", stack}, {"destroyed", grave.destroyed}}}}, [&] {
        return std::string(call) + " was given an object (" + std::string(grave.kind) +
               ") that had been destroyed";
      });
  errno = EINVAL;
  return true;
}

}  // namespace fabric::interposer::check
