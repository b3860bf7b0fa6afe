/* The endpoint: opening it, posting to it and polling it. This module holds every call of libfabric. */
#include "transport/ofi/module/monitor.h"
#include "transport/ofi/module/providers.h"

#include <rdma/fi_cm.h>
#include <rdma/fi_errno.h>
#include <rdma/fi_tagged.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>

enum {
    COMPLETIONS_AT_ONCE = 16,
    /* When rxm truncates a message of several segments it takes the rest for another message, and rxd does not
     * report it. So their receives go on into a region that nobody reads. */
    SPILL_BYTES = 256 << 20,
};

_Static_assert(sizeof((struct fabric_op *)0)->scratch >= sizeof(struct fi_context2), "an operation holds a context");
_Static_assert(FABRIC_ANYONE == FI_ADDR_UNSPEC, "a peer is an fi_addr_t");

static struct fi_info *info;
static struct fid_fabric *fabric;
static struct fid_domain *domain;
static struct fid_av *peers;
static struct fid_cq *completions;
static struct fid_ep *endpoint;
static struct fid_wait *wait_set;
static struct fid *waitable;
static void *spill;

/* Out of room, rxd drops a send and reports success. So under it every send is counted, and an inject, which could not
 * be, is a send from one of these copies. */
static struct copy {
    struct fabric_op op;
    struct copy *next_free;
} * copies, *free_copies;
static char *copied_bytes;
static size_t copies_used, sends;

static const char *failure(const char *call, ssize_t code)
{
    static char text[256];

    snprintf(text, sizeof text, "%s: %s", call, fi_strerror((int)-code));
    return text;
}

