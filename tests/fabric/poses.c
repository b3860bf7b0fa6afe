/* What each provider offers and demands, as the source of libfabric 2.6 shows. opx is that of 1.17, which asks more.
 * cxi takes its inject limit from a header outside libfabric, so that one is assumed. */
#include "pose.h"

#include <stdlib.h>
#include <string.h>

#define MESSAGES \
    (FI_MSG | FI_TAGGED | FI_SEND | FI_RECV | FI_DIRECTED_RECV | FI_SOURCE | FI_LOCAL_COMM | FI_REMOTE_COMM)
#define DIRECTIONS (FI_READ | FI_WRITE | FI_REMOTE_READ | FI_REMOTE_WRITE)
#define EVERYTHING (MESSAGES | FI_RMA | FI_ATOMIC | DIRECTIONS)
#define ATOMIC_ORDER (FI_ORDER_ATOMIC_RAR | FI_ORDER_ATOMIC_RAW | FI_ORDER_ATOMIC_WAR | FI_ORDER_ATOMIC_WAW)
#define RMA_ORDER (FI_ORDER_RMA_RAR | FI_ORDER_RMA_RAW | FI_ORDER_RMA_WAR | FI_ORDER_RMA_WAW)

enum { MR_SCALABLE = 2 };

static const struct pose poses[] = {
    {.name = "efa",
     .caps = EVERYTHING,
     .order = FI_ORDER_SAS | ATOMIC_ORDER,
     .ordered_bytes = 8192,
     .mr_mode = FI_MR_VIRT_ADDR | FI_MR_ALLOCATED | FI_MR_PROV_KEY,
     .mr_mode_if_offered = FI_MR_LOCAL,
     .key_bytes = 4,
     .inject_bytes = 4096,
     .message_bytes = SIZE_MAX,
     .parts = 4,
     .tag_bits = 64},
    {.name = "cxi",
     .caps = EVERYTHING,
     .order = FI_ORDER_SAS | FI_ORDER_WAW | FI_ORDER_RMA_WAW | FI_ORDER_RMA_RAR | ATOMIC_ORDER,
     .orders_on_request = true,
     .ordered_bytes = SIZE_MAX,
     .mr_mode = FI_MR_ENDPOINT | FI_MR_ALLOCATED,
     .mr_mode_if_offered = FI_MR_PROV_KEY,
     .key_bytes = 8,
     .inject_bytes = 192,
     .message_bytes = UINT32_MAX,
     .parts = 1,
     .tag_bits = 48,
     .has_descriptor = true},
    {.name = "opx",
     .caps = EVERYTHING,
     .mode = FI_CONTEXT2,
     .order = ATOMIC_ORDER,
     .key_bytes = 8,
     .inject_bytes = 16,
     .message_bytes = SIZE_MAX,
     .parts = 1,
     .tag_bits = 64,
     .is_lax = true},
    {.name = "psm3",
     .caps = EVERYTHING,
     .mode = FI_CONTEXT,
     .order = FI_ORDER_SAS | FI_ORDER_RAR | FI_ORDER_RAW | FI_ORDER_WAR | FI_ORDER_WAW | RMA_ORDER | ATOMIC_ORDER,
     .ordered_bytes = 4096,
     .key_bytes = 8,
     .inject_bytes = 64,
     .message_bytes = UINT32_MAX & ~0xfffU,
     .parts = 1,
     .tag_bits = 60,
     .has_descriptor = true},
    /* The rest are no real provider. This one has the modes that the others leave optional, and limits that a short
     * test reaches. */
    {.name = "strict",
     .caps = EVERYTHING,
     .mode = FI_CONTEXT2,
     .order = FI_ORDER_SAS,
     .mr_mode = FI_MR_LOCAL | FI_MR_ENDPOINT | FI_MR_ALLOCATED | FI_MR_VIRT_ADDR,
     .key_bytes = 4,
     .inject_bytes = 64,
     .message_bytes = 100000,
     .parts = 1,
     .tag_bits = 64,
     .has_descriptor = true},
    {.name = "no_atomics",
     .caps = EVERYTHING & ~FI_ATOMIC,
     .order = FI_ORDER_SAS,
     .key_bytes = 8,
     .inject_bytes = 64,
     .message_bytes = SIZE_MAX,
     .parts = 1,
     .tag_bits = 64,
     .has_descriptor = true},
    {.name = "no_rma",
     .caps = MESSAGES,
     .order = FI_ORDER_SAS,
     .key_bytes = 8,
     .inject_bytes = 64,
     .message_bytes = SIZE_MAX,
     .parts = 1,
     .tag_bits = 64,
     .has_descriptor = true},
};

const struct pose *pose_named(const char *name)
{
    const char *chosen = getenv("TEST_POSE");

    for (size_t at = 0; name && chosen && at < sizeof poses / sizeof *poses; at++)
        if (!strcmp(name, chosen) && !strcmp(name, poses[at].name))
            return &poses[at];
    return NULL;
}

static bool suits(const struct pose *pose, const struct fi_info *hints, int mr_mode)
{
    uint64_t order = hints->tx_attr->msg_order | hints->rx_attr->msg_order;

    return (hints->ep_attr->type == FI_EP_RDM || hints->ep_attr->type == FI_EP_UNSPEC) &&
           !(hints->caps & ~pose->caps) && !(pose->mode & ~hints->mode) && !(mr_mode & ~hints->domain_attr->mr_mode) &&
           (pose->is_lax || !(order & ~pose->order)) && hints->domain_attr->cq_data_size <= sizeof(uint32_t);
}

/* Turns a description of the provider below into the pose's, or returns NULL if the hints rule that out. */
struct fi_info *pose_offer(const struct pose *pose, const struct fi_info *hints, struct fi_info *info)
{
    int mr_mode = pose->mr_mode | (pose->mr_mode_if_offered & hints->domain_attr->mr_mode);
    uint64_t caps = hints->caps;

    if (!(caps & (FI_RMA | FI_ATOMIC)))
        mr_mode = mr_mode & FI_MR_LOCAL ? mr_mode & ~(FI_MR_VIRT_ADDR | FI_MR_PROV_KEY) : 0;
    else if (!(caps & DIRECTIONS))
        caps |= DIRECTIONS;
    if (!suits(pose, hints, mr_mode))
        return NULL;
    info->caps = info->tx_attr->caps = info->rx_attr->caps = caps;
    info->mode = info->tx_attr->mode = info->rx_attr->mode = pose->mode;
    info->addr_format = FI_FORMAT_UNSPEC;
    info->tx_attr->msg_order = info->rx_attr->msg_order =
        pose->orders_on_request ? hints->tx_attr->msg_order : pose->order;
    info->tx_attr->inject_size = pose->inject_bytes;
    info->tx_attr->iov_limit = info->rx_attr->iov_limit = pose->parts;
    info->tx_attr->rma_iov_limit = 1;
    info->ep_attr->max_msg_size = pose->message_bytes;
    info->ep_attr->max_order_waw_size = pose->ordered_bytes;
    info->ep_attr->max_order_raw_size = info->ep_attr->max_order_war_size =
        pose->orders_on_request ? 0 : pose->ordered_bytes;
    info->ep_attr->mem_tag_format = UINT64_MAX >> (64 - pose->tag_bits);
    info->domain_attr->mr_mode = pose->is_lax ? MR_SCALABLE : mr_mode;
    info->domain_attr->mr_key_size = pose->key_bytes;
    info->domain_attr->cq_data_size = sizeof(uint32_t);
    free(info->fabric_attr->prov_name);
    info->fabric_attr->prov_name = strdup(pose->name);
    return info;
}
