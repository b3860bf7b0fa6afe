/* A put or a get of mapped memory is one copy. All else is cut into pieces that fit an active message, and each piece
 * is either sent, or applied here if the target is mapped. */
#include "rma/access.h"

#include "base/error.h"
#include "p2p/core/tally.h"
#include "rma/epoch.h"
#include "rma/origin.h"
#include "rma/remote.h"

#include <inttypes.h>

enum {
    AM_ROOM = AM_LIMIT - sizeof(struct active_message),
    STRIDE_ROOM = AM_ROOM / 2 / sizeof(struct stride),
};

static bool buffer_is_run(struct buffer data)
{
    return buffer_is_contiguous(data) || (data.count == 1 && piece_is_run(&data.type->shape));
}

static bool access_reads(const struct access *access)
{
    return access->kind == AM_GET || access->kind == AM_FETCH;
}

/* Sets `*base` to where the target buffer is mapped. */
static int access_locate(const struct peer *target, const struct access *access, void **base)
{
    const struct datatype *type = access->target.type;
    __int128 start = (__int128)access->displacement * target->unit;
    __int128 reach = (__int128)(access->target.count - 1) * type->extent;
    __int128 low = start + type->true_lb + MIN(reach, 0);
    __int128 high = start + type->true_lb + type->true_extent + MAX(reach, 0);

    if (low < 0 || high > target->size)
        return FAIL(ERR_RMA_RANGE,
                    "the data at displacement %" PRId64 " does not lie inside the %" PRId64 " bytes of rank %d, whose "
                    "unit is %" PRId64 ". Check the displacement, count and datatype.",
                    access->displacement, target->size, target->rank, target->unit);
    *base = address_add(target->base, (int64_t)start);
    return OK;
}

/* Says where the piece lies that begins at `offset` and ends by `end`, and how long it is. */
static void am_cut(struct active_message *am, struct buffer target, size_t offset, size_t end)
{
    size_t each = datatype_builtins[am->basic].size;
    bool run = buffer_is_run(target);
    size_t room = run ? AM_ROOM : AM_ROOM / 2, bytes = end - offset <= room ? end - offset : room / each * each;

    am->shift = run ? target.type->true_lb + (int64_t)offset : 0;
    if (!run)
        am->stride_count = strides_describe(target.type, offset, &bytes, am->strides, STRIDE_ROOM);
    /* The room ran out between the parts of a pair. */
    if (!run && bytes % each) {
        bytes -= bytes % each;
        am->stride_count = strides_describe(target.type, offset, &bytes, am->strides, STRIDE_ROOM);
    }
    am->bytes = bytes;
}

static void piece_apply(struct peer *target, void *base, const struct access *access, struct active_message *am,
                        size_t offset)
{
    struct spread place = {address_add(base, am->shift), am->bytes, am->strides, am->stride_count};
    struct update update = {am->op, access->target.type->uniform, am_data(am), NULL};
    char old[UPDATE_LIMIT];

    if (buffer_is_direct(access->origin))
        update.operand = address_add(buffer_start(access->origin), (int64_t)offset);
    else
        buffer_read(access->origin, offset, am_data(am), operand_bytes(am->op, am->bytes));
    if (access->kind == AM_FETCH)
        update.old = buffer_is_direct(access->result) ? buffer_start(access->result) + offset : old;
    (buffer_bytes(access->target) > LONG_OPERATION ? update_behind_gate : update_apply)(target, place, update);
    if (update.old == old)
        buffer_unpack(access->result, offset, old, am->bytes);
}

/* If the program flushes each operation, asking for the answer at once saves a frame. Where frames coalesce, it saves
 * nothing. */
static bool flush_is_next(const struct peer *target, const struct access *access, const struct active_message *am)
{
    return target->window->flushes_each && target->window->accesses_since_flush == 1 && !access_reads(access) &&
           !access->request && am->bytes == buffer_bytes(access->origin) && !peer_route(target)->can.coalesce;
}

