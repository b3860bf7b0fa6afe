/* Where in the machine the node's ranks run. The first rank that needs to know asks hwloc for all, so that all agree.
 * Only a team of many ranks, or with long data, needs to. */
#include "base/futex.h"
#include "base/memory.h"
#include "boot/boot.h"
#include "transport/presence.h"

enum { PLACES_UNKNOWN, PLACES_SOUGHT, PLACES_KNOWN };

static void places_find(void)
{
    struct binding *bindings = memory_zeroed((size_t)job.local_size, sizeof *bindings);
    struct place *places = memory_zeroed((size_t)job.local_size, sizeof *places);

    for (int rank = 0; rank < job.local_size; rank++)
        bindings[rank] = *binding_of(rank);
    machine_places(bindings, places);
    for (int rank = 0; rank < job.local_size; rank++)
        mailboxes[rank].place = places[rank];
    free(bindings);
    free(places);
}

struct place node_place(int process)
{
    unsigned state = ACQUIRE(segment->places);

    if (state == PLACES_UNKNOWN && atomic_compare_exchange_strong(&segment->places, &state, PLACES_SOUGHT)) {
        places_find();
        RELEASE(segment->places, PLACES_KNOWN);
        futex_wake(&segment->places);
    }
    while (ACQUIRE(segment->places) != PLACES_KNOWN)
        futex_wait(&segment->places, PLACES_SOUGHT, FOREVER);
    return mailboxes[segment_rank_of(process)].place;
}
