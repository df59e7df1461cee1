/* What passes between libdat and a provider. */
#pragma once

#include "udat_redirection.h"

/* Makes the provider answer opens that match `info`. The table must outlive its registration. */
DAT_EXPORT DAT_RETURN dat_registry_add_provider(const DAT_PROVIDER* provider,
                                                const DAT_PROVIDER_INFO* info);

/* Gives DAT_PROVIDER_IN_USE while an IA of that registration is open. */
DAT_EXPORT DAT_RETURN dat_registry_remove_provider(const DAT_PROVIDER* provider,
                                                   const DAT_PROVIDER_INFO* info);

/* A library named in dat.conf exports this function. It is called before the entry's first IA is
 * opened, with the entry's IA parameters, and must register `info`. */
typedef void (*DAT_PROVIDER_INIT_FUNC)(const DAT_PROVIDER_INFO* info, const char* ia_parameters);
#define DAT_PROVIDER_INIT_FUNC_NAME dat_provider_init
#define DAT_PROVIDER_INIT_FUNC_STR "dat_provider_init"

/* It may export this one too, which is called after the entry's last IA is closed. */
typedef void (*DAT_PROVIDER_FINI_FUNC)(const DAT_PROVIDER_INFO* info);
#define DAT_PROVIDER_FINI_FUNC_NAME dat_provider_fini
#define DAT_PROVIDER_FINI_FUNC_STR "dat_provider_fini"

#if DAT_VERSION_MAJOR >= 2
/* Whether two IAs are paths to the same adapter, so that one can stand in for the other. */
typedef enum dat_ha_relationship {
  DAT_HA_FALSE = 0,
  DAT_HA_TRUE,
  DAT_HA_UNKNOWN,     /* neither provider can tell */
  DAT_HA_CONFLICTING, /* they disagree */
  DAT_HA_EXTENSION_BASE
} DAT_HA_RELATIONSHIP;

/* Opens each IA for a moment, to ask its provider about the other. */
DAT_EXPORT DAT_RETURN dat_registry_providers_related(DAT_NAME_PTR first, DAT_NAME_PTR second,
                                                     DAT_HA_RELATIONSHIP* relationship);
#endif