#define CHECK(function, ...) \
    do { \
        ssize_t code_ = function(__VA_ARGS__); \
        if (code_) \
            return failure(#function, code_); \
    } while (0)

static bool open_waitable_queue(struct fi_cq_attr attributes, int *descriptor)
{
    if (fi_cq_open(domain, &attributes, &completions, NULL) != 0)
        return false;
    waitable = wait_set ? &wait_set->fid : &completions->fid;
    if (fi_control(waitable, FI_GETWAIT, descriptor) == 0)
        return true;
    fi_close(&completions->fid);
    completions = NULL;
    waitable = NULL;
    return false;
}

/* rxd gives its descriptor only through a wait set, which libfabric 2 deprecates. Some providers have none at all. */
#pragma GCC diagnostic ignored "-Wdeprecated-declarations"
static const char *open_queue(int *descriptor)
{
    struct fi_cq_attr attributes = {
        .format = FI_CQ_FORMAT_TAGGED, .size = info->tx_attr->size + info->rx_attr->size, .wait_obj = FI_WAIT_FD};

    if (provider_has_layer(info, "ofi_rxd")) {
        CHECK(fi_wait_open, fabric, &(struct fi_wait_attr){.wait_obj = FI_WAIT_FD}, &wait_set);
        attributes.wait_obj = FI_WAIT_SET;
        attributes.wait_set = wait_set;
    }
    if (open_waitable_queue(attributes, descriptor))
        return NULL;
    *descriptor = -1;
    attributes.wait_obj = FI_WAIT_NONE;
    CHECK(fi_cq_open, domain, &attributes, &completions, NULL);
    return NULL;
}

static const char *open_endpoint(const struct provider_wish *wish, struct provider_facts *facts)
{
    if (!(info = provider_choose(wish)))
        return "it offers no reliable tagged endpoint here";
    *facts = (struct provider_facts){
        .tag_bits = info->ep_attr->mem_tag_format ? 64 - __builtin_clzll(info->ep_attr->mem_tag_format) : 64,
        .data_bits = 8 * (int)info->domain_attr->cq_data_size,
        .inject_limit = info->tx_attr->inject_size,
        /* rxd puts the rest of a longer message in the wrong place, if an unexpected one is received meanwhile. */
        .message_limit = provider_has_layer(info, "ofi_rxd") ? info->tx_attr->inject_size : info->ep_attr->max_msg_size,
        .send_limit = info->tx_attr->size,
        .receive_limit = info->rx_attr->size,
        .address_bytes = sizeof facts->address,
    };
    snprintf(facts->name, sizeof facts->name, "%s", info->fabric_attr->prov_name);
    snprintf(facts->domain, sizeof facts->domain, "%s", info->domain_attr->name);
    monitor_prepare(info);
    CHECK(fi_fabric, info->fabric_attr, &fabric, NULL);
    CHECK(fi_domain, fabric, info, &domain, NULL);
    CHECK(fi_av_open, domain, &(struct fi_av_attr){.type = FI_AV_UNSPEC}, &peers, NULL);

    const char *cause = open_queue(&facts->descriptor);

    if (cause)
        return cause;
    CHECK(fi_endpoint, domain, info, &endpoint, NULL);
    CHECK(fi_ep_bind, endpoint, &peers->fid, 0);
    CHECK(fi_ep_bind, endpoint, &completions->fid, FI_TRANSMIT | FI_RECV);
    CHECK(fi_enable, endpoint);
    CHECK(fi_getname, &endpoint->fid, facts->address, &facts->address_bytes);
    if (provider_has_layer(info, "ofi_rxd")) {
        copies = calloc(facts->send_limit, sizeof *copies);
        copied_bytes = calloc(facts->send_limit, facts->inject_limit);
        if (!copies || !copied_bytes)
            return failure("calloc", -FI_ENOMEM);
    }
    if (!wish->matching || !(provider_has_layer(info, "ofi_rxm") || provider_has_layer(info, "ofi_rxd")))
        return NULL;
    spill = mmap(NULL, SPILL_BYTES, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
    return spill == MAP_FAILED ? failure("mmap", -errno) : NULL;
}

/* An endpoint is opened once in a process. */
static void close_endpoint(void)
{
    /* Each of these begins with its struct fid. */
    void *objects[] = {endpoint, completions, wait_set, peers, domain, fabric};

    for (size_t at = 0; at < COUNT_OF(objects); at++)
        if (objects[at])
            fi_close(objects[at]);
    fi_freeinfo(info);
    if (spill && spill != MAP_FAILED)
        munmap(spill, SPILL_BYTES);
}

static void *memory_of(const struct fabric_op *op)
{
    return op->stand_in ? op->stand_in : op->buffer;
}

static int register_memory(const struct fabric_op *op, size_t bytes, struct fid_mr **region)
{
    static uint64_t key;
    int code =
        fi_mr_reg(domain, memory_of(op), bytes, op->verb == FABRIC_SEND ? FI_SEND : FI_RECV, 0, ++key, 0, region, NULL);

    if (code || !(info->domain_attr->mr_mode & FI_MR_ENDPOINT))
        return code;
    code = fi_mr_bind(*region, &endpoint->fid, 0);
    return code ? code : fi_mr_enable(*region);
}

static void unregister(struct fabric_op *op)
{
    if (op->registration)
        fi_close(op->registration);
    free(op->stand_in);
    op->registration = op->stand_in = NULL;
}

static const char *insert(const void *address, uint64_t *peer)
{
    int count = fi_av_insert(peers, address, 1, peer, 0, NULL);

    return count == 1 ? NULL : failure("fi_av_insert", count < 0 ? count : -FI_EINVAL);
}

static ssize_t post_registered(struct fabric_op *op)
{
    static const uint64_t flags[] = {
        [FABRIC_PEEK] = FI_PEEK, [FABRIC_CLAIM] = FI_PEEK | FI_CLAIM, [FABRIC_COLLECT] = FI_CLAIM};
    struct iovec parts[] = {{memory_of(op), op->bytes}, {spill, SPILL_BYTES}};
    void *descriptors[] = {op->registration ? fi_mr_desc(op->registration) : NULL, NULL};
    struct fi_msg_tagged message = {.msg_iov = parts,
                                    .desc = descriptors,
                                    .iov_count = 1,
                                    .addr = op->peer,
                                    .tag = op->tag,
                                    .ignore = op->ignored,
                                    .context = op,
                                    .data = op->data};

    if (op->verb == FABRIC_SEND)
        return fi_tsendmsg(endpoint, &message, FI_COMPLETION | (op->has_data ? FI_REMOTE_CQ_DATA : 0));
    if (spill && op->may_overflow && !op->registration) {
        message.msg_iov += !op->bytes;
        message.iov_count += !!op->bytes;
    }
    return fi_trecvmsg(endpoint, &message, FI_COMPLETION | flags[op->verb]);
}

static void copy_sent(struct fabric_op *op, const struct fabric_result *result)
{
    struct copy *copy = CONTAINER_OF(op, struct copy, op);

    (void)result;
    copy->next_free = free_copies;
    free_copies = copy;
}

static ssize_t post_copy(const struct fabric_op *op)
{
    struct copy *copy = free_copies ? free_copies : &copies[copies_used++];

    free_copies = copy->next_free;
    copy->op = *op;
    copy->op.verb = FABRIC_SEND;
    copy->op.buffer = copied_bytes + (size_t)(copy - copies) * info->tx_attr->inject_size;
    copy->op.done = copy_sent;
    if (op->bytes)
        memcpy(copy->op.buffer, op->buffer, op->bytes);

    ssize_t code = post_registered(&copy->op);

    if (code)
        copy_sent(&copy->op, NULL);
    return code;
}

/* rxm registers a receive's buffer only once its message has come, when a failure loses that. So it is tried first. */
static ssize_t post_in_place(struct fabric_op *op)
{
    int mode = info->domain_attr->mr_mode, code = 0;
    struct fid_mr *region = NULL;

    if (op->bytes && mode & FI_MR_LOCAL) {
        code = register_memory(op, op->bytes, &region);
        op->registration = region;
    } else if (op->verb != FABRIC_SEND && op->bytes > info->tx_attr->inject_size && mode & FI_MR_ALLOCATED && !copies) {
        code = register_memory(op, 1, &region);
        if (region)
            fi_close(&region->fid);
    }
    return code ? code : post_registered(op);
}

/* The cache of the verbs provider registers everything for writing, which a constant or a read-only mapping does not
 * allow. Nor will the kernel pin a shared mapping of a file for that. Such data travels through a copy. */
static ssize_t post_buffer(struct fabric_op *op)
{
    monitor_poll();

    ssize_t code = post_in_place(op);

    if (UNLIKELY(code == -EFAULT || code == -EOPNOTSUPP) && op->bytes) {
        unregister(op);
        op->stand_in = malloc(op->bytes);
        if (op->stand_in && op->verb == FABRIC_SEND)
            memcpy(op->stand_in, op->buffer, op->bytes);
        code = op->stand_in ? post_in_place(op) : -FI_ENOMEM;
    }
    if (code)
        unregister(op);
    return code;
}

static const char *post(struct fabric_op *op)
{
    bool counts = copies && op->verb <= FABRIC_SEND;
    ssize_t code;

    if (counts && sends == info->tx_attr->size)
        return FABRIC_BUSY;
    if (op->verb == FABRIC_INJECT && copies) {
        code = post_copy(op);
    } else if (op->verb == FABRIC_INJECT) {
        code = op->has_data ? fi_tinjectdata(endpoint, op->buffer, op->bytes, op->data, op->peer, op->tag)
                            : fi_tinject(endpoint, op->buffer, op->bytes, op->peer, op->tag);
    } else {
        code = post_buffer(op);
    }
    sends += counts && !code;
    return !code ? NULL : code == -FI_EAGAIN || code == -FI_EINTR ? FABRIC_BUSY : failure("libfabric", code);
}

static void cancel(struct fabric_op *receive)
{
    fi_cancel(&endpoint->fid, receive);
}

static void finish(struct fabric_op *op, struct fabric_result result)
{
    if (UNLIKELY(op->stand_in) && op->verb != FABRIC_SEND && result.outcome == FABRIC_DONE)
        memcpy(op->buffer, op->stand_in, MIN(result.bytes, op->bytes));
    unregister(op);
    sends -= copies && op->verb == FABRIC_SEND;
    if (spill && op->may_overflow && result.bytes > op->bytes)
        madvise(spill, MIN(result.bytes - op->bytes, SPILL_BYTES), MADV_DONTNEED);
    op->done(op, &result);
}

static struct fabric_op *take_error(struct fabric_result *result)
{
    struct fi_cq_err_entry error = {0};

    fi_cq_readerr(completions, &error, 0);

    struct fabric_op *op = error.op_context;

    *result = (struct fabric_result){.tag = error.tag, .data = error.data};
    if (error.err == FI_ETRUNC && op && op->may_overflow) {
        result->bytes = op->bytes + (spill ? SPILL_BYTES : 0) + MAX(error.olen, 1);
    } else if (error.err == FI_ECANCELED && op && op->verb == FABRIC_RECEIVE) {
        result->outcome = FABRIC_CANCELLED;
    } else if (error.err == FI_ENOMSG && op) {
        result->outcome = FABRIC_ABSENT;
    } else {
        result->outcome = FABRIC_FAILED;
        result->cause = fi_strerror(abs(error.err));
    }
    return op;
}

static bool poll_completions(void (*failed)(const char *cause))
{
    monitor_poll();

    struct fi_cq_tagged_entry entries[COMPLETIONS_AT_ONCE];
    ssize_t count = fi_cq_read(completions, entries, COMPLETIONS_AT_ONCE);

    if (count == -FI_EAVAIL) {
        struct fabric_result result;
        struct fabric_op *op = take_error(&result);

        if (!op || op->done == copy_sent)
            failed(result.cause);
        if (op)
            finish(op, result);
    } else if (count < 0 && count != -FI_EAGAIN && count != -FI_EINTR) {
        failed(failure("fi_cq_read", count));
    }
    for (ssize_t at = 0; at < count; at++)
        finish(entries[at].op_context,
               (struct fabric_result){FABRIC_DONE, entries[at].len, entries[at].tag, entries[at].data, NULL});
    return count != -FI_EAGAIN;
}

static bool rest(void)
{
    return !waitable || fi_trywait(fabric, &waitable, 1) != -FI_EAGAIN;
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
    .post = post,
    .cancel = cancel,
    .poll = poll_completions,
    .rest = rest,
};
