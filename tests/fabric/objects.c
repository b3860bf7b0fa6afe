/* The way in: libfabric's objects are opened on the provider below, and given the mock's tables of calls. */
#include "pose.h"

#include <dlfcn.h>
#include <netinet/in.h>
#include <rdma/fi_cm.h>
#include <stdarg.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define EXPORTED __attribute__((visibility("default")))
#define REAL(name) ((__typeof__(name) *)dlsym(dlopen("libfabric.so.1", RTLD_NOW), #name))

struct posed posed;

static struct fi_info *below;
static atomic_flag busy = ATOMIC_FLAG_INIT;

static struct {
    struct fi_ops_fabric fabric;
    struct fi_ops_domain domain;
    struct fi_ops endpoint;
} real, own;

void breach(const char *format, ...)
{
    char text[512];
    va_list values;

    va_start(values, format);
    vsnprintf(text, sizeof text, format, values);
    va_end(values);
    fprintf(stderr, "breach of %s: %s\n", posed.pose->name, text);
    abort();
}

bool domain_enter(void)
{
    DEMAND(!atomic_flag_test_and_set(&busy), "two threads are in one domain");
    return true;
}

void domain_leave(const bool *entered)
{
    (void)entered;
    atomic_flag_clear(&busy);
}

static void unknown_call(void)
{
    breach("the mock does not check this call yet, so add it in tests/fabric");
}

/* A table is a size and then functions. None may lead past the checks. */
static void *completed(const void *table)
{
    size_t bytes = *(const size_t *)table;
    void (**calls)(void) = memcpy(malloc(bytes), table, bytes);

    for (size_t at = 1; at < bytes / sizeof *calls; at++)
        calls[at] = calls[at] ? calls[at] : unknown_call;
    return calls;
}

static int control_endpoint(struct fid *endpoint, int command, void *argument)
{
    struct sockaddr_in address;
    int code = real.endpoint.control(endpoint, command, argument);

    if (command == FI_ENABLE && !code && !(code = fi_getname(endpoint, &address, &(size_t){sizeof address}))) {
        posed.is_enabled = true;
        regions_announce(address.sin_port);
    }
    return code;
}

/* The endpoint below stays open, since rxm can crash as it closes a connection with completions pending. */
static int close_endpoint(struct fid *endpoint)
{
    (void)endpoint;
    if (regions_are_bound())
        return -FI_EBUSY;
    posed.is_enabled = false;
    return 0;
}

static int open_endpoint(struct fid_domain *domain, struct fi_info *info, struct fid_ep **endpoint, void *context)
{
    DEMAND(!posed.endpoint, "the mock has one endpoint");
    posed.caps &= info->caps;
    posed.order = info->tx_attr->msg_order;

    int code = real.domain.endpoint(domain, below, endpoint, context);

    if (code)
        return code;

    struct fid_ep *opened = posed.endpoint = *endpoint;

    own.endpoint = real.endpoint = *opened->fid.ops;
    own.endpoint.control = control_endpoint;
    own.endpoint.close = close_endpoint;
    opened->fid.ops = &own.endpoint;
    posed.tagged = *opened->tagged;
    posed.rma = *opened->rma;
    posed.atomic = *opened->atomic;
    opened->msg = completed(&(struct fi_ops_msg){.size = sizeof(struct fi_ops_msg)});
    opened->tagged = completed(&tagged_calls);
    opened->rma = completed(&rma_calls);
    opened->atomic = completed(&atomic_calls);
    return 0;
}

static int open_peers(struct fid_domain *domain, struct fi_av_attr *attributes, struct fid_av **peers, void *context)
{
    int code = real.domain.av_open(domain, attributes, peers, context);

    posed.peers = *peers;
    return code;
}

