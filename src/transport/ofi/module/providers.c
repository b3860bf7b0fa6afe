#include "transport/ofi/module/providers.h"

static struct fi_info *find_with(const struct provider_wish *wish, uint64_t capabilities, int registration)
{
    struct fi_info *hints = fi_allocinfo(), *found = NULL;

    hints->caps = FI_TAGGED | capabilities | (wish->matching ? FI_DIRECTED_RECV : 0);
    hints->mode = FI_CONTEXT | FI_CONTEXT2;
    hints->ep_attr->type = FI_EP_RDM;
    hints->tx_attr->msg_order = hints->rx_attr->msg_order = FI_ORDER_SAS;
    hints->domain_attr->threading = FI_THREAD_DOMAIN;
    hints->domain_attr->data_progress = FI_PROGRESS_MANUAL;
    hints->domain_attr->resource_mgmt = FI_RM_ENABLED;
    hints->domain_attr->cq_data_size = wish->matching ? sizeof(uint32_t) : 0;
    hints->domain_attr->mr_mode = FI_MR_VIRT_ADDR | FI_MR_ALLOCATED | FI_MR_PROV_KEY | FI_MR_ENDPOINT | registration;
    hints->fabric_attr->prov_name = wish->name ? strdup(wish->name) : NULL;
    fi_getinfo(API_VERSION, NULL, NULL, 0, hints, &found);
    fi_freeinfo(hints);
    return found;
}

/* A provider that can register memory by itself mostly does so only where it pays. But rxm does for every remote read,
 * however short, so there Godwit takes that on, unless it would have to register each receive of the program's. */
static struct fi_info *find_registering_either_way(const struct provider_wish *wish, uint64_t capabilities)
{
    int first = wish->name && strstr(wish->name, "ofi_rxm") && !wish->matching ? FI_MR_LOCAL : 0;
    struct fi_info *found = find_with(wish, capabilities, first);

    return found ? found : find_with(wish, capabilities, first ^ FI_MR_LOCAL);
}

/* Atomics are not asked for. No provider promises that they are atomic against a CPU's, and rxm's are messages. */
static struct fi_info *find_all(const struct provider_wish *wish)
{
    bool wants_rdma = wish->name && !strstr(wish->name, "ofi_rxd");
    struct fi_info *found = wants_rdma ? find_registering_either_way(wish, FI_RMA) : NULL;

    return found ? found : find_registering_either_way(wish, 0);
}

/* Such a domain is named after its device, as mlx5_0-dgram is. */
static bool is_on_device(const struct fi_info *candidate, const char *device)
{
    const char *name = candidate->domain_attr->name;

    return !device || (!strncmp(name, device, strlen(device)) && name[strlen(device)] == '-');
}

static int rating(const struct fi_info *candidate, const struct provider_wish *wish)
{
    uint32_t format = candidate->addr_format;
    bool has_ip =
        candidate->src_addr && (format == FI_SOCKADDR || format == FI_SOCKADDR_IN || format == FI_SOCKADDR_IN6);

    if (format == FI_ADDR_IB_UD)
        return is_on_device(candidate, wish->device) ? 0 : -1;
    return has_ip ? wish->rate(candidate->src_addr) : 0;
}

static struct fi_info *find_best(const struct provider_wish *wish)
{
    struct fi_info *all = find_all(wish), *best = NULL;

    for (struct fi_info *each = all; each; each = each->next)
        if (rating(each, wish) > (best ? rating(best, wish) : -1))
            best = each;
    best = best ? fi_dupinfo(best) : NULL;
    fi_freeinfo(all);
    return best;
}

bool provider_exists(const struct provider_wish *wish)
{
    struct fi_info *best = find_best(wish);

    fi_freeinfo(best);
    return best;
}

static bool is_same_provider(const struct fi_info *a, const struct fi_info *b)
{
    return !strcmp(a->fabric_attr->prov_name, b->fabric_attr->prov_name) &&
           !strcmp(a->domain_attr->name, b->domain_attr->name);
}

void providers_list(FILE *out)
{
    struct fi_info *all = find_all(&(struct provider_wish){0});

    for (struct fi_info *each = all; each; each = each->next) {
        struct fi_info *first = all;

        while (!is_same_provider(first, each))
            first = first->next;
        if (first == each)
            fprintf(out, "    %s on %s\n", each->fabric_attr->prov_name, each->domain_attr->name);
    }
    fi_freeinfo(all);
}

/* rxd reports the lengths of its own queues, but keeps to those of the provider below it if they are shorter. */
static void take_lower_queue_lengths(struct fi_info *info)
{
    struct fi_info *hints = fi_allocinfo(), *below = NULL;

    hints->mode = FI_CONTEXT | FI_MSG_PREFIX;
    hints->ep_attr->type = FI_EP_DGRAM;
    hints->domain_attr->mr_mode = FI_MR_LOCAL | FI_MR_VIRT_ADDR | FI_MR_ALLOCATED | FI_MR_PROV_KEY;
    hints->domain_attr->name = strdup(info->domain_attr->name);
    hints->fabric_attr->prov_name = strndup(info->fabric_attr->prov_name, strcspn(info->fabric_attr->prov_name, ";"));
    if (fi_getinfo(API_VERSION, NULL, NULL, 0, hints, &below) == 0) {
        info->tx_attr->size = MIN(info->tx_attr->size, below->tx_attr->size);
        info->rx_attr->size = MIN(info->rx_attr->size, below->rx_attr->size);
    }
    fi_freeinfo(below);
    fi_freeinfo(hints);
}

/* Before libfabric 2.4 the udp provider overruns its completion queue, and rxd then reads a buffer twice. That queue
 * has room for every posted buffer, an acknowledgement of each, and every send, only if rxd's own are this short. */
static void fit_udp_completions(struct fi_info *info, bool matching)
{
    enum { COMPLETIONS = 2048, MANY_RECEIVES = 992, FEW_RECEIVES = 512 };

    if (!provider_has_layer(info, "udp;") || fi_version() >= FI_VERSION(2, 4))
        return;
    info->rx_attr->size = MIN(info->rx_attr->size, matching ? MANY_RECEIVES : FEW_RECEIVES);
    info->tx_attr->size = MIN(info->tx_attr->size, COMPLETIONS - 2 * info->rx_attr->size);
}

struct fi_info *provider_choose(const struct provider_wish *wish)
{
    struct fi_info *best = find_best(wish);

    if (best && provider_has_layer(best, "ofi_rxd")) {
        take_lower_queue_lengths(best);
        fit_udp_completions(best, wish->matching);
    }
    return best;
}
