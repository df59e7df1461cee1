// libFuzzer target: any text parses, and each entry that is read reads the same when written back.
#include <cstdlib>

#include "libdat/conf.h"

namespace {

std::string quote(const std::string& field) {
  std::string out = "\"";
  for (const char c : field) {
    if (c == '"' || c == '\\') out += '\\';
    out += c;
  }
  return out + '"';
}

}  // namespace

extern "C" int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
  using namespace daplrxe::libdat;
  for (const Entry& entry : parse_conf({reinterpret_cast<const char*>(data), size}).entries) {
    const Key& key = entry.key;
    const Conf again = parse_conf(quote(key.name) + " u" + std::to_string(key.major) + '.' +
                                  std::to_string(key.minor) + (key.thread_safe ? " " : " non") +
                                  "threadsafe default " + quote(entry.library) + " v.1.0 " +
                                  quote(entry.ia_parameters) + " \"\"");
    if (again.entries.size() != 1 || again.entries[0].key != key ||
        again.entries[0].library != entry.library ||
        again.entries[0].ia_parameters != entry.ia_parameters) {
      std::abort();
    }
  }
  return 0;
}
