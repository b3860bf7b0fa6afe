/* An operation on mapped memory is complete when its call returns, so ending an epoch takes only a fence. Active
 * messages are complete when their target has answered.
 *
 * A neighbour's lock, an exclusive one and one that RDMA can take are held when MPI_Win_lock returns. Any other rides
 * on the first active message for that target. MPI_Win_lock_all puts them all off, and so costs only the ranks that are
 * used. Threads may lock different targets at once: each call records its epoch before it waits. */
#include "rma/epoch.h"

#include "base/error.h"
#include "base/memory.h"
#include "coll/coll.h"
#include "rma/lock.h"
#include "rma/origin.h"
#include "rma/remote_lock.h"
#include "rma/server.h"

/* Names a wait in the hang report, where no receive would. */
#define WINDOW_RANK(window, rank) (&(struct envelope){(window)->comm->team.context, rank, ANY})

static const char *const closing_calls[] = {[ACCESS_FENCE] = "MPI_Win_fence",
                                            [ACCESS_START] = "MPI_Win_complete",
                                            [ACCESS_LOCKS] = "MPI_Win_unlock",
                                            [ACCESS_LOCK_ALL] = "MPI_Win_unlock_all"};

static void access_set(struct window *window, enum access_epoch access)
{
    window->access = access;
    window->all_open = access == ACCESS_FENCE || access == ACCESS_LOCK_ALL;
    window->accessed = false;
}

/* A fence begins an epoch only if operations follow it. */
static int access_check_closed(const struct window *window)
{
    if (window->access == ACCESS_NONE || (window->access == ACCESS_FENCE && !window->accessed))
        return OK;
    return FAIL(ERR_RMA_SYNC, "an access epoch is still open on the window. End it with %s first.",
                closing_calls[window->access]);
}

static int exposure_check_closed(const struct window *window)
{
    return window->exposed ? FAIL(ERR_RMA_SYNC, "the window is still posted. Call MPI_Win_wait first.") : OK;
}

int epoch_check_closed(const struct window *window)
{
    TRY(access_check_closed(window));
    return exposure_check_closed(window);
}

INLINE int window_fault(struct window *window)
{
    return UNLIKELY(window->fault) ? origin_take_fault(window) : OK;
}

static void lock_request(struct peer *target, enum lock_kind kind)
{
    bool is_held = remote_lock_take(target, kind);

    target->lock = kind;
    target->lock_requests++;
    target->lock_unsent = target->lock_unconfirmed = !is_held;
    target->unconfirmed_load = 0;
    target->remote_updates = 0;
    target->locker = __builtin_thread_pointer();
    list_append(&target->window->locked, &target->locked);
}

int epoch_enter(struct peer *target)
{
    struct window *window = target->window;

    if (!window->all_open && !target->open)
        return FAIL(ERR_RMA_SYNC,
                    "no access epoch is open for rank %d. Begin one with MPI_Win_fence, MPI_Win_start, MPI_Win_lock or "
                    "MPI_Win_lock_all.",
                    target->rank);
    window->accessed = true;
    origin_await_turn(target);
    if (window->access == ACCESS_LOCK_ALL && !window->unchecked && !target->lock)
        lock_request(target, LOCK_SHARED);
    return OK;
}

int epoch_fence(struct window *window, bool last)
{
    if (window->access != ACCESS_FENCE)
        TRY(access_check_closed(window));
    TRY(exposure_check_closed(window));
    origin_flush_all(window);
    fence_full();
    TRY(coll_barrier(&window->comm->team));
    access_set(window, last ? ACCESS_NONE : ACCESS_FENCE);
    return window_fault(window);
}

/* The caller frees the list. */
static int group_ranks(struct window *window, struct group *group, int **ranks)
{
    *ranks = memory_resize(NULL, group->map.size, sizeof **ranks);
    for (int i = 0; i < group->map.size; i++) {
        (*ranks)[i] = group_rank(window->comm->local, rank_map_process(&group->map, i));
        if ((*ranks)[i] == NO_RANK) {
            free(*ranks);
            return FAIL(ERR_GROUP, "rank %d of the group is not in the window. Take it from MPI_Win_get_group.", i);
        }
    }
    return OK;
}

