/* Posting operations, and taking their completions. */
#include "transport/ofi/module/endpoint.h"

#include <rdma/fi_rma.h>
#include <rdma/fi_tagged.h>
#include <stdlib.h>
#include <sys/mman.h>

enum { COMPLETIONS_AT_ONCE = 16 };

_Static_assert(sizeof((struct fabric_op *)0)->scratch >= sizeof(struct fi_context2), "an operation holds a context");
_Static_assert(FABRIC_ANYONE == FI_ADDR_UNSPEC, "a peer is an fi_addr_t");

static void *memory_of(const struct fabric_op *op)
{
    return op->stand_in ? op->stand_in : op->buffer;
}

static bool is_remote(const struct fabric_op *op)
{
    return op->verb == FABRIC_WRITE || op->verb == FABRIC_READ;
}

/* The provider then copies the data at once, and needs no registration. */
static bool is_injected(const struct endpoint *endpoint, const struct fabric_op *op)
{
    return (op->verb == FABRIC_WRITE || (op->verb == FABRIC_SEND && endpoint_has_mode(endpoint, FI_MR_LOCAL))) &&
           op->bytes <= endpoint->info->tx_attr->inject_size;
}

static int register_buffer(const struct endpoint *endpoint, struct fabric_op *op, size_t bytes)
{
    static const uint64_t accesses[] = {[FABRIC_SEND] = FI_SEND, [FABRIC_WRITE] = FI_WRITE, [FABRIC_READ] = FI_READ};
    struct fid_mr *region;
    int code = region_register(endpoint, memory_of(op), bytes, op->verb < FABRIC_RECEIVE ? accesses[op->verb] : FI_RECV,
                               &region);

    op->registration = region;
    return code;
}

static void deregister(struct fabric_op *op)
{
    if (op->registration)
        region_close(op->registration);
    op->registration = NULL;
}

static void release(struct fabric_op *op)
{
    deregister(op);
    free(op->stand_in);
    op->stand_in = NULL;
}

static void *descriptor_of(const struct fabric_op *op)
{
    return op->registration || op->region ? fi_mr_desc(op->registration ? op->registration : op->region) : NULL;
}

static ssize_t post_remote(const struct endpoint *endpoint, struct fabric_op *op, uint64_t flags)
{
    struct fi_msg_rma message = {.msg_iov = &(struct iovec){op->buffer, op->bytes},
                                 .desc = &(void *){descriptor_of(op)},
                                 .iov_count = 1,
                                 .addr = op->peer,
                                 .rma_iov =
                                     &(struct fi_rma_iov){op->place.address - ADDRESS_BIAS, op->bytes, op->place.key},
                                 .rma_iov_count = 1,
                                 .context = op};

    return op->verb == FABRIC_READ ? fi_readmsg(endpoint->handle, &message, flags)
                                   : fi_writemsg(endpoint->handle, &message, flags | FI_DELIVERY_COMPLETE);
}

static ssize_t post_registered(const struct endpoint *endpoint, struct fabric_op *op)
{
    static const uint64_t receive_flags[] = {
        [FABRIC_PEEK] = FI_PEEK, [FABRIC_CLAIM] = FI_PEEK | FI_CLAIM, [FABRIC_COLLECT] = FI_CLAIM};
    uint64_t flags = FI_COMPLETION | (is_injected(endpoint, op) ? FI_INJECT : 0);

    if (is_remote(op))
        return post_remote(endpoint, op, flags);

    struct iovec parts[] = {{memory_of(op), op->bytes}, {endpoint->spill, SPILL_BYTES}};
    void *descriptors[] = {descriptor_of(op), NULL};
    struct fi_msg_tagged message = {.msg_iov = parts,
                                    .desc = descriptors,
                                    .iov_count = 1,
                                    .addr = op->peer,
                                    .tag = op->tag,
                                    .ignore = op->ignored,
                                    .context = op,
                                    .data = op->data};

    if (op->verb == FABRIC_SEND)
        return fi_tsendmsg(endpoint->handle, &message, flags | (op->has_data ? FI_REMOTE_CQ_DATA : 0));
    if (endpoint->spill && op->may_overflow && !op->registration) {
        message.msg_iov += !op->bytes;
        message.iov_count += !!op->bytes;
    }
    return fi_trecvmsg(endpoint->handle, &message, flags | receive_flags[op->verb]);
}

static void copy_sent(struct fabric_op *op, const struct fabric_result *result)
{
    struct endpoint *endpoint = &endpoints[op->rail];
    struct copy *copy = CONTAINER_OF(op, struct copy, op);

    (void)result;
    copy->next_free = endpoint->free_copies;
    endpoint->free_copies = copy;
}

static ssize_t post_copy(struct endpoint *endpoint, const struct fabric_op *op)
{
    struct copy *copy = endpoint->free_copies ? endpoint->free_copies : &endpoint->copies[endpoint->copies_used++];

    endpoint->free_copies = copy->next_free;
    copy->op = *op;
    copy->op.verb = FABRIC_SEND;
    copy->op.buffer = endpoint->copied_bytes + (size_t)(copy - endpoint->copies) * endpoint->info->tx_attr->inject_size;
    copy->op.done = copy_sent;
    if (op->bytes)
        memcpy(copy->op.buffer, op->buffer, op->bytes);

    ssize_t code = post_registered(endpoint, &copy->op);

    if (code)
        copy_sent(&copy->op, NULL);
    return code;
}

