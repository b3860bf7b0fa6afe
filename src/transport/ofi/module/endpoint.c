/* Opening and closing endpoints. */
#include "transport/ofi/module/endpoint.h"

#include <rdma/fi_cm.h>
#include <stdlib.h>
#include <sys/mman.h>

struct endpoint endpoints[RAILS];

const char *failure_text(const char *call, ssize_t code)
{
    static char text[256];

    snprintf(text, sizeof text, "%s: %s", call, fi_strerror((int)-code));
    return text;
}

#define CHECK(function, ...) \
    do { \
        ssize_t code_ = function(__VA_ARGS__); \
        if (code_) \
            return failure_text(#function, code_); \
    } while (0)

static bool open_waitable_queue(struct endpoint *endpoint, struct fi_cq_attr attributes, int *descriptor)
{
    if (fi_cq_open(endpoint->domain, &attributes, &endpoint->completions, NULL) != 0)
        return false;
    endpoint->waitable = endpoint->wait_set ? &endpoint->wait_set->fid : &endpoint->completions->fid;
    if (fi_control(endpoint->waitable, FI_GETWAIT, descriptor) == 0)
        return true;
    fi_close(&endpoint->completions->fid);
    endpoint->completions = NULL;
    endpoint->waitable = NULL;
    return false;
}

/* rxd gives its descriptor only through a wait set, which libfabric 2 deprecates. Some providers have none at all. */
#pragma GCC diagnostic ignored "-Wdeprecated-declarations"
static const char *open_queue(struct endpoint *endpoint, int *descriptor)
{
    struct fi_cq_attr attributes = {.format = FI_CQ_FORMAT_TAGGED,
                                    .size = endpoint->info->tx_attr->size + endpoint->info->rx_attr->size,
                                    .wait_obj = FI_WAIT_FD};

    if (provider_has_layer(endpoint->info, "ofi_rxd")) {
        CHECK(fi_wait_open, endpoint->fabric, &(struct fi_wait_attr){.wait_obj = FI_WAIT_FD}, &endpoint->wait_set);
        attributes.wait_obj = FI_WAIT_SET;
        attributes.wait_set = endpoint->wait_set;
    }
    if (open_waitable_queue(endpoint, attributes, descriptor))
        return NULL;
    *descriptor = -1;
    attributes.wait_obj = FI_WAIT_NONE;
    CHECK(fi_cq_open, endpoint->domain, &attributes, &endpoint->completions, NULL);
    return NULL;
}

static bool reads_follow_writes(const struct fi_info *info)
{
    return info->tx_attr->msg_order & (FI_ORDER_RAW | FI_ORDER_RMA_RAW) &&
           info->ep_attr->max_order_raw_size >= 64 << 10;
}

static const char *open_endpoint(enum rail rail, const struct provider_wish *wish, struct provider_facts *facts)
{
    struct endpoint *endpoint = &endpoints[rail];

    if (!(endpoint->info = provider_choose(wish)))
        return "it offers no reliable tagged endpoint here";
    *facts = (struct provider_facts){
        .tag_bits = endpoint->info->ep_attr->mem_tag_format
                        ? 64 - __builtin_clzll(endpoint->info->ep_attr->mem_tag_format)
                        : 64,
        .data_bits = 8 * (int)endpoint->info->domain_attr->cq_data_size,
        .inject_limit = endpoint->info->tx_attr->inject_size,
        /* rxd puts the rest of a longer message in the wrong place, if an unexpected one is received meanwhile. */
        .message_limit = provider_has_layer(endpoint->info, "ofi_rxd") ? endpoint->info->tx_attr->inject_size
                                                                       : endpoint->info->ep_attr->max_msg_size,
        .remote_limit = provider_has_rdma(endpoint->info) ? MIN(endpoint->info->ep_attr->max_msg_size, 1 << 30) : 0,
        .pins_memory = endpoint_has_mode(endpoint, FI_MR_ALLOCATED),
        .reads_follow_writes = reads_follow_writes(endpoint->info),
        .send_limit = endpoint->info->tx_attr->size,
        .receive_limit = endpoint->info->rx_attr->size,
        .address_bytes = sizeof facts->address,
    };
    snprintf(facts->name, sizeof facts->name, "%s", endpoint->info->fabric_attr->prov_name);
    snprintf(facts->domain, sizeof facts->domain, "%s", endpoint->info->domain_attr->name);
    monitor_prepare(endpoint->info);
    CHECK(fi_fabric, endpoint->info->fabric_attr, &endpoint->fabric, NULL);
    CHECK(fi_domain, endpoint->fabric, endpoint->info, &endpoint->domain, NULL);
    CHECK(fi_av_open, endpoint->domain, &(struct fi_av_attr){.type = FI_AV_UNSPEC}, &endpoint->peers, NULL);

    const char *cause = open_queue(endpoint, &facts->descriptor);

    if (cause)
        return cause;
    CHECK(fi_endpoint, endpoint->domain, endpoint->info, &endpoint->handle, NULL);
    CHECK(fi_ep_bind, endpoint->handle, &endpoint->peers->fid, 0);
    CHECK(fi_ep_bind, endpoint->handle, &endpoint->completions->fid, FI_TRANSMIT | FI_RECV);
    CHECK(fi_enable, endpoint->handle);
    CHECK(fi_getname, &endpoint->handle->fid, facts->address, &facts->address_bytes);
    if (provider_has_layer(endpoint->info, "ofi_rxd")) {
        endpoint->copies = calloc(facts->send_limit, sizeof *endpoint->copies);
        endpoint->copied_bytes = calloc(facts->send_limit, facts->inject_limit);
        if (!endpoint->copies || !endpoint->copied_bytes)
            return failure_text("calloc", -FI_ENOMEM);
    }
    if (!wish->matching ||
        !(provider_has_layer(endpoint->info, "ofi_rxm") || provider_has_layer(endpoint->info, "ofi_rxd")))
        return NULL;
    endpoint->spill =
        mmap(NULL, SPILL_BYTES, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
    return endpoint->spill == MAP_FAILED ? failure_text("mmap", -errno) : NULL;
}

static void close_endpoint(enum rail rail)
{
    struct endpoint *endpoint = &endpoints[rail];
    /* Each of these begins with its struct fid. */
    void *objects[] = {endpoint->handle, endpoint->completions, endpoint->wait_set,
                       endpoint->peers,  endpoint->domain,      endpoint->fabric};

    for (size_t at = 0; at < COUNT_OF(objects); at++)
        if (objects[at])
            fi_close(objects[at]);
    fi_freeinfo(endpoint->info);
    if (endpoint->spill && endpoint->spill != MAP_FAILED)
        munmap(endpoint->spill, SPILL_BYTES);
    free(endpoint->copies);
    free(endpoint->copied_bytes);
    *endpoint = (struct endpoint){0};
}

static const char *insert(enum rail rail, const void *address, uint64_t *peer)
{
    int count = fi_av_insert(endpoints[rail].peers, address, 1, peer, 0, NULL);

    return count == 1 ? NULL : failure_text("fi_av_insert", count < 0 ? count : -FI_EINVAL);
}

static bool poll_all(void (*failed)(const char *cause))
{
    bool happened = false;

    monitor_poll();
    for (struct endpoint *endpoint = endpoints; endpoint < endpoints + RAILS && endpoint->handle; endpoint++)
        happened |= transfers_poll(endpoint, failed);
    return happened;
}

static bool rest(void)
{
    for (struct endpoint *endpoint = endpoints; endpoint < endpoints + RAILS; endpoint++)
        if (endpoint->waitable && fi_trywait(endpoint->fabric, &endpoint->waitable, 1) == -FI_EAGAIN)
            return false;
    return true;
}

__attribute__((visibility("default"))) const struct provider godwit_ofi = {
    .built_version = FI_VERSION(FI_MAJOR_VERSION, FI_MINOR_VERSION),
    .least_version = API_VERSION,
    .found_version = fi_version,
    .list = providers_list,
    .exists = provider_exists,
    .open = open_endpoint,
    .close = close_endpoint,
    .insert = insert,
    .expose = region_expose,
    .conceal = region_close,
    .post = transfer_post,
    .cancel = transfer_cancel,
    .poll = poll_all,
    .rest = rest,
};
