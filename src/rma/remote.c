#include "rma/remote.h"

#include "base/memory.h"
#include "base/settings.h"
#include "coll/coll.h"
#include "rma/lock.h"
#include "rma/origin.h"

enum {
    /* Each takes two round trips, where messages would follow one another. */
    UPDATES_UNDER_A_LOCK = 4,
    ELEMENT_MOST = 32,
    /* A claim reads a byte for each rank. */
    FLAGGED_RANKS_MOST = 1 << 15,
};

static bool uses_network(struct window *window)
{
    return team_placement(&window->comm->team) || !setting_allows(TRANSPORT_SHM);
}

int remote_open(struct window *window)
{
    struct team *team = &window->comm->team;
    struct peer *self = window->self;

    if (window->flavor == FLAVOR_DYNAMIC || window->flavor == FLAVOR_SHARED || window->size == 1)
        return OK;

    int offers = remote_is_offered() && uses_network(window), any_offers = offers;

    TRY(coll_allreduce(team, OP_MAX, (struct buffer){&any_offers, 1, datatype_int}));
    if (!any_offers)
        return OK;
    if (offers)
        window->exposure = exposure_begin(self->base, (size_t)self->size, EXPOSED_FOR_READS_AND_WRITES);
    if (window->exposure.registration && window->size <= FLAGGED_RANKS_MOST) {
        window_lock_open_flags(self);
        window->flags_exposure = exposure_begin(self->flags, lock_flags_bytes(window), EXPOSED_FOR_READS_AND_WRITES);
    }
    window->remotes = memory_zeroed((size_t)window->size, sizeof *window->remotes);
    window->remotes[self->rank] =
        (struct remote_window){window->exposure.place, window->flags_exposure.place, self->size, self->unit};
    return coll_allgather(team, window->remotes, sizeof *window->remotes);
}

void remote_close(struct window *window)
{
    exposure_end(&window->exposure);
    exposure_end(&window->flags_exposure);
    free(window->remotes);
}

/* From the start of the target's part; or -1 if the run does not lie inside it. */
static int64_t offset_in(const struct remote_window *remote, const struct access *access, size_t bytes)
{
    __int128 offset = (__int128)access->displacement * remote->unit + access->target.type->true_lb;

    return offset >= 0 && offset + bytes <= remote->size ? (int64_t)offset : -1;
}

/* Should a later piece be refused, the messages repeat the earlier ones, which does no harm. */
static bool copy_remotely(struct peer *target, const struct access *access, struct remote_place place, size_t bytes)
{
    bool puts = access->kind == AM_PUT;
    struct buffer local = puts ? access->origin : access->result;
    size_t limit = peer_route(target)->can.remote_limit;

    if (!buffer_is_direct(local))
        return false;
    for (size_t at = 0; at < bytes; at += limit) {
        struct remote_access piece = {
            puts, buffer_start(local) + at, {place.address + at, place.key}, .bytes = MIN(bytes - at, limit)};

        if (!origin_access(target, piece, access->request))
            return false;
    }
    return true;
}

static bool is_sole_updater(const struct peer *target)
{
    return target->lock == LOCK_EXCLUSIVE && target->remote_updates < UPDATES_UNDER_A_LOCK &&
           list_empty(&target->unflushed) && list_empty(&target->pending_ops);
}

/* Reads one element, updates it here and writes it back. Nothing has changed if it returns false. */
static bool update_remotely(struct peer *target, const struct access *access, struct remote_place place, size_t bytes)
{
    _Alignas(max_align_t) char value[ELEMENT_MOST], old[ELEMENT_MOST], operand[2 * ELEMENT_MOST];
    int op = buffer_bytes(access->origin) ? access->op : OP_NO_OP;

    if (!origin_access(target, (struct remote_access){false, value, place, .bytes = bytes}, NULL))
        return false;
    origin_await(target);
    buffer_read(access->origin, 0, operand, operand_bytes(op, bytes));
    if (update_packed(value, bytes, (struct update){op, access->target.type->uniform, operand, old})) {
        if (!origin_access(target, (struct remote_access){true, value, place, .bytes = bytes}, NULL))
            return false;
        origin_await(target);
    }
    if (access->kind == AM_FETCH)
        buffer_write(access->result, 0, old, bytes);
    return true;
}

bool remote_access_try(struct peer *target, const struct access *access, size_t bytes)
{
    const struct remote_window *remote = &target->window->remotes[target->rank];
    int64_t offset = offset_in(remote, access, bytes);
    struct remote_place place = {remote->memory.address + (uint64_t)offset, remote->memory.key};

    if (target->lock_unconfirmed || !remote->memory.address || offset < 0 || !peer_route(target)->can.remote_limit)
        return false;
    if (access->kind == AM_PUT || access->kind == AM_GET)
        return copy_remotely(target, access, place, bytes);
    if (bytes != (size_t)access->target.type->uniform->size || bytes > ELEMENT_MOST || !is_sole_updater(target))
        return false;
    target->is_reserved = true;
    target->remote_updates++;

    bool done = update_remotely(target, access, place, bytes);

    target->is_reserved = false;
    wakeup_announce();
    return done;
}
