#include "p2p/p2p.h"

int p2p_complete(struct request *request, struct status *status)
{
    wait_for_request(request);

    int error = UNLIKELY(request->status.error) ? status_fail(&request->status) : OK;

    if (status)
        *status = request->status;
    if (request != &request_sent)
        request_free(request);
    return error;
}

int p2p_send(struct team *team, enum channel channel, struct buffer data, int dest, int tag)
{
    return p2p_complete(send_begin(team, address_in(team, channel, dest, tag), data, SEND_STANDARD, FLUSH_NOW), NULL);
}

int p2p_recv(struct team *team, enum channel channel, struct buffer data, int source, int tag, struct status *status)
{
    return p2p_complete(receive_begin(team, envelope_wanted(team, channel, source, tag), data), status);
}
