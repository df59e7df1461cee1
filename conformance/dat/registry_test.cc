// The provider's side of its contract with libdat.
#include "harness/suite.h"

namespace conformance {
namespace {

struct Registry : OneIa {
  Registry() { settings.ia.copy(info.ia_name, sizeof info.ia_name - 1); }

  static Result add(const DAT_PROVIDER* table, const DAT_PROVIDER_INFO* key, Where where = {}) {
    return dat::observed("dat_registry_add_provider", dat_registry_add_provider(table, key), where);
  }
  static Result remove(const DAT_PROVIDER* table, const DAT_PROVIDER_INFO* key, Where where = {}) {
    return dat::observed("dat_registry_remove_provider", dat_registry_remove_provider(table, key),
                         where);
  }

  DAT_PROVIDER_INFO info{"", DAT_VERSION_MAJOR, DAT_VERSION_MINOR, DAT_FALSE};
  const DAT_PROVIDER copy = table_of(ia);
};

REQUIRED(Registry, TheProviderIsRegisteredWhileAnIaIsOpen) {
  add(&copy, &info).gives(DAT_PROVIDER_ALREADY_REGISTERED);
  remove(&copy, &info).gives(DAT_PROVIDER_IN_USE);
}

OUR_CHOICE(Registry, TheProviderWithdrawsAtTheLastCloseAndComesBack) {
  dat::pz_free(ia.pz);
  ia.close(DAT_CLOSE_GRACEFUL_FLAG);
  add(&copy, &info);
  remove(&copy, &info);
  const Ia again;
}

OUR_CHOICE(Registry, CallsCheckTheirArguments) {
  add(nullptr, &info).gives(bad_argument(1));
  remove(nullptr, &info).gives(bad_argument(1));
  const char* type = nullptr;
  const char* subtype = nullptr;
  dat::observed("dat_strerror", dat_strerror(DAT_CLASS_ERROR | DAT_QUEUE_FULL, &type, &subtype));
  EXPECT_STREQ(type, "DAT_QUEUE_FULL");
  EXPECT_EQ(dat::observed("dat_strerror", dat_strerror(0x80FF0000, &type, &subtype)).type(),
            DAT_INVALID_PARAMETER);
}

OUR_CHOICE(Registry, AnOpenMustMatchAnEntry) {
  const auto misses = [](std::string name, DAT_UINT32 major, DAT_UINT32 minor,
                         DAT_BOOLEAN thread_safe, DAT_RETURN_SUBTYPE why) {
    DAT_HANDLE async = nullptr;
    DAT_HANDLE out = nullptr;
    dat::observed("dat_ia_open",
                  dat_ia_openv(name.data(), 8, &async, &out, major, minor, thread_safe))
        .gives({DAT_PROVIDER_NOT_FOUND, why});
  };
  const DAT_PROVIDER_INFO own{"registered by hand", 7, 1, DAT_FALSE};
  add(&copy, &own);
  misses("no such IA", 7, 1, DAT_FALSE, DAT_NAME_NOT_REGISTERED);
  misses(own.ia_name, 8, 1, DAT_FALSE, DAT_MAJOR_NOT_FOUND);
  misses(own.ia_name, 7, 2, DAT_FALSE, DAT_MINOR_NOT_FOUND);
  misses(own.ia_name, 7, 1, DAT_TRUE, DAT_THREAD_SAFETY_NOT_FOUND);
  remove(&copy, &own);
}

REQUIRED(Registry, TheListHasTheIa) { EXPECT_TRUE(is_listed(kVersion)); }

}  // namespace
}  // namespace conformance
