#include "p2p/protocol/pipelined.h"

#include "boot/boot.h"
#include "p2p/protocol/receive.h"
#include "p2p/protocol/stream.h"
#include "p2p/wire/outbox.h"

#include <stdlib.h>

/* On a node the round trip is short, so that the third copy of an unexpected message outweighs it sooner. */
enum { NODE_PUSH_LIMIT = 128 << 10 };

enum { BUDGETS_OVERRUN = 4 };

bool push_is_possible(const struct request *send)
{
    const struct connection *connection = send->link->route.connection;
    size_t bytes = buffer_bytes(send->data);

    if (settings.eager_limit != SETTING_AUTO || send->mode != SEND_STANDARD || bytes < PUSH_LEAST)
        return false;
    /* A message that could be copied does not wait, on loan, for a connection to be made or to have room. */
    if (connection)
        return network->copies && send->data.type->dense && bytes <= PUSH_LIMIT &&
               (bytes > eager_limit() || (connection->used && !connection->stalled));
    /* With no helper, what did not fit the ring would wait for the sender, whereas a receiver can fetch an offer. */
    return bytes <= (settings.progress == PROGRESS_MANUAL ? eager_limit() : NODE_PUSH_LIMIT) &&
           send->link->process != job.rank;
}

bool push_suits(const struct request *send)
{
    /* A sender is throttled only once a message has landed, so one from every process must be bearable. */
    return push_is_possible(send) &&
           (int64_t)buffer_bytes(send->data) / BUDGETS_OVERRUN * process_table.count <= settings.unexpected_limit;
}

bool push_send(struct request *send)
{
    struct link *link = send->link;

    send->length = buffer_bytes(send->data);
    send->peer_address = WELCOME_LONG;
    while (send->moved < send->length) {
        struct control head = {
            .kind = send->moved ? FRAME_PIECE : FRAME_PUSHED, .length = send->length, .envelope = send->entry.envelope};

        if (!link_admits(link) || !stream_put_piece(send, &head))
            return false;
        send->stage = STAGE_PUSHING;
    }
    if (link->route.connection && link->route.connection->lent.iov_len)
        return false;
    stats.messages_sent++;
    tally_message(link->process, send->length);
    list_remove(&send->entry.order);
    request_finish_empty(send);
    return true;
}

static void begin(struct link *link, const struct control *head, struct request *receive)
{
    struct envelope envelope = head->envelope;

    progress.transfers++;
    link->arrival = (struct arrival){.receive = receive, .length = head->length};
    if (receive) {
        receive->stage = STAGE_PUSHING;
        receive->length = receive_set_status(receive, envelope, head->length);
    } else {
        link->arrival.message =
            message_new(link, envelope, &(struct control){.kind = FRAME_EAGER, .length = head->length}, head->length);
    }
}

void *push_place(struct link *link, const struct control *head)
{
    struct request *receive = receive_claim(head->envelope, head->length);

    begin(link, head, receive);
    return receive ? receive->plain_start : (void *)link->arrival.message->data;
}

static void end(struct arrival arrival)
{
    progress.transfers--;
    if (arrival.receive) {
        request_finish(arrival.receive);
        return;
    }

    struct message *message = arrival.message;
    struct request *late = receive_claim(message->entry.envelope, 0);

    if (late) {
        receive_take_whole(late, &message->entry.envelope, message->data, message->held);
        free(message);
    } else {
        unexpected_keep(message);
    }
}

void push_take_frame(struct link *link, const struct control *head, const void *body, size_t bytes)
{
    struct arrival *arrival = &link->arrival;

    if (arrival->moved == arrival->length)
        begin(link, head, receive_claim(head->envelope, 0));

    struct request *receive = arrival->receive;

    if (!receive && body != arrival->message->data)
        payload_receive(arrival->message->data + arrival->moved, body, bytes);
    else if (receive && arrival->moved < receive->length)
        receive_store(receive, arrival->moved, body, MIN(bytes, receive->length - arrival->moved));
    arrival->moved += bytes;
    if (arrival->moved == arrival->length)
        end(*arrival);
}
