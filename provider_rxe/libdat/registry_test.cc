// libdat.so.1 from outside, over a provider that does nothing. The library reads dat.conf once, so
// each test runs in a child of its own, whose standard error is part of the result.
#include <dat/dat_registry.h>
#include <gtest/gtest.h>
#include <sys/mman.h>

#include <fstream>

#include "libdat/status.h"

namespace daplrxe::libdat {
namespace {

constexpr DAT_RETURN kUnregistered = failure(DAT_PROVIDER_NOT_FOUND, DAT_NAME_NOT_REGISTERED);

std::string entry(const std::string& name, const std::string& parameters = "",
                  const std::string& library = TEST_PROVIDER) {
  return name + " u1.2 nonthreadsafe default \"" + library + "\" v.1.0 \"" + parameters +
         "\" \"\"\n";
}

void in_child(const std::string& conf, const char* standard_error, void (*test)()) {
  const auto child = [&] {
    const std::string path = "/proc/self/fd/" + std::to_string(memfd_create("dat.conf", 0));
    std::ofstream(path) << conf;
    setenv("DAT_OVERRIDE", path.c_str(), 1);
    test();
    _exit(testing::Test::HasFailure());
  };
  EXPECT_EXIT(child(), testing::ExitedWithCode(0), standard_error);
}

DAT_RETURN open_ia(const char* name, DAT_IA_HANDLE* out = nullptr) {
  DAT_EVD_HANDLE async = DAT_HANDLE_NULL;
  DAT_IA_HANDLE unused = nullptr;
  return dat_ia_open(name, 8, &async, out ? out : &unused);
}

TEST(Registry, InitRunsAtTheFirstOpenAndFiniAtTheLastClose) {
  in_child(entry("a", "ib0 0"), R"(^init\(ib0 0\) one left fini init\(ib0 0\) $)", [] {
    DAT_IA_HANDLE first = nullptr;
    DAT_IA_HANDLE second = nullptr;
    ASSERT_EQ(open_ia("a", &first), DAT_SUCCESS);
    ASSERT_EQ(open_ia("a", &second), DAT_SUCCESS);
    EXPECT_EQ(dat_ia_close(first, DAT_CLOSE_DEFAULT), DAT_SUCCESS);
    EXPECT_EQ(dat_ia_close(second, DAT_CLOSE_GRACEFUL_FLAG), failure(DAT_INVALID_STATE));
    std::fputs("one left ", stderr);
    EXPECT_EQ(dat_ia_close(second, DAT_CLOSE_DEFAULT), DAT_SUCCESS);
    EXPECT_EQ(open_ia("a"), DAT_SUCCESS);
  });
}

TEST(Registry, AFailedFirstOpenUnloads) {
  in_child(entry("a", "no device"), "fini $",
           [] { EXPECT_EQ(open_ia("a"), failure(DAT_INTERNAL_ERROR)); });
}

TEST(Registry, OnlyTheEntryThatIsOpenedIsLoaded) {
  std::string conf;
  for (int i = 0; i < 59; ++i) conf += entry("gone" + std::to_string(i), "", "libgone.so");
  in_child(conf + entry("a"), R"(^init\(\) $)", [] { EXPECT_EQ(open_ia("a"), DAT_SUCCESS); });
}

TEST(Registry, OfTwinEntriesTheFirstThatLoadsWins) {
  in_child(entry("a", "", "libgone.so") + entry("a", "second") + entry("a", "third"),
           R"(:1: libgone.so: cannot open.*init\(second\) $)",
           [] { EXPECT_EQ(open_ia("a"), DAT_SUCCESS); });
}

TEST(Registry, AFailedOpenSaysWhy) {
  const auto fails = [] { EXPECT_EQ(open_ia("a"), kUnregistered); };
  in_child(entry("b"), "cannot open \"a\" u1.2 nonthreadsafe: .* has no default entry", fails);
  in_child("\na u1.2\n", "fd/[0-9]+:2: expected 8 fields, found 2", fails);
  in_child(entry("a", "", "libm.so.6"), ":1: libm.so.6 has no dat_provider_init", fails);
  in_child(entry("a", "shy"), ":1: .* did not register \"a\"", fails);
}

TEST(Registry, AnUnreadableFileIsNamed) {
  in_child("", "cannot read /nonexistent/dat.conf: No such file", [] {
    setenv("DAT_OVERRIDE", "/nonexistent/dat.conf", 1);
    EXPECT_EQ(open_ia("a"), kUnregistered);
    DAT_COUNT count = -1;
    EXPECT_EQ(dat_registry_list_providers(0, &count, nullptr), failure(DAT_INTERNAL_ERROR));
  });
  in_child("", "cannot read /dev/zero: File too large", [] {
    setenv("DAT_OVERRIDE", "/dev/zero", 1);
    EXPECT_EQ(open_ia("a"), kUnregistered);
  });
}

TEST(Registry, ANearMissNamesThePartThatDiffers) {
  in_child(entry("a"), "there is only \"a\" u1.2 nonthreadsafe", [] {
    const auto miss = [](DAT_UINT32 major, DAT_UINT32 minor, DAT_BOOLEAN thread_safe) {
      DAT_HANDLE async = nullptr;
      DAT_HANDLE ia = nullptr;
      return dat_ia_openv("a", 8, &async, &ia, major, minor, thread_safe);
    };
    EXPECT_EQ(miss(2, 0, DAT_FALSE), failure(DAT_PROVIDER_NOT_FOUND, DAT_MAJOR_NOT_FOUND));
    EXPECT_EQ(miss(1, 1, DAT_FALSE), failure(DAT_PROVIDER_NOT_FOUND, DAT_MINOR_NOT_FOUND));
    EXPECT_EQ(miss(1, 2, DAT_TRUE), failure(DAT_PROVIDER_NOT_FOUND, DAT_THREAD_SAFETY_NOT_FOUND));
  });
}

TEST(Registry, ListingGivesAllEntriesOrTheirNumber) {
  in_child(entry("a") + entry("b"), "^$", [] {
    DAT_PROVIDER_INFO infos[2] = {};
    DAT_PROVIDER_INFO* list[] = {&infos[0], nullptr};
    DAT_COUNT count = 0;
    EXPECT_EQ(dat_registry_list_providers(1, &count, list),
              failure(DAT_INVALID_PARAMETER, DAT_INVALID_ARG1));
    EXPECT_EQ(count, 2);
    EXPECT_EQ(dat_registry_list_providers(2, &count, list),
              failure(DAT_INVALID_PARAMETER, DAT_INVALID_ARG3));
    list[1] = &infos[1];
    EXPECT_EQ(dat_registry_list_providers(2, &count, list), DAT_SUCCESS);
    EXPECT_STREQ(infos[1].ia_name, "b");
    EXPECT_EQ(infos[1].dapl_version_minor, 2);
  });
}

TEST(Registry, AProgramMayRegisterItsOwnProvider) {
  in_child("", "", [] {
    static DAT_PROVIDER table;
    static DAT_PROVIDER* object = &table;
    table.ia_open_func = [](DAT_NAME_PTR, DAT_COUNT, DAT_HANDLE*, DAT_HANDLE* ia) -> DAT_RETURN {
      *ia = &object;
      return DAT_SUCCESS;
    };
    table.ia_close_func = [](DAT_HANDLE, DAT_CLOSE_FLAGS) -> DAT_RETURN { return DAT_SUCCESS; };
    const DAT_PROVIDER_INFO info{"own", 1, 2, DAT_FALSE};
    ASSERT_EQ(dat_registry_add_provider(&table, &info), DAT_SUCCESS);
    EXPECT_EQ(dat_registry_add_provider(&table, &info), failure(DAT_PROVIDER_ALREADY_REGISTERED));
    ASSERT_EQ(open_ia("own"), DAT_SUCCESS);
    EXPECT_EQ(dat_registry_remove_provider(&table, &info), failure(DAT_PROVIDER_IN_USE));
    EXPECT_EQ(dat_ia_close(&object, DAT_CLOSE_DEFAULT), DAT_SUCCESS);
    EXPECT_EQ(dat_registry_remove_provider(&table, &info), DAT_SUCCESS);
    EXPECT_EQ(DAT_GET_TYPE(dat_registry_remove_provider(&table, &info)), DAT_INVALID_PARAMETER);
    EXPECT_EQ(open_ia("own"), kUnregistered);
  });
}

TEST(Registry, CallsAndMacrosReachTheTableOfAnOpenIaOnly) {
  in_child(entry("a"), "", [] {
    DAT_IA_HANDLE ia = nullptr;
    ASSERT_EQ(open_ia("a", &ia), DAT_SUCCESS);
    DAT_PZ_HANDLE by_call = nullptr;
    DAT_PZ_HANDLE by_macro = nullptr;
    EXPECT_EQ(dat_pz_create(ia, &by_call), DAT_SUCCESS);
    EXPECT_EQ(DAT_PZ_CREATE(ia, &by_macro), DAT_SUCCESS);
    EXPECT_EQ(by_call, ia);
    EXPECT_EQ(by_macro, ia);
    EXPECT_EQ(dat_pz_free(by_call), DAT_NOT_IMPLEMENTED);  // an empty slot
    EXPECT_EQ(dat_ia_close(ia, DAT_CLOSE_DEFAULT), DAT_SUCCESS);
    EXPECT_EQ(dat_pz_create(ia, &by_call), failure(DAT_INVALID_HANDLE, DAT_INVALID_HANDLE_IA));
    EXPECT_EQ(dat_ia_close(ia, DAT_CLOSE_DEFAULT),
              failure(DAT_INVALID_HANDLE, DAT_INVALID_HANDLE_IA));
  });
}

TEST(Strerror, NamesDefinedCodesOnly) {
  const char* type = nullptr;
  const char* subtype = nullptr;
  EXPECT_EQ(dat_strerror(failure(DAT_INVALID_STATE, DAT_INVALID_STATE_SRQ_IN_USE), &type, &subtype),
            DAT_SUCCESS);
  EXPECT_STREQ(type, "DAT_INVALID_STATE");
  EXPECT_STREQ(subtype, "DAT_INVALID_STATE_SRQ_IN_USE");
  EXPECT_EQ(dat_strerror(DAT_NOT_IMPLEMENTED, &type, &subtype), DAT_SUCCESS);
  EXPECT_STREQ(type, "DAT_NOT_IMPLEMENTED");
  EXPECT_STREQ(subtype, "");
  EXPECT_EQ(DAT_GET_TYPE(dat_strerror(0x80150000, &type, &subtype)), DAT_INVALID_PARAMETER);
  EXPECT_EQ(DAT_GET_TYPE(dat_strerror(0x80060066, &type, &subtype)), DAT_INVALID_PARAMETER);
}

}  // namespace
}  // namespace daplrxe::libdat
