#include "transport/ofi/module/providers.h"

static struct fi_info *find_all(const struct provider_wish *wish)
{
    struct fi_info *hints = fi_allocinfo(), *found = NULL;

    hints->caps = FI_TAGGED | (wish->matching ? FI_DIRECTED_RECV : 0);
    hints->mode = FI_CONTEXT | FI_CONTEXT2;
    hints->ep_attr->type = FI_EP_RDM;
    hints->tx_attr->msg_order = hints->rx_attr->msg_order = FI_ORDER_SAS;
    hints->domain_attr->threading = FI_THREAD_DOMAIN;
    hints->domain_attr->data_progress = FI_PROGRESS_MANUAL;
    hints->domain_attr->resource_mgmt = FI_RM_ENABLED;
    hints->domain_attr->cq_data_size = wish->matching ? sizeof(uint32_t) : 0;
    hints->domain_attr->mr_mode = FI_MR_VIRT_ADDR | FI_MR_ALLOCATED | FI_MR_PROV_KEY | FI_MR_ENDPOINT;
    hints->fabric_attr->prov_name = wish->name ? strdup(wish->name) : NULL;
    /* A provider that can register memory by itself does so only where it pays. */
    if (fi_getinfo(API_VERSION, NULL, NULL, 0, hints, &found) != 0) {
        hints->domain_attr->mr_mode |= FI_MR_LOCAL;
        fi_getinfo(API_VERSION, NULL, NULL, 0, hints, &found);
    }
    fi_freeinfo(hints);
    return found;
}

static int rating(const struct fi_info *candidate, const struct provider_wish *wish)
{
    uint32_t format = candidate->addr_format;
    bool has_ip =
        candidate->src_addr && (format == FI_SOCKADDR || format == FI_SOCKADDR_IN || format == FI_SOCKADDR_IN6);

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
