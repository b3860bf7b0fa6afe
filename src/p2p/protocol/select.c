#include "p2p/protocol/select.h"

#include "p2p/protocol/eager.h"
#include "p2p/protocol/grant.h"
#include "p2p/protocol/matcher.h"
#include "p2p/protocol/pipelined.h"
#include "p2p/protocol/published.h"
#include "p2p/protocol/rendezvous.h"

#include <limits.h>

enum {
    /* From here on a piece costs less than an eager frame: it need not be copied, or may bypass the caches. */
    PIPELINED_LEAST = (8 << 10) + 1,
};

size_t always_eager_below;
struct matcher matcher = {.largest_tag = INT_MAX};

void protocols_open(void)
{
    always_eager_below = settings.matching != MATCHING_LIBRARY  ? 0
                         : settings.eager_limit == SETTING_AUTO ? PIPELINED_LEAST
                                                                : eager_limit() + 1;
}

static bool fits_eager(const struct request *send)
{
    return send->mode == SEND_STANDARD && buffer_bytes(send->data) <= eager_limit();
}

static bool fits_pipelined(const struct request *send)
{
    const struct route *route = &send->link->route;
    size_t bytes = buffer_bytes(send->data);

    if (settings.eager_limit != SETTING_AUTO || send->mode != SEND_STANDARD || bytes < PIPELINED_LEAST ||
        !pipelined_suits(send, bytes))
        return false;
    /* A message that could be copied does not wait, on loan, for the route to open or to have room. */
    if (route->can.send_in_place)
        return buffer_is_direct(send->data) && (bytes > eager_limit() || route_is_ready(route));
    /* With no progress thread, what did not fit would wait for the sender, but a receiver can read a rendezvous. */
    return settings.progress != PROGRESS_MANUAL || bytes <= eager_limit();
}

send_step *protocol_select(const struct request *send)
{
    if (matching_is_offloaded(send->entry.envelope))
        return matcher.calls->send;
    if (send->mode == SEND_PUBLISHED)
        return published_send;
    if (send->link->throttled)
        return rendezvous_send;
    if (fits_pipelined(send) && grant_covers(send->link, buffer_bytes(send->data)))
        return pipelined_send;
    return fits_eager(send) ? eager_send : rendezvous_send;
}

bool send_could_go_ahead(const struct request *send)
{
    return fits_eager(send) || fits_pipelined(send);
}
