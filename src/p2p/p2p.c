#include "p2p/p2p.h"

void p2p_wait(const struct request *request)
{
    WAIT_UNTIL(request->state != REQUEST_ACTIVE, .request = request);
}

int p2p_send(struct team *team, enum channel channel, struct buffer data, int dest, int tag)
{
    return p2p_complete(send_begin(team, address_in(team, channel, dest, tag), data, SEND_STANDARD, HASTE_NOW), NULL);
}

int p2p_recv(struct team *team, enum channel channel, struct buffer data, int source, int tag, struct status *status)
{
    int error = p2p_complete(receive_begin(team, envelope_wanted(team, channel, source, tag), data), status);

    progress_publish();
    return error;
}
