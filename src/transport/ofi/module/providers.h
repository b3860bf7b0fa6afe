/* What libfabric offers on this host, and which of it to take. */
#pragma once

#include "transport/ofi/provider.h"

#include <rdma/fabric.h>
#include <string.h>

enum { API_VERSION = FI_VERSION(1, 11) };

void providers_list(FILE *out);
bool provider_exists(const struct provider_wish *wish);

/* The best, with queues no longer than its provider can serve; or NULL. */
struct fi_info *provider_choose(const struct provider_wish *wish);

static inline bool provider_has_layer(const struct fi_info *provider, const char *name)
{
    return strstr(provider->fabric_attr->prov_name, name);
}

/* rxd only pretends, by packets that its peer must poll for. */
static inline bool provider_has_rdma(const struct fi_info *provider)
{
    return provider->caps & FI_RMA && !provider_has_layer(provider, "ofi_rxd");
}
