// The IA parameters of a dat.conf entry, in each form that people write, and the provider's log.
#include <dlfcn.h>
#include <ifaddrs.h>

#include "harness/suite.h"

namespace conformance {
namespace {

// libdat reads dat.conf once, so each form is tried by a program of its own.
struct Parameters : OneIa {
  Program probe(const std::string& parameters,
                const std::string& variable = "DAPL_DBG_TYPE=0x1") const {
    Dl_info provider{};
    dladdr(reinterpret_cast<void*>(table_of(ia).ia_close_func), &provider);
    const std::string entry = settings.ia + " u" + kVersion + " nonthreadsafe default \"" +
                              provider.dli_fname + "\" dapl." + kVersion + " \"" + parameters +
                              "\" \"\"\n";
    return Program({{"probe"}, {variable}, entry});
  }

  void opens(const std::string& parameters, const std::string& expected, Where where = {}) const {
    const std::string output = probe(parameters).succeeds(where);
    if (output.find("address=" + expected + '\n') == output.npos)
      fail("expected " + expected + ", got " + output, where);
  }

  // Calls visit(interface, address) for each address of the machine.
  static void for_each_address(const std::function<void(std::string, std::string)>& visit) {
    ifaddrs* list = nullptr;
    getifaddrs(&list);
    for (const ifaddrs* each = list; each; each = each->ifa_next)
      visit(each->ifa_name, address_text(each->ifa_addr));
    freeifaddrs(list);
  }

  std::string interface() const {
    std::string found;
    for_each_address([&](const std::string& name, const std::string& its_address) {
      if (its_address == address) found = name;
    });
    return found;
  }

  std::string address = address_text(ia.address());
};

TEST_F(Parameters, AnAddressAndAPort) { opens(address + " 0", address); }

TEST_F(Parameters, AnAddressAlone) { opens(address, address); }

TEST_F(Parameters, AnInterface) { opens(interface() + " 0", address); }

TEST_F(Parameters, ADeviceAndAPort) { opens(ia.attr.adapter_name + std::string(" 1"), address); }

TEST_F(Parameters, NoneMeansTheFirstActiveDevice) { probe("").succeeds(); }

// The resolver takes a lone number for a name of the address with that value. So this goes the
// way of any host name, and needs no name server.
TEST_F(Parameters, AHostName) {
  if (ia.address()->sa_family != AF_INET) skip("the IA has no IPv4 address");
  opens(std::to_string(ntohl(reinterpret_cast<sockaddr_in*>(ia.address())->sin_addr.s_addr)),
        address);
}

TEST_F(Parameters, AnIpv6Address) {
  std::string found;
  for_each_address([&, own = interface()](const std::string& name, const std::string& candidate) {
    if (name == own && candidate.find(':') != candidate.npos && !candidate.starts_with("fe80:"))
      found = candidate;
  });
  if (found.empty()) skip("the IA's interface has no routable IPv6 address");
  opens(found + " 0", found);
}

TEST_F(Parameters, AFailedOpenSaysWhy) {
  const std::string output = probe("192.0.2.7 0").fails();
  EXPECT_NE(output.find("192.0.2.7"), output.npos) << output;
}

TEST_F(Parameters, TheLogIsQuietUntilAskedFor) {
  const std::string quiet = "address=" + address + '\n';
  EXPECT_EQ(probe(address + " 0").succeeds(), quiet);
  EXPECT_GT(probe(address + " 0", "DAPL_DBG_TYPE=0xFF").succeeds().size(), quiet.size());
}

}  // namespace
}  // namespace conformance
