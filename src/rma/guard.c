/* Writers take tickets and go in turn. A reader counts itself in at once, and waits only for a writer that holds the
 * lock, never for one that wants it: ranks that take several shared locks in any order could deadlock otherwise. Each
 * release hands the lock to whoever waits, so a rank that locks in a loop cannot keep another out. */
#include "rma/guard.h"

#include "rma/server.h"

enum { TICKET_BITS = 20 };

union guard {
    uint64_t word;
    struct {
        uint64_t readers : 23;
        uint64_t writing : 1; /* the ticket `serving` holds the lock */
        uint64_t serving : TICKET_BITS, next : TICKET_BITS;
    };
};

/* Returns what it was before. */
static union guard guard_change(struct station *target, enum lock_kind kind, bool claiming)
{
    union guard old = {LOAD(target->lock)}, new;

    do {
        new = old;
        if (kind == LOCK_SHARED) {
            new.readers += claiming ? 1 : -1;
        } else if (claiming) {
            new.next++;
        } else {
            new.serving++;
            new.writing = false;
        }
        new.writing |= !new.readers &&new.serving != new.next;
    } while (!atomic_compare_exchange_weak(&target->lock, &old.word, new.word));
    return old;
}

struct claim guard_claim(struct station *target, enum lock_kind kind)
{
    return (struct claim){kind, guard_change(target, kind, true).next};
}

static bool claim_holds(struct station *target, struct claim claim)
{
    union guard guard = {atomic_load(&target->lock)};

    return claim.kind == LOCK_SHARED ? !guard.writing : guard.writing && guard.serving == claim.ticket;
}

static void flag_raise(atomic_uint *flag)
{
    if (!atomic_load(flag))
        atomic_store(flag, true);
}

static bool flag_take(atomic_uint *flag)
{
    return atomic_load(flag) && atomic_exchange(flag, false);
}

bool guard_granted(struct window *window, struct station *target, struct claim claim)
{
    if (LIKELY(claim_holds(target, claim)))
        return true;
    flag_raise(&window->self->station->watching);
    flag_raise(&target->watched);
    return claim_holds(target, claim);
}

/* Which lock a rank watches is not recorded. One that is stirred in vain looks, and raises its flags again. */
void guard_release(struct window *window, struct station *target, enum lock_kind kind)
{
    guard_change(target, kind, false);
    if (LIKELY(!flag_take(&target->watched)))
        return;
    for (int i = 0; i < window->station_count; i++)
        if (flag_take(&window->stations[i].watching))
            server_stir(window, window->stations[i].rank);
}
