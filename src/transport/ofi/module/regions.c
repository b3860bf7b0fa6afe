/* Registering memory, under whichever modes the provider has asked for. */
#include "transport/ofi/module/endpoint.h"

#include "base/random.h"

enum { KEY_ATTEMPTS = 64 };

/* For a provider that lets Godwit choose. cxi takes 32 bits, of which rxm keeps the highest for itself. The first is
 * random, so that no stranger knows them. */
static uint64_t key_next(const struct endpoint *endpoint)
{
    static uint32_t latest;
    size_t bytes = endpoint->info->domain_attr->mr_key_size;
    uint32_t keys = bytes && bytes < sizeof latest ? (1U << 8 * bytes) - 1 : INT32_MAX;

    latest = latest ? latest + 1 : (uint32_t)random_bits();
    return latest % keys + 1;
}

int region_register(const struct endpoint *endpoint, void *start, size_t bytes, uint64_t access, struct fid_mr **region)
{
    int code = -FI_ENOKEY;

    /* Once the keys have gone round, some are still a window's. */
    for (int attempt = 0; code == -FI_ENOKEY && attempt < KEY_ATTEMPTS; attempt++)
        code = fi_mr_reg(endpoint->domain, start, bytes, access, 0, key_next(endpoint), 0, region, NULL);
    if (!code && endpoint_has_mode(endpoint, FI_MR_ENDPOINT)) {
        code = fi_mr_bind(*region, &endpoint->handle->fid, 0);
        code = code ? code : fi_mr_enable(*region);
        if (code)
            region_close(*region);
    }
    if (code)
        *region = NULL;
    return code;
}

struct exposure region_expose(enum rail rail, void *start, size_t bytes, enum exposed_for use)
{
    static const uint64_t accesses[] = {[EXPOSED_FOR_OWN_USE] = FI_RECV | FI_READ,
                                        [EXPOSED_FOR_READS] = FI_REMOTE_READ,
                                        [EXPOSED_FOR_READS_AND_WRITES] = FI_REMOTE_READ | FI_REMOTE_WRITE};
    const struct endpoint *endpoint = &endpoints[rail];
    struct fid_mr *region;

    monitor_poll();
    if ((use == EXPOSED_FOR_OWN_USE && !endpoint_has_mode(endpoint, FI_MR_LOCAL | FI_MR_ALLOCATED)) ||
        region_register(endpoint, start, bytes, accesses[use], &region) != 0)
        return (struct exposure){0};

    uint64_t address = endpoint_has_mode(endpoint, FI_MR_VIRT_ADDR) ? (uintptr_t)start : 0;

    return (struct exposure){region, {address + ADDRESS_BIAS, fi_mr_key(region)}};
}

void region_close(void *region)
{
    fi_close(region);
}
