/* Tagged, RMA and atomic calls: each is checked, and passed on with no descriptors. As a process ends it adds a line
 * to the file `counts`, with how many of each kind it made. */
#include "pose.h"

#include <inttypes.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>

enum { PARTS_MOST = 4 };

static long sends, reads, writes, atomics;

__attribute__((destructor)) static void report_counts(void)
{
    char path[PATH_MAX];

    snprintf(path, sizeof path, "%s/counts", getenv("TEST_POSE_FOLDER"));

    FILE *file = posed.pose ? fopen(path, "a") : NULL;

    if (file) {
        fprintf(file, "%ld %ld %ld %ld\n", sends, reads, writes, atomics);
        fclose(file);
    }
}

static void check_call(uint64_t caps, size_t bytes, uint64_t flags)
{
    size_t most = flags & FI_INJECT ? posed.pose->inject_bytes : posed.pose->message_bytes;

    DEMAND(posed.is_enabled, "the endpoint is not enabled");
    DEMAND(!(caps & ~posed.caps), "the endpoint lacks the capability %#" PRIx64, caps & ~posed.caps);
    DEMAND(bytes <= most, "%zu bytes are more than the limit of %zu", bytes, most);
    DEMAND(!(flags & FI_FENCE), "FI_FENCE was not asked for");
}

/* Returns their length. */
static size_t check_parts(struct operation *operation, const struct iovec *parts, void **descriptors, size_t count,
                          uint64_t access, uint64_t flags)
{
    size_t bytes = 0;

    DEMAND(count <= posed.pose->parts, "%zu parts are more than the limit of %zu", count, posed.pose->parts);
    for (size_t at = 0; at < count; at++) {
        bytes += parts[at].iov_len;
        if (!(flags & FI_INJECT))
            operation->regions[0] =
                region_of_buffer(descriptors ? descriptors[at] : NULL, parts[at].iov_base, parts[at].iov_len, access);
    }
    operation_check(operation);
    return bytes;
}

static ssize_t posted(ssize_t code, const struct operation *operation, long *count)
{
    if (!code && operation)
        operation_begin(operation);
    if (!code && count)
        ++*count;
    return code;
}

static void check_tag(uint64_t tag, uint64_t data)
{
    DEMAND(!(tag >> 1 >> (posed.pose->tag_bits - 1)), "the tag %#" PRIx64 " has more than %d bits", tag,
           posed.pose->tag_bits);
    DEMAND(data <= UINT32_MAX, "the data beside a tag has more than 4 bytes");
}

static ssize_t send_message(struct fid_ep *endpoint, const struct fi_msg_tagged *message, uint64_t flags)
{
    ALONE();
    struct operation operation = {.context = message->context, .lends_context = true};
    struct fi_msg_tagged plain = *message;

    check_call(FI_TAGGED, check_parts(&operation, plain.msg_iov, plain.desc, plain.iov_count, FI_SEND, flags), flags);
    check_tag(plain.tag, flags & FI_REMOTE_CQ_DATA ? plain.data : 0);
    plain.desc = (void *[PARTS_MOST]){0};
    return posted(posed.tagged.sendmsg(endpoint, &plain, flags), &operation, &sends);
}

static ssize_t receive_message(struct fid_ep *endpoint, const struct fi_msg_tagged *message, uint64_t flags)
{
    ALONE();
    /* The provider below keeps a claimed message in the context itself. */
    struct operation operation = {.context = message->context, .lends_context = !(flags & FI_CLAIM)};
    struct fi_msg_tagged plain = *message;

    check_parts(&operation, plain.msg_iov, plain.desc, plain.iov_count, FI_RECV, flags);
    check_call(FI_TAGGED, 0, flags);
    check_tag(plain.tag & ~plain.ignore, 0);
    plain.desc = (void *[PARTS_MOST]){0};
    if (!(posed.caps & FI_DIRECTED_RECV))
        plain.addr = FI_ADDR_UNSPEC;
    return posted(posed.tagged.recvmsg(endpoint, &plain, flags), &operation, NULL);
}

static ssize_t inject(struct fid_ep *endpoint, const void *buffer, size_t bytes, fi_addr_t peer, uint64_t tag)
{
    ALONE();
    check_call(FI_TAGGED, bytes, FI_INJECT);
    check_tag(tag, 0);
    return posted(posed.tagged.inject(endpoint, buffer, bytes, peer, tag), NULL, &sends);
}

static ssize_t inject_data(struct fid_ep *endpoint, const void *buffer, size_t bytes, uint64_t data, fi_addr_t peer,
                           uint64_t tag)
{
    ALONE();
    check_call(FI_TAGGED, bytes, FI_INJECT);
    check_tag(tag, data);
    return posted(posed.tagged.injectdata(endpoint, buffer, bytes, data, peer, tag), NULL, &sends);
}

const struct fi_ops_tagged tagged_calls = {.size = sizeof tagged_calls,
                                           .sendmsg = send_message,
                                           .recvmsg = receive_message,
                                           .inject = inject,
                                           .injectdata = inject_data};

static bool is_ordered(size_t bytes)
{
    return posed.order & FI_ORDER_RMA_RAW && bytes <= posed.pose->ordered_bytes;
}