static int open_queue(struct fid_domain *domain, struct fi_cq_attr *attributes, struct fid_cq **queue, void *context)
{
    DEMAND(attributes->format == FI_CQ_FORMAT_TAGGED, "the mock has only tagged completions");
    if (attributes->wait_obj == FI_WAIT_FD && !posed.pose->has_descriptor)
        return -FI_ENOSYS;

    int code = real.domain.cq_open(domain, attributes, queue, context);

    if (!code) {
        posed.queue = *(*queue)->ops;
        (*queue)->ops = completed(&completion_calls);
    }
    return code;
}

static int query_atomic(struct fid_domain *domain, enum fi_datatype type, enum fi_op op,
                        struct fi_atomic_attr *attributes, uint64_t flags)
{
    return posed.pose->caps & FI_ATOMIC ? real.domain.query_atomic(domain, type, op, attributes, flags) : -FI_ENOSYS;
}

static int open_domain(struct fid_fabric *fabric, struct fi_info *info, struct fid_domain **domain, void *context)
{
    int code = real.fabric.domain(fabric, below, domain, context);

    if (code)
        return code;
    posed.caps = info->caps;
    posed.mr_mode = info->domain_attr->mr_mode;
    own.domain = real.domain = *(*domain)->ops;
    own.domain.endpoint = open_endpoint;
    own.domain.av_open = open_peers;
    own.domain.cq_open = open_queue;
    own.domain.query_atomic = query_atomic;
    (*domain)->ops = &own.domain;
    posed.memory = *(*domain)->mr;
    (*domain)->mr = completed(&region_calls);
    return 0;
}

static int try_wait(struct fid_fabric *fabric, struct fid **objects, int count)
{
    ALONE();
    return writes_are_held() ? -FI_EAGAIN : real.fabric.trywait(fabric, objects, count);
}

/* rxm comes through this and fi_getinfo too, for the provider below it. */
EXPORTED int fi_fabric(struct fi_fabric_attr *attributes, struct fid_fabric **fabric, void *context)
{
    const struct pose *pose = pose_named(attributes->prov_name);
    int code = REAL(fi_fabric)(pose ? below->fabric_attr : attributes, fabric, context);

    if (pose && !code) {
        posed.pose = pose;
        own.fabric = real.fabric = *(*fabric)->ops;
        own.fabric.domain = open_domain;
        own.fabric.trywait = try_wait;
        (*fabric)->ops = &own.fabric;
    }
    return code;
}

static int find_below(uint32_t version, const struct pose *pose)
{
    struct fi_info *hints = REAL(fi_dupinfo)(NULL);

    hints->caps = FI_TAGGED | FI_RMA | FI_ATOMIC | FI_DIRECTED_RECV | FI_SOURCE;
    hints->addr_format = FI_SOCKADDR_IN;
    hints->ep_attr->type = FI_EP_RDM;
    hints->tx_attr->msg_order = hints->rx_attr->msg_order = FI_ORDER_SAS;
    hints->tx_attr->inject_size = pose->inject_bytes;
    hints->domain_attr->data_progress = FI_PROGRESS_MANUAL;
    hints->domain_attr->name = strdup("lo");
    hints->fabric_attr->prov_name = strdup("tcp;ofi_rxm");

    int code = REAL(fi_getinfo)(version, NULL, NULL, 0, hints, &below);

    REAL(fi_freeinfo)(hints);
    return code;
}

EXPORTED int fi_getinfo(uint32_t version, const char *node, const char *service, uint64_t flags,
                        const struct fi_info *hints, struct fi_info **info)
{
    const struct pose *pose = hints && hints->fabric_attr ? pose_named(hints->fabric_attr->prov_name) : NULL;

    if (!pose)
        return REAL(fi_getinfo)(version, node, service, flags, hints, info);
    if (!below && find_below(version, pose))
        return -FI_ENODATA;

    struct fi_info *copy = REAL(fi_dupinfo)(below);

    if ((*info = pose_offer(pose, hints, copy)))
        return 0;
    REAL(fi_freeinfo)(copy);
    return -FI_ENODATA;
}
