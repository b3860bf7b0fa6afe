#include "p2p/protocol/eager.h"

bool eager_send(struct request *send)
{
    struct link *link = send->link;

    if (!link_admits(link) ||
        !eager_put(link, send->entry.envelope, send->data, buffer_bytes(send->data), FLUSH_QUEUED))
        return false;
    if (envelope_is_urgent(send->entry.envelope))
        route_urge(&link->route);
    list_remove(&send->entry.order);
    request_finish_empty(send);
    return true;
}
