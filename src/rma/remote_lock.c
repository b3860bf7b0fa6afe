#include "rma/remote_lock.h"

#include "base/memory.h"
#include "base/random.h"
#include "base/settings.h"
#include "rma/lock.h"
#include "rma/origin.h"
#include "rma/remote.h"

/* How long a claim goes on trying. With no progress thread, the queue may have to wait for the target's next call. */
enum { PATIENCE = 200 * MICROSECOND, MANUAL_PATIENCE = SECOND };

/* A pause between attempts is up to this many times as long as one of them. */
enum { BACKOFF_MOST = 32 };

static bool flags_access(struct peer *target, bool writes, const uint8_t *local, size_t at, size_t bytes)
{
    struct remote_place flags = target->window->remotes[target->rank].flags;

    flags.address += at;
    return origin_access(target, (struct remote_access){writes, (void *)local, flags, .bytes = bytes}, NULL);
}

static bool flag_write(struct peer *target, enum lock_kind kind)
{
    static uint8_t values[] = {LOCK_NONE, LOCK_SHARED, LOCK_EXCLUSIVE};

    return flags_access(target, true, &values[kind], (size_t)target->window->self->rank, 1);
}

static void await_write(struct peer *target)
{
    if (!remote_reads_follow_writes())
        origin_await(target);
}

/* If either access is refused, the summary stays so that the server is asked to do it all. */
static void flag_clear(struct peer *target)
{
    target->summary = flag_write(target, LOCK_NONE) ? LOCK_NONE : SUMMARY_EDITING;
}

static void summary_read(struct peer *target)
{
    if (!target->summary && !flags_access(target, false, &target->summary, (size_t)target->window->size, 1))
        target->summary = SUMMARY_EDITING;
}

static void server_tell(struct peer *target)
{
    if (target->summary & (SUMMARY_EDITING | SUMMARY_QUEUED))
        origin_end(target, ENDING_UNLOCK);
    target->is_flagged = false;
    target->lock = LOCK_NONE;
}

void remote_lock_release(struct peer *target)
{
    flag_clear(target);
    await_write(target);
    summary_read(target);
    origin_await(target);
    server_tell(target);
    origin_await(target);
}

void remote_locks_release_all(struct window *window)
{
    static void (*const steps[])(struct peer *) = {flag_clear, summary_read, server_tell};

    origin_flush_all(window);
    for (size_t step = 0; step < COUNT_OF(steps); step++) {
        LIST_EACH (node, &window->locked)
            if (CONTAINER_OF(node, struct peer, locked)->is_flagged)
                steps[step](CONTAINER_OF(node, struct peer, locked));
        origin_await_all(window);
    }
}

enum attempt { ATTEMPT_HOLDS, ATTEMPT_CONFLICTS, ATTEMPT_IS_VAIN };

static enum attempt attempt(struct peer *target, enum lock_kind kind, uint8_t *flags)
{
    const struct window *window = target->window;

    if (!flag_write(target, kind))
        return ATTEMPT_IS_VAIN;
    await_write(target);

    bool has_read = flags_access(target, false, flags, 0, lock_flags_bytes(window));

    origin_await(target);
    flags[window->self->rank] = LOCK_NONE;

    enum lock_kind others = lock_flags_combined((_Atomic uint8_t *)flags, (int)lock_flags_bytes(window));

    if (has_read && (!others || (others == LOCK_SHARED && kind == LOCK_SHARED)))
        return ATTEMPT_HOLDS;
    remote_lock_release(target);
    return !has_read || target->summary & SUMMARY_QUEUED ? ATTEMPT_IS_VAIN : ATTEMPT_CONFLICTS;
}

static bool attempt_patiently(struct peer *target, enum lock_kind kind, uint8_t *flags)
{
    int64_t began = clock_now(), limit = began + (settings.progress == PROGRESS_MANUAL ? MANUAL_PATIENCE : PATIENCE);
    enum attempt outcome;

    for (int backoff = 2; (outcome = attempt(target, kind, flags)) == ATTEMPT_CONFLICTS && clock_now() < limit;
         backoff = MIN(2 * backoff, BACKOFF_MOST)) {
        int64_t now = clock_now(), pause = (int64_t)(random_bits() % (uint64_t)((now - began + 1) * backoff));

        WAIT_UNTIL((began = clock_now()) > MIN(now + pause, limit));
    }
    return outcome == ATTEMPT_HOLDS;
}

bool remote_lock_take(struct peer *target, enum lock_kind kind)
{
    const struct window *window = target->window;

    if (!window->remotes || !window->remotes[target->rank].flags.address ||
        peer_route(target)->can.remote_limit < lock_flags_bytes(window))
        return false;

    uint8_t *flags = memory_zeroed(lock_flags_bytes(window), 1);

    target->is_reserved = true;
    target->is_flagged = attempt_patiently(target, kind, flags);
    target->is_reserved = false;
    wakeup_announce();
    free(flags);
    return target->is_flagged;
}
