#include "others.h"

#include "base/memory.h"
#include "comm/comm.h"
#include "p2p/p2p.h"
#include "p2p/wire/outbox.h"

/* As from epoll, a poll serves only so many peers. Reads are short, so that they end inside frames. */
enum { PEERS_IN_A_POLL = 64, READ_BYTES = 5000 };

struct mirrored {
    struct connection connection;
    struct list pushed;
};

static struct list pushed = LIST_INIT(pushed);
static void (*message_fill)(void *data, size_t bytes);
static struct network mirror;
static bool is_playing;

static void push(struct connection *connection)
{
    connection->stalled = true;
    list_append(&pushed, &CONTAINER_OF(connection, struct mirrored, connection)->pushed);
}

static void reflect(struct connection *connection)
{
    size_t own = connection->end - connection->start;
    struct iovec room[2];

    decoder_room(&connection->decoder, room);

    size_t count = MIN(MIN(own ? own : connection->lent.iov_len, room->iov_len), READ_BYTES);

    memcpy(room->iov_base, own ? connection->bytes + connection->start : connection->lent.iov_base, count);
    connection_advance(connection, count);
    connection_take(connection, count);
}

static void played(struct request *request)
{
    free(request->data.base);
    request_free(request);
    is_playing = false;
}

static struct request *play(struct request *request)
{
    request->finished = played;
    is_playing = true;
    return request;
}

/* Does the other ranks' part for one message of a collective. False if there is none. */
static bool others_play(void)
{
    struct match_entry *sent = match_empty(&unexpected) ? NULL : match_entry_of(unexpected.order.next);
    struct request *awaited = match_empty(&posted) ? NULL : request_of_node(posted.order.next);

    if (sent && envelope_is_collective(sent->envelope)) {
        size_t bytes = CONTAINER_OF(sent, struct message, entry)->header.length;
        struct buffer room = buffer_of_bytes(memory_resize(NULL, 1, bytes), bytes);

        receive_start(play(receive_new(&comm_world->team, sent->envelope, room)));
    } else if (awaited && envelope_is_collective(awaited->entry.envelope)) {
        struct envelope envelope = awaited->entry.envelope;
        struct address from = {rank_map_process(&awaited->team->local, envelope.source), envelope};
        size_t bytes = buffer_bytes(awaited->data);
        struct buffer data = buffer_of_bytes(memory_resize(NULL, 1, bytes), bytes);

        message_fill(data.base, bytes);
        send_start(play(send_new(awaited->team, from, data, SEND_STANDARD)));
    } else {
        return false;
    }
    return true;
}

static bool nothing_travels(void)
{
    return list_empty(&pushed) && !is_playing && !outbox_busy();
}

static bool poll_mirror(bool sweep)
{
    int served = 0;

    (void)sweep;
    for (; served < PEERS_IN_A_POLL && !list_empty(&pushed); served++) {
        struct mirrored *peer = CONTAINER_OF(pushed.next, struct mirrored, pushed);

        reflect(&peer->connection);
        list_remove(&peer->pushed);
        peer->connection.stalled = false;
        connection_push(&peer->connection);
    }
    return served || (nothing_travels() && others_play());
}

static void fail(struct connection *connection, const char *cause)
{
    error_fatal("the mirror of rank %d has failed: %s.", connection->process, cause);
}

/* A connection keeps the size that TCP gives it. */
void mirror_open(void (*fill)(void *data, size_t bytes))
{
    message_fill = fill;
    mirror = *network;
    mirror.connection_bytes = MAX(mirror.connection_bytes, sizeof(struct mirrored));
    mirror.push = push;
    mirror.poll = poll_mirror;
    mirror.fail = fail;
    network = &mirror;
}

bool mirror_is_idle(void)
{
    return nothing_travels() && match_empty(&unexpected);
}