/* rxm registers a receive's buffer only once its message has come, when a failure loses that. So it is tried first. */
static ssize_t post_in_place(const struct endpoint *endpoint, struct fabric_op *op)
{
    bool is_ready = !op->bytes || op->region || is_injected(endpoint, op);
    int code = 0;

    if (!is_ready && endpoint_has_mode(endpoint, FI_MR_LOCAL)) {
        code = register_buffer(endpoint, op, op->bytes);
    } else if (!is_ready && op->verb >= FABRIC_RECEIVE && op->bytes > endpoint->info->tx_attr->inject_size &&
               endpoint_has_mode(endpoint, FI_MR_ALLOCATED) && !endpoint->copies) {
        code = register_buffer(endpoint, op, 1);
        deregister(op);
    }
    return code ? code : post_registered(endpoint, op);
}

/* The cache of the verbs provider registers everything for writing, which a constant or a read-only mapping does not
 * allow. Nor will the kernel pin a shared mapping of a file for that. Such a message travels through a copy. */
static ssize_t post_buffer(const struct endpoint *endpoint, struct fabric_op *op)
{
    monitor_poll();

    ssize_t code = post_in_place(endpoint, op);

    if (UNLIKELY(code == -EFAULT || code == -EOPNOTSUPP) && op->bytes && !is_remote(op)) {
        release(op);
        op->stand_in = malloc(op->bytes);
        if (op->stand_in && op->verb == FABRIC_SEND)
            memcpy(op->stand_in, op->buffer, op->bytes);
        code = op->stand_in ? post_in_place(endpoint, op) : -FI_ENOMEM;
    }
    if (code)
        release(op);
    return code;
}

const char *transfer_post(struct fabric_op *op)
{
    struct endpoint *endpoint = &endpoints[op->rail];
    bool counts = endpoint->copies && op->verb <= FABRIC_SEND;
    ssize_t code;

    if (counts && endpoint->sends == endpoint->info->tx_attr->size)
        return FABRIC_BUSY;
    if (op->verb == FABRIC_INJECT && endpoint->copies) {
        code = post_copy(endpoint, op);
    } else if (op->verb == FABRIC_INJECT) {
        code = op->has_data ? fi_tinjectdata(endpoint->handle, op->buffer, op->bytes, op->data, op->peer, op->tag)
                            : fi_tinject(endpoint->handle, op->buffer, op->bytes, op->peer, op->tag);
    } else {
        code = post_buffer(endpoint, op);
    }
    endpoint->sends += counts && !code;
    return !code ? NULL : code == -FI_EAGAIN || code == -FI_EINTR ? FABRIC_BUSY : failure_text("libfabric", code);
}

void transfer_cancel(struct fabric_op *receive)
{
    fi_cancel(&endpoints[receive->rail].handle->fid, receive);
}

static void finish(struct endpoint *endpoint, struct fabric_op *op, struct fabric_result result)
{
    if (UNLIKELY(op->stand_in) && op->verb != FABRIC_SEND && result.outcome == FABRIC_DONE)
        memcpy(op->buffer, op->stand_in, MIN(result.bytes, op->bytes));
    release(op);
    endpoint->sends -= endpoint->copies && op->verb == FABRIC_SEND;
    if (endpoint->spill && op->may_overflow && result.bytes > op->bytes)
        madvise(endpoint->spill, MIN(result.bytes - op->bytes, SPILL_BYTES), MADV_DONTNEED);
    op->done(op, &result);
}

static struct fabric_op *take_error(const struct endpoint *endpoint, struct fabric_result *result)
{
    struct fi_cq_err_entry error = {0};

    fi_cq_readerr(endpoint->completions, &error, 0);

    struct fabric_op *op = error.op_context;

    *result = (struct fabric_result){.tag = error.tag, .data = error.data};
    if (error.err == FI_ETRUNC && op && op->may_overflow) {
        result->bytes = op->bytes + (endpoint->spill ? SPILL_BYTES : 0) + MAX(error.olen, 1);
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

bool transfers_poll(struct endpoint *endpoint, void (*failed)(const char *cause))
{
    struct fi_cq_tagged_entry entries[COMPLETIONS_AT_ONCE];
    ssize_t count = fi_cq_read(endpoint->completions, entries, COMPLETIONS_AT_ONCE);

    if (count == -FI_EAVAIL) {
        struct fabric_result result;
        struct fabric_op *op = take_error(endpoint, &result);

        if (!op || op->done == copy_sent)
            failed(result.cause);
        if (op)
            finish(endpoint, op, result);
    } else if (count < 0 && count != -FI_EAGAIN && count != -FI_EINTR) {
        failed(failure_text("fi_cq_read", count));
    }
    for (ssize_t at = 0; at < count; at++)
        finish(endpoint, entries[at].op_context,
               (struct fabric_result){FABRIC_DONE, entries[at].len, entries[at].tag, entries[at].data, NULL});
    return count != -FI_EAGAIN;
}
