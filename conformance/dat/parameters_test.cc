// The IA parameters of a dat.conf entry, in each form that people write, and the provider's log.
#include <dlfcn.h>
#include <ifaddrs.h>

#include <fstream>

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

  std::string interface() const {
    std::string found;
    ifaddrs* list = nullptr;
    getifaddrs(&list);
    for (const ifaddrs* each = list; each; each = each->ifa_next) {
      if (address_text(each->ifa_addr) == address) found = each->ifa_name;
    }
    freeifaddrs(list);
    return found;
  }

  std::string address = address_text(ia.address());
};

OUR_CHOICE(Parameters, AnAddressAndAPort) { opens(address + " 0", address); }

OUR_CHOICE(Parameters, AnAddressAlone) { opens(address, address); }

OUR_CHOICE(Parameters, AnInterface) { opens(interface() + " 0", address); }

OUR_CHOICE(Parameters, ADeviceAndAPort) {
  opens(ia.attr.adapter_name + std::string(" 1"), address);
}

OUR_CHOICE(Parameters, NoneMeansTheFirstActiveDevice) { probe("").succeeds(); }

// The resolver takes a lone number for a name of the address with that value. So this goes the
// way of any host name, and needs no name server.
OUR_CHOICE(Parameters, AHostName) {
  if (ia.address()->sa_family != AF_INET) skip("the IA has no IPv4 address");
  opens(std::to_string(ntohl(reinterpret_cast<sockaddr_in*>(ia.address())->sin_addr.s_addr)),
        address);
}

// On RoCE, a port's GIDs are its IP addresses.
OUR_CHOICE(Parameters, AnIpv6Address) {
  if (!on_roce()) skip("only RoCE's GIDs show a port's IPv6 address");
  const std::string gids =
      std::string("/sys/class/infiniband/") + ia.attr.adapter_name + "/ports/1/gids/";
  std::string gid;
  for (int index = 0; std::ifstream(gids + std::to_string(index)) >> gid; ++index) {
    if (gid.starts_with("fe80:") || gid.starts_with("0000:")) continue;  // link-local, IPv4, none
    return opens(gid + " 0", address_text(Address(gid)));
  }
  skip("the port has no routable IPv6 address");
}

OUR_CHOICE(Parameters, AFailedOpenSaysWhy) {
  const std::string output = probe("192.0.2.7 0").fails();
  EXPECT_NE(output.find("192.0.2.7"), output.npos) << output;
}

OUR_CHOICE(Parameters, TheLogIsQuietUntilAskedFor) {
  const std::string quiet = "address=" + address + '\n';
  EXPECT_EQ(probe(address + " 0").succeeds(), quiet);
  EXPECT_GT(probe(address + " 0", "DAPL_DBG_TYPE=0xFF").succeeds().size(), quiet.size());
}

}  // namespace
}  // namespace conformance