static ssize_t move(struct fid_ep *endpoint, const struct fi_msg_rma *message, uint64_t flags, uint64_t access)
{
    ALONE();
    struct operation operation = {.context = message->context, .lends_context = true};
    struct fi_msg_rma plain = *message;
    size_t bytes = check_parts(&operation, plain.msg_iov, plain.desc, plain.iov_count, access, flags);

    check_call(FI_RMA | access, bytes, flags);
    DEMAND(plain.rma_iov_count == 1 && plain.rma_iov->len == bytes, "the target is not one part of the same length");

    struct fi_rma_iov place =
        region_of_peer(plain.addr, *plain.rma_iov, access == FI_READ ? FI_REMOTE_READ : FI_REMOTE_WRITE);

    plain.desc = (void *[PARTS_MOST]){0};
    plain.rma_iov = &place;
    if (access == FI_READ)
        return posted(posed.rma.readmsg(endpoint, &plain, flags), &operation, &reads);
    if (plain.iov_count != 1 || is_ordered(bytes))
        return posted(posed.rma.writemsg(endpoint, &plain, flags), &operation, &writes);
    write_hold(&plain, flags);
    return posted(0, &operation, &writes);
}

static ssize_t read_message(struct fid_ep *endpoint, const struct fi_msg_rma *message, uint64_t flags)
{
    return move(endpoint, message, flags, FI_READ);
}

static ssize_t write_message(struct fid_ep *endpoint, const struct fi_msg_rma *message, uint64_t flags)
{
    return move(endpoint, message, flags, FI_WRITE);
}

const struct fi_ops_rma rma_calls = {.size = sizeof rma_calls, .readmsg = read_message, .writemsg = write_message};

static size_t bytes_of(enum fi_datatype type)
{
    static const size_t sizes[] = {[FI_INT8] = 1,   [FI_UINT8] = 1, [FI_INT16] = 2,  [FI_UINT16] = 2, [FI_INT32] = 4,
                                   [FI_UINT32] = 4, [FI_INT64] = 8, [FI_UINT64] = 8, [FI_FLOAT] = 4,  [FI_DOUBLE] = 8};

    DEMAND(type <= FI_DOUBLE, "the mock has no atomics on the type %d", type);
    return sizes[type];
}

static struct region *region_of_operand(const struct fi_ioc *operand, void **descriptor, size_t bytes, uint64_t access)
{
    return operand ? region_of_buffer(descriptor ? *descriptor : NULL, operand->addr, bytes, access) : NULL;
}

/* `compare` and `result` are NULL in the calls that have none. */
static ssize_t update(struct fid_ep *endpoint, const struct fi_msg_atomic *message, const struct fi_ioc *compare,
                      void **compare_descriptor, size_t compares, struct fi_ioc *result, void **result_descriptor,
                      size_t results, uint64_t flags)
{
    ALONE();
    struct operation operation = {.context = message->context, .lends_context = true};
    struct fi_msg_atomic plain = *message;
    size_t element = bytes_of(plain.datatype), bytes = element * plain.rma_iov->count;
    bool writes_target = plain.op != FI_ATOMIC_READ;

    check_call(FI_ATOMIC, bytes, flags);
    DEMAND(plain.iov_count <= 1 && plain.rma_iov_count == 1 && compares <= 1 && results <= 1,
           "an atomic has several parts");
    DEMAND(plain.rma_iov->addr % element == 0, "an atomic is not aligned");
    if (writes_target && !(flags & FI_INJECT)) {
        operation.regions[0] = region_of_operand(plain.msg_iov, plain.desc, bytes, FI_WRITE);
        operation.regions[1] = region_of_operand(compare, compare_descriptor, bytes, FI_WRITE);
    }
    operation.regions[2] = region_of_operand(result, result_descriptor, bytes, FI_READ);
    operation_check(&operation);

    struct fi_rma_iov place =
        region_of_peer(plain.addr, (struct fi_rma_iov){plain.rma_iov->addr, bytes, plain.rma_iov->key},
                       (writes_target ? FI_REMOTE_WRITE : 0) | (result ? FI_REMOTE_READ : 0));
    struct fi_rma_ioc target = {place.addr, plain.rma_iov->count, place.key};
    void *none[] = {NULL};
    ssize_t code;

    plain.desc = none;
    plain.rma_iov = &target;
    if (compare)
        code = posed.atomic.compwritemsg(endpoint, &plain, compare, none, 1, result, none, 1, flags);
    else if (result)
        code = posed.atomic.readwritemsg(endpoint, &plain, result, none, 1, flags);
    else
        code = posed.atomic.writemsg(endpoint, &plain, flags);
    return posted(code, &operation, &atomics);
}

static ssize_t update_and_fetch(struct fid_ep *endpoint, const struct fi_msg_atomic *message, struct fi_ioc *result,
                                void **descriptor, size_t results, uint64_t flags)
{
    return update(endpoint, message, NULL, NULL, 0, result, descriptor, results, flags);
}

static ssize_t update_only(struct fid_ep *endpoint, const struct fi_msg_atomic *message, uint64_t flags)
{
    return update(endpoint, message, NULL, NULL, 0, NULL, NULL, 0, flags);
}

const struct fi_ops_atomic atomic_calls = {
    .size = sizeof atomic_calls, .writemsg = update_only, .readwritemsg = update_and_fetch, .compwritemsg = update};
