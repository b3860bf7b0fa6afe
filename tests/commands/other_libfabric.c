/* Preloaded, it stands in front of libfabric. TEST_VERSION makes that seem old. TEST_DISGUISE makes a software provider
 * answer for verbs, so that the choice between RC, UD and TCP can be tested with no device. */
#include <dlfcn.h>
#include <rdma/fabric.h>
#include <stdlib.h>
#include <string.h>

#define EXPORTED __attribute__((visibility("default")))

static void *real(const char *name)
{
    return dlsym(dlopen("libfabric.so.1", RTLD_NOW), name);
}

EXPORTED uint32_t fi_version(void)
{
    return getenv("TEST_VERSION") ? FI_VERSION(1, 4) : ((__typeof__(fi_version) *)real("fi_version"))();
}

EXPORTED int fi_getinfo(uint32_t version, const char *node, const char *service, uint64_t flags,
                        const struct fi_info *hints, struct fi_info **info)
{
    struct fi_fabric_attr fabric = *hints->fabric_attr;
    struct fi_info changed = *hints;

    if (getenv("TEST_DISGUISE") && fabric.prov_name && !strncmp(fabric.prov_name, "verbs", strlen("verbs")))
        fabric.prov_name = strstr(fabric.prov_name, "rxm") ? "tcp;ofi_rxm" : "udp;ofi_rxd";
    changed.fabric_attr = &fabric;
    return ((__typeof__(fi_getinfo) *)real("fi_getinfo"))(version, node, service, flags, &changed, info);
}