int epoch_post(struct window *window, struct group *origins, bool unchecked)
{
    struct team *team = &window->comm->team;
    int *ranks;

    TRY(exposure_check_closed(window));
    if (window->access == ACCESS_FENCE)
        TRY(access_check_closed(window));
    TRY(group_ranks(window, origins, &ranks));
    window->exposed = true;
    window->completions_due += origins->map.size;
    fence_full();
    for (int i = 0; i < origins->map.size && !unchecked; i++)
        request_abandon(send_begin(team, address_in(team, CHANNEL_ACROSS, ranks[i], TAG_POST), buffer_of_bytes(NULL, 0),
                                   SEND_STANDARD, FLUSH_NOW));
    free(ranks);
    return OK;
}

int epoch_start(struct window *window, struct group *targets, bool unchecked)
{
    TRY(access_check_closed(window));
    TRY(group_ranks(window, targets, &window->started));
    window->started_count = targets->map.size;
    access_set(window, ACCESS_START);
    for (int i = 0; i < window->started_count; i++) {
        if (!unchecked)
            TRY(p2p_recv(&window->comm->team, CHANNEL_ACROSS, buffer_of_bytes(NULL, 0), window->started[i], TAG_POST,
                         NULL));
        window_peer(window, window->started[i])->open = true;
    }
    return OK;
}

int epoch_complete(struct window *window)
{
    if (window->access != ACCESS_START)
        return FAIL(ERR_RMA_SYNC, "no epoch has been started on the window. Call MPI_Win_start first.");
    fence_full();
    for (int i = 0; i < window->started_count; i++) {
        struct peer *target = window->peers[window->started[i]];

        target->open = false;
        origin_end(target, ENDING_COMPLETE);
    }
    free(window->started);
    access_set(window, ACCESS_NONE);
    origin_await_all(window);
    return window_fault(window);
}

int epoch_wait(struct window *window, int *done)
{
    if (!window->exposed)
        return FAIL(ERR_RMA_SYNC, "the window has not been posted. Call MPI_Win_post first.");
    if (done)
        progress_test();
    else
        WAIT_UNTIL(window->completions_due <= 0, .probed = WINDOW_RANK(window, ANY));
    window->exposed = window->completions_due > 0;
    if (done)
        *done = !window->exposed;
    return OK;
}

static OUT_OF_LINE void lock_await(struct peer *neighbor)
{
    struct window *window = neighbor->window;

    if (neighbor->lock == LOCK_SHARED)
        server_try_bypass_later(neighbor, window_lock_try_bypass(neighbor));
    WAIT_UNTIL(window_lock_granted(neighbor, window->self->rank, &neighbor->held),
               .probed = WINDOW_RANK(window, neighbor->rank));
    list_detach(&neighbor->bypass_retry.node);
}

static void lock_take(struct peer *neighbor, enum lock_kind kind)
{
    neighbor->lock = kind;
    neighbor->held = window_lock_claim(neighbor, neighbor->window->self->rank, kind);
    if (UNLIKELY(!neighbor->held.grant))
        lock_await(neighbor);
}

/* If the lock was asked for by message, the caller awaits the answer. */
static void lock_drop(struct peer *target)
{
    list_detach(&target->locked);
    if (target->lock && target->lock_block) {
        if (!target->mapped)
            origin_flush(target);
        window_lock_release(target, target->held);
    } else if (target->is_flagged) {
        origin_flush(target);
        remote_lock_release(target);
    } else if (target->lock_unsent) {
        target->lock_unsent = false;
    } else {
        origin_end(target, target->lock ? ENDING_UNLOCK : 0);
    }
    target->lock = LOCK_NONE;
    target->lock_unconfirmed = false;
    target->unconfirmed_load = 0;
}

