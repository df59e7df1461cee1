// What libdat2.so.2 has that libdat.so.1 lacks, over providers that the test registers itself.
#include <gtest/gtest.h>

#include <optional>

#include "dat_ib_extensions.h"
#include "dat_registry.h"
#include "libdat/status.h"

namespace daplrxe::libdat {
namespace {

// Its address is its one IA's handle.
struct FakeProvider {
  explicit FakeProvider(char letter) : info{{letter}, 2, 0, DAT_FALSE} {
    by_letter[letter - 'a'] = this;
    calls.ia_open_func = [](DAT_NAME_PTR name, DAT_COUNT, DAT_HANDLE*,
                            DAT_HANDLE* ia) -> DAT_RETURN {
      *ia = by_letter[*name - 'a'];
      return DAT_SUCCESS;
    };
    calls.ia_close_func = [](DAT_HANDLE, DAT_CLOSE_FLAGS) -> DAT_RETURN { return DAT_SUCCESS; };
    calls.ia_ha_related_func = [](DAT_HANDLE ia, DAT_NAME_PTR, DAT_BOOLEAN* related) -> DAT_RETURN {
      const std::optional<DAT_BOOLEAN> said = static_cast<FakeProvider*>(ia)->opinion;
      if (!said) return failure(DAT_MODEL_NOT_SUPPORTED);
      *related = *said;
      return DAT_SUCCESS;
    };
    calls.handle_extendedop_func = extension;
    EXPECT_EQ(dat_registry_add_provider(&calls, &info), DAT_SUCCESS);
  }
  // This fails if the registry thinks that an IA is still open.
  ~FakeProvider() { EXPECT_EQ(dat_registry_remove_provider(&calls, &info), DAT_SUCCESS); }

  static DAT_RETURN extension(DAT_HANDLE handle, DAT_EXTENDED_OP operation, va_list arguments) {
    if (operation == DAT_IB_CLOSE_QUERY_OP) return DAT_SUCCESS;
    if (operation != DAT_IB_OPEN_QUERY_OP) return va_arg(arguments, int);
    auto* const ia = va_arg(arguments, DAT_IA_HANDLE*);
    if (va_arg(arguments, DAT_IA_ATTR_MASK) != 0) return failure(DAT_INTERNAL_ERROR);
    *ia = by_letter[*static_cast<char*>(handle) - 'a'];
    return DAT_SUCCESS;
  }

  static inline FakeProvider* by_letter[2];
  DAT_PROVIDER* table = &calls;
  DAT_PROVIDER calls{};
  DAT_PROVIDER_INFO info;
  std::optional<DAT_BOOLEAN> opinion;
};

TEST(Extension, AnIaOpenedForAQueryHoldsItsProviderUntilItIsClosed) {
  FakeProvider a('a');
  DAT_IA_HANDLE ia = nullptr;
  EXPECT_EQ(dat_ib_open_query("a", &ia, 1, nullptr, 0, nullptr), failure(DAT_INTERNAL_ERROR));
  ASSERT_EQ(dat_ib_open_query("a", &ia, 0, nullptr, 0, nullptr), DAT_SUCCESS);
  EXPECT_EQ(ia, &a);
  EXPECT_EQ(dat_registry_remove_provider(&a.calls, &a.info), failure(DAT_PROVIDER_IN_USE));
  EXPECT_EQ(dat_ib_print_counters(ia, 42, 0), 42U);
  EXPECT_EQ(dat_ib_close_query(ia), DAT_SUCCESS);
  EXPECT_EQ(dat_ib_close_query(ia), failure(DAT_INVALID_HANDLE, DAT_INVALID_HANDLE_IA));
}

TEST(Extension, BadArgumentsAndProvidersWithoutOneAreRefused) {
  FakeProvider a('a');
  DAT_IA_HANDLE ia = nullptr;
  EXPECT_EQ(dat_ib_open_query(nullptr, &ia, 0, nullptr, 0, nullptr),
            bad_argument(DAT_INVALID_ARG3));
  EXPECT_EQ(dat_ib_open_query("a", nullptr, 0, nullptr, 0, nullptr),
            bad_argument(DAT_INVALID_ARG4));
  EXPECT_EQ(dat_ib_print_counters(nullptr, 0, 0), failure(DAT_INVALID_HANDLE, DAT_INVALID_HANDLE1));
  a.calls.handle_extendedop_func = nullptr;
  EXPECT_EQ(dat_ib_open_query("a", &ia, 0, nullptr, 0, nullptr), failure(DAT_NOT_IMPLEMENTED));
  EXPECT_EQ(dat_ib_print_counters(&a, 0, 0), failure(DAT_NOT_IMPLEMENTED));
}

TEST(Related, JoinsWhatBothProvidersSay) {
  FakeProvider a('a');
  FakeProvider b('b');
  const auto joined = [&](std::optional<DAT_BOOLEAN> first, std::optional<DAT_BOOLEAN> second) {
    a.opinion = first;
    b.opinion = second;
    DAT_HA_RELATIONSHIP answer = DAT_HA_EXTENSION_BASE;
    EXPECT_EQ(dat_registry_providers_related(a.info.ia_name, b.info.ia_name, &answer), DAT_SUCCESS);
    return answer;
  };
  EXPECT_EQ(joined(DAT_TRUE, DAT_TRUE), DAT_HA_TRUE);
  EXPECT_EQ(joined({}, DAT_TRUE), DAT_HA_TRUE);
  EXPECT_EQ(joined(DAT_FALSE, {}), DAT_HA_FALSE);
  EXPECT_EQ(joined(DAT_FALSE, DAT_TRUE), DAT_HA_CONFLICTING);
  EXPECT_EQ(joined({}, {}), DAT_HA_UNKNOWN);

  char absent[] = "no such IA";
  DAT_HA_RELATIONSHIP answer{};
  EXPECT_EQ(dat_registry_providers_related(a.info.ia_name, absent, &answer),
            failure(DAT_PROVIDER_NOT_FOUND, DAT_NAME_NOT_REGISTERED));
  EXPECT_EQ(dat_registry_providers_related(absent, nullptr, &answer),
            bad_argument(DAT_INVALID_ARG2));
}

TEST(Strerror, NamesWhatTwoAdded) {
  const char* type = nullptr;
  const char* subtype = nullptr;
  ASSERT_EQ(dat_strerror(failure(DAT_COMM_NOT_SUPPORTED, DAT_INVALID_HANDLE_CSP), &type, &subtype),
            DAT_SUCCESS);
  EXPECT_STREQ(type, "DAT_COMM_NOT_SUPPORTED");
  EXPECT_STREQ(subtype, "DAT_INVALID_HANDLE_CSP");
  ASSERT_EQ(
      dat_strerror(failure(DAT_NOT_IMPLEMENTED, DAT_INVALID_STATE_SRQ_SHUTDOWN), &type, &subtype),
      DAT_SUCCESS);
  EXPECT_STREQ(type, "DAT_NOT_IMPLEMENTED");
  EXPECT_STREQ(subtype, "DAT_INVALID_STATE_SRQ_SHUTDOWN");
  ASSERT_EQ(dat_strerror_extension(DAT_IB_ERR, &type), DAT_SUCCESS);
  EXPECT_STREQ(type, "DAT_IB_ERR");
}

}  // namespace
}  // namespace daplrxe::libdat
