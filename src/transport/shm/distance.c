/* Whether a route's two cores share a cache. Virtual machines hide that, and move the cores, so this goes by the clock.
 */
#include "base/clock.h"
#include "boot/boot.h"
#include "transport/shm/shm.h"

#include <stdlib.h>

/* A line comes in under 70 nanoseconds from a core that shares a cache with this one, and in over 100 from others. */
enum { REMOTE_NANOSECONDS = 95, GAUGE_EVERY = 128 << 10, GAUGE_WHEN_SURE = 1 << 20, REMOTENESS_MEMORY = 4 };

void beacon_tick(void)
{
    static unsigned count;

    STORE(beacon_of(job.local_rank)->count, ++count);
}

/* Where ranks take turns on a core, another of them has mostly fetched the line already, so that it seems near. */
static int weight_of_slow_fetch(void)
{
    return job.local_size > segment_cpu_count() ? 2 * REMOTENESS_MEMORY : 1;
}

static void gauge(struct route *route)
{
    struct beacon *beacon = beacon_of(route->peer);

    /* Stores still on their way to the reader would slow the reading of the clock, and so hide the distance. */
    fence_full();
    (void)ACQUIRE(beacon->beside);

    clock_now(); /* brings its own code and data back into the cache */

    int64_t before = clock_now(), began = clock_now();
    /* The index is 0, but the core cannot know that, and so does not fetch the line before the clock is read. */
    uint32_t count = ACQUIRE((&beacon->count)[(uint64_t)began >> 63]);
    int64_t took = clock_now() - began - (began - before);
    int remoteness = route->remoteness + (took > REMOTE_NANOSECONDS ? weight_of_slow_fetch() : -1);

    /* Unless the reader has written the line, it was not fetched. */
    if (count != route->beacon)
        route->remoteness = MIN(MAX(remoteness, -REMOTENESS_MEMORY), REMOTENESS_MEMORY);
    route->beacon = count;
    route->ungauged = 0;
}

bool route_gauge(struct route *route, size_t body_bytes)
{
    route->ungauged += (uint32_t)body_bytes;
    if (route->ungauged >= (abs(route->remoteness) < REMOTENESS_MEMORY ? GAUGE_EVERY : GAUGE_WHEN_SURE))
        gauge(route);
    return route_is_distant(route);
}

bool route_prefers_nontemporal(struct route *route, size_t body_bytes)
{
    if (route->connection || !route_gauge(route, body_bytes) || route->is_recycling)
        return false;
    /* Such stores gain nothing from lines that were made ready. */
    shm_writing.medium_span = 0;
    return true;
}