/* Programs avoid deadlock by the order of their locks, so only the latest of each thread is ever put off. */
static void lock_confirm_previous(struct window *window)
{
    LIST_EACH (node, &window->locked) {
        struct peer *target = CONTAINER_OF(node, struct peer, locked);

        if (target->locker != __builtin_thread_pointer())
            continue;
        list_detach(node);
        if (target->lock_unconfirmed)
            origin_flush(target);
        return;
    }
}

int epoch_lock(struct peer *target, enum lock_kind kind, bool unchecked)
{
    struct window *window = target->window;

    if (window->access != ACCESS_LOCKS)
        TRY(access_check_closed(window));
    if (target->open)
        return FAIL(ERR_RMA_SYNC, "rank %d is locked already. Call MPI_Win_unlock first.", target->rank);
    access_set(window, ACCESS_LOCKS);
    window->lock_count++;
    target->open = true;
    if (unchecked)
        return OK;
    lock_confirm_previous(window);
    if (target->lock_block) {
        lock_take(target, kind);
        return OK;
    }
    lock_request(target, kind);
    if (kind == LOCK_EXCLUSIVE && target->lock_unconfirmed)
        origin_flush(target);
    return OK;
}

int epoch_unlock(struct peer *target)
{
    struct window *window = target->window;

    if (window->access != ACCESS_LOCKS || !target->open)
        return FAIL(ERR_RMA_SYNC, "rank %d is not locked by MPI_Win_lock. Lock it first.", target->rank);
    if (!target->lock)
        fence_full();
    lock_drop(target);
    fence_after_atomic();
    target->open = false;
    if (!--window->lock_count)
        access_set(window, ACCESS_NONE);
    origin_await(target);
    window_test_at_times(window);
    return window_fault(window);
}

int epoch_lock_all(struct window *window, bool unchecked)
{
    TRY(access_check_closed(window));
    access_set(window, ACCESS_LOCK_ALL);
    window->unchecked = unchecked;
    for (int i = 0; i < window->lock_block_count && !unchecked; i++) {
        struct peer *neighbor = window->peers[window->lock_blocks[i].rank];

        lock_take(neighbor, LOCK_SHARED);
        list_append(&window->locked, &neighbor->locked);
    }
    return OK;
}

int epoch_unlock_all(struct window *window)
{
    if (window->access != ACCESS_LOCK_ALL)
        return FAIL(ERR_RMA_SYNC, "the window is not locked by MPI_Win_lock_all. Call that first.");
    fence_full();
    if (window->remotes)
        remote_locks_release_all(window);
    while (!list_empty(&window->locked))
        lock_drop(CONTAINER_OF(window->locked.next, struct peer, locked));
    access_set(window, ACCESS_NONE);
    origin_flush_all(window);
    window_test_at_times(window);
    return window_fault(window);
}

INLINE int flush_finish(struct window *window, bool local)
{
    if (local)
        fence_acquire(); /* a get from mapped memory is complete once its loads are */
    else
        fence_full();
    window_test_at_times(window);
    return window_fault(window);
}

int epoch_flush(struct peer *target, bool local)
{
    struct window *window = target->window;

    if (UNLIKELY(window->access != ACCESS_LOCK_ALL && !(window->access == ACCESS_LOCKS && target->open)))
        return FAIL(ERR_RMA_SYNC, "rank %d is not locked. Flush only under MPI_Win_lock or MPI_Win_lock_all.",
                    target->rank);
    if (UNLIKELY(!target->mapped)) {
        (local ? origin_await : origin_flush)(target);
        window->flushes_each = !local && window->accesses_since_flush == 1;
        window->accesses_since_flush = 0;
    }
    return flush_finish(window, local);
}

int epoch_flush_all(struct window *window, bool local)
{
    if (UNLIKELY(window->access != ACCESS_LOCK_ALL && window->access != ACCESS_LOCKS))
        return FAIL(ERR_RMA_SYNC, "no rank is locked. Flush only under MPI_Win_lock or MPI_Win_lock_all.");
    if (UNLIKELY(!list_empty(&window->pending_ops) || !list_empty(&window->unflushed)))
        (local ? origin_await_all : origin_flush_all)(window);
    return flush_finish(window, local);
}