static void piece_send(struct peer *target, const struct access *access, struct active_message *am, size_t offset)
{
    size_t bytes = operand_bytes(am->op, am->bytes);

    buffer_read(access->origin, offset, am_data(am), bytes);
    origin_await_room(target);
    am->endings = flush_is_next(target, access, am) ? ENDING_ANSWER : 0;
    origin_send(target, am, (size_t)(am_data(am) - (char *)am) + bytes, (struct destination){access->result, offset},
                access->request);
    if (UNLIKELY(offset % LONG_OPERATION + am->bytes >= LONG_OPERATION))
        progress_test();
}

static void access_in_pieces(struct peer *target, void *base, const struct access *access, size_t total)
{
    union {
        struct active_message am;
        char bytes[AM_LIMIT];
    } space;
    struct active_message *am = &space.am;
    bool copies = access->kind == AM_PUT || access->kind == AM_GET;
    const struct datatype *basic = copies ? datatype_byte : access->target.type->uniform;
    size_t given = MIN(buffer_bytes(access->origin), total);

    *am = (struct active_message){access->kind, .basic = basic->object.id, .mode = copies ? 0 : float_mode_get(),
                                  .displacement = access->displacement};
    for (size_t offset = 0; offset < total; offset += am->bytes) {
        /* What lies beyond the origin's data is only read. */
        am->op = offset < given ? access->op : OP_NO_OP;
        am_cut(am, access->target, offset, offset < given ? given : total);
        if (target->mapped)
            piece_apply(target, base, access, am, offset);
        else
            piece_send(target, access, am, offset);
    }
}

static void access_in_place(struct peer *target, const struct access *access, size_t bytes)
{
    bool puts = access->kind == AM_PUT;
    struct active_message am = {puts ? AM_PUT_LONG : AM_GET, .displacement = access->displacement,
                                access->target.type->true_lb, bytes};

    origin_await_room(target);
    origin_send(target, &am, sizeof am, (struct destination){puts ? access->origin : access->result, 0},
                access->request);
}

static void access_unmapped(struct peer *target, const struct access *access, size_t bytes)
{
    bool is_run = buffer_is_run(access->target);

    target->window->accesses_since_flush += target->window->accesses_since_flush < 2;
    if (is_run && target->window->remotes && remote_access_try(target, access, bytes))
        return;
    if (is_run && (access->kind == AM_GET || (access->kind == AM_PUT && bytes > AM_ROOM)))
        access_in_place(target, access, bytes);
    else
        access_in_pieces(target, NULL, access, bytes);
}

static void access_mapped(struct peer *target, const struct access *access, void *base, size_t bytes)
{
    struct buffer remote = {base, access->target.count, access->target.type};

    if (access->kind == AM_PUT)
        buffer_copy(remote, access->origin, bytes);
    else if (access->kind == AM_GET)
        buffer_copy(access->result, remote, bytes);
    else
        access_in_pieces(target, base, access, bytes);
}

static void access_mapped_unlocked(struct peer *target, const struct access *access, void *base, size_t bytes)
{
    tally.unlocked_calls++;
    engine_unlock();
    access_mapped(target, access, base, bytes);
    lock_enter();
    tally.unlocked_calls--;
}

static int access_perform(struct peer *target, const struct access *access)
{
    size_t bytes = buffer_bytes(access_reads(access) ? access->target : access->origin);
    void *base = NULL;

    TRY(epoch_enter(target));
    if (!bytes)
        return OK;
    if (target->mapped)
        TRY(access_locate(target, access, &base));
    if (target->mapped && bytes <= LONG_OPERATION)
        access_mapped(target, access, base, bytes);
    else if (target->mapped)
        access_mapped_unlocked(target, access, base, bytes);
    else
        access_unmapped(target, access, bytes);
    return OK;
}

int access_begin(struct peer *target, const struct access *access)
{
    /* Another thread may free the types while this one has let go of the lock. */
    datatype_retain(access->origin.type);
    datatype_retain(access->result.type);
    datatype_retain(access->target.type);

    int error = access_perform(target, access);

    datatype_release(access->origin.type);
    datatype_release(access->result.type);
    datatype_release(access->target.type);
    return error;
}
