/* Operations under way. Their contexts are overwritten, as the mode allows. Where no order is promised a write is held
 * for some polls, so that what follows overtakes it; and unless it asks for FI_DELIVERY_COMPLETE it completes at once.
 */
#include "pose.h"

#include <stdlib.h>
#include <string.h>

enum { HELD_POLLS = 20, SCRIBBLE = 0xa5 };

static struct pending {
    struct operation operation;
    struct pending *next;
} * pendings;

/* It is the context of the write below. */
static struct held {
    struct fi_msg_rma message;
    struct iovec part;
    struct fi_rma_iov place;
    void *context;
    uint64_t flags;
    enum { SILENT, AT_ONCE, ON_DELIVERY } completion;
    int polls; /* until it is posted; negative afterwards */
    struct held *next;
    char copy[];
} * helds;

static size_t lent_bytes(const struct operation *operation)
{
    if (!operation->lends_context)
        return 0;
    if (posed.pose->mode & FI_CONTEXT2)
        return sizeof(struct fi_context2);
    return posed.pose->mode & FI_CONTEXT ? sizeof(struct fi_context) : 0;
}

static struct pending **link_to(const void *context)
{
    struct pending **link = &pendings;

    while (*link && (*link)->operation.context != context)
        link = &(*link)->next;
    return link;
}

static void count_uses(const struct operation *operation, int change)
{
    for (size_t at = 0; at < sizeof operation->regions / sizeof(void *); at++)
        region_count_use(operation->regions[at], change);
}

void operation_check(const struct operation *operation)
{
    if (!lent_bytes(operation))
        return;
    DEMAND(operation->context, "an operation has no context");
    DEMAND(!*link_to(operation->context), "a context is used by two operations");
}

void operation_begin(const struct operation *operation)
{
    struct pending *pending = malloc(sizeof *pending);

    *pending = (struct pending){*operation, pendings};
    pendings = pending;
    count_uses(operation, 1);
    if (lent_bytes(operation))
        memset(operation->context, SCRIBBLE, lent_bytes(operation));
}

static void operation_end(const unsigned char *context)
{
    struct pending **link = link_to(context), *pending = *link;

    if (!pending)
        return;
    for (size_t at = 0; at < lent_bytes(&pending->operation); at++)
        DEMAND(context[at] == SCRIBBLE, "a context was changed before its operation completed");
    count_uses(&pending->operation, -1);
    *link = pending->next;
    free(pending);
}

void write_hold(const struct fi_msg_rma *message, uint64_t flags)
{
    static int count;
    bool copies = flags & FI_INJECT || !(flags & FI_DELIVERY_COMPLETE);
    struct held *held = malloc(sizeof *held + (copies ? message->msg_iov->iov_len : 0)), **link = &helds;

    *held = (struct held){
        .message = {&held->part, NULL, 1, message->addr, &held->place, 1, held, message->data},
        .part = *message->msg_iov,
        .place = *message->rma_iov,
        .context = message->context,
        .flags = (flags & ~FI_INJECT) | FI_COMPLETION,
        .completion = flags & FI_DELIVERY_COMPLETE ? ON_DELIVERY : AT_ONCE,
        .polls = HELD_POLLS + (posed.order & FI_ORDER_RMA_WAW ? 0 : HELD_POLLS * (++count % 2)),
    };
    if (copies)
        held->part.iov_base = memcpy(held->copy, held->part.iov_base, held->part.iov_len);
    while (*link)
        link = &(*link)->next;
    *link = held;
}

bool writes_are_held(void)
{
    for (struct held *each = helds; each; each = each->next)
        if (each->polls >= 0)
            return true;
    return false;
}

static void release_writes(void)
{
    bool blocked = false;

    for (struct held *each = helds; each; each = each->next)
        if (each->polls > 0) {
            each->polls--;
        } else if (!each->polls && !blocked) {
            ssize_t code = posed.rma.writemsg(posed.endpoint, &each->message, each->flags);

            DEMAND(!code || code == -FI_EAGAIN, "the provider below refuses a write: %zd", code);
            blocked = code;
            each->polls = blocked ? 0 : -1;
        }
}

/* Puts the caller's context in place of a held write's. False if the caller is due no completion. */
static bool finish(void **context)
{
    struct held **link = &helds;
    bool is_due = true;

    while (*link && *link != *context)
        link = &(*link)->next;
    if (*link) {
        struct held *held = *link;

        is_due = held->completion == ON_DELIVERY;
        *context = is_due ? held->context : NULL;
        *link = held->next;
        free(held);
    }
    if (is_due)
        operation_end(*context);
    return is_due;
}

static ssize_t read_from(struct fid_cq *queue, void *buffer, size_t most, fi_addr_t *sources)
{
    /* fi_trywait asks in this way whether there is anything. */
    if (!most)
        return posed.queue.readfrom(queue, buffer, 0, sources);

    ALONE();
    struct fi_cq_tagged_entry *entries = buffer;
    fi_addr_t source = FI_ADDR_NOTAVAIL;
    ssize_t count = 0, code = -FI_EAGAIN;

    for (struct held *each = helds; each; each = each->next)
        if (each->completion == AT_ONCE) {
            each->completion = SILENT;
            operation_end(each->context);
            *entries = (struct fi_cq_tagged_entry){.op_context = each->context, .flags = FI_RMA | FI_WRITE};
            if (sources)
                *sources = source;
            return 1;
        }
    release_writes();
    while ((size_t)count < most && (code = posed.queue.readfrom(queue, &entries[count], 1, &source)) == 1) {
        if (sources)
            sources[count] = posed.caps & FI_SOURCE ? source : FI_ADDR_NOTAVAIL;
        count += finish(&entries[count].op_context);
    }
    return count ? count : code;
}

static ssize_t read_queue(struct fid_cq *queue, void *buffer, size_t most)
{
    return read_from(queue, buffer, most, NULL);
}

static ssize_t read_error(struct fid_cq *queue, struct fi_cq_err_entry *error, uint64_t flags)
{
    ALONE();
    ssize_t code = posed.queue.readerr(queue, error, flags);

    if (code == 1)
        finish(&error->op_context);
    return code;
}

const struct fi_ops_cq completion_calls = {
    .size = sizeof completion_calls, .read = read_queue, .readfrom = read_from, .readerr = read_error};
