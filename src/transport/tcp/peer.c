/* Writing and reading open connections. */
#include "transport/tcp/peer.h"

#include "base/error.h"
#include "base/settings.h"
#include "base/text.h"
#include "transport/stream/address.h"
#include "transport/tcp/business_card.h"
#include "transport/tcp/dial.h"
#include "transport/tcp/splice.h"

#include <errno.h>
#include <linux/sockios.h>
#include <netinet/tcp.h>
#include <stdlib.h>
#include <string.h>
#include <sys/ioctl.h>
#include <unistd.h>

enum {
    /* Reading the busiest socket directly saves each message a call of epoll, which then need only run this often. */
    POLLS_BETWEEN_SWEEPS = 8,
    /* After so many reads in a row it leaves the epoll set, which costs the kernel time for each packet. */
    STREAK_TO_SUSPEND = 64,
    /* Each read of a long body sends an acknowledgement and contends with the arrivals, so it awaits this much. */
    BATCH_LEAST = 128 << 10,
    BATCH_MOST = 256 << 10,
};

/* The one that the last two arrivals came on. */
static struct peer *busiest, *latest;
static int polls_to_sweep, stalled_count, streak;
static bool read_since_sweep;

static void streak_end(void)
{
    streak = 0;
    watch_resume();
}

static void streak_note_read(struct peer *peer)
{
    busiest = latest == peer && !peer->batch ? peer : NULL;
    latest = peer;
    read_since_sweep = true;
    if (!busiest || stalled_count)
        streak_end();
    else if (streak < STREAK_TO_SUSPEND && ++streak == STREAK_TO_SUSPEND)
        watch_suspend(&peer->socket);
}

static void set_stalled(struct peer *peer, bool stalled)
{
    bool awaits_room = stalled && peer->state == PEER_OPEN;

    if (stalled)
        streak_end();
    stalled_count += stalled - peer->connection.stalled;
    peer->connection.stalled = stalled;
    if (awaits_room != peer->awaits_room && peer->state == PEER_OPEN)
        watch_for_writing(&peer->socket, awaits_room);
    peer->awaits_room = awaits_room;
}

static void peer_close(struct peer *peer)
{
    streak_end();
    set_stalled(peer, false);
    dial_end(peer);
    if (peer->state == PEER_OPEN) {
        watch_remove(&peer->socket);
        splice_forget(peer->socket.descriptor);
        close(peer->socket.descriptor);
    }
    peer->state = PEER_GONE;
    peer->connection.decoder.ended = peer->connection.gone = true;
    busiest = latest = NULL;
    connection_drop(&peer->connection);
}

void peer_lose(struct peer *peer, const char *cause, const char *remedy)
{
    char *text = text_format("%s. %s", cause, remedy);

    connection_lose(&peer->connection, false, business_card_if_any(&peer->connection).host, text);
    free(text);
    peer_close(peer);
}

void peer_fail(struct connection *connection, const char *cause)
{
    peer_lose(peer_of(connection), cause, "Suspect its memory, or the network.");
}

/* `error` is an errno value, or 0 for a stream that just stopped. */
static void broke(struct peer *peer, int error)
{
    if (connection_may_break(&peer->connection))
        peer_close(peer);
    else
        peer_lose(peer, error ? strerror(error) : "it ended without MPI_Finalize",
                  error_remedy(error, "Check that rank, its host and the network between the two."));
}

static ssize_t send_unsent(int socket, const struct connection *connection)
{
    struct iovec parts[] = {{connection->bytes + connection->start, connection->end - connection->start},
                            connection->lent};

    if (!connection->lent.iov_len)
        return send(socket, parts[0].iov_base, parts[0].iov_len, MSG_NOSIGNAL);
    if (connection->loan == LOAN_UNTIL_SENT)
        return sendmsg(socket, &(struct msghdr){.msg_iov = parts, .msg_iovlen = 2}, MSG_NOSIGNAL);

    ssize_t own = parts[0].iov_len ? send(socket, parts[0].iov_base, parts[0].iov_len, MSG_NOSIGNAL | MSG_MORE) : 0;

    if ((size_t)own != parts[0].iov_len)
        return own;

    ssize_t lent = splice_send(socket, connection->lent);

    return lent >= 0 ? own + lent : errno == EAGAIN || errno == EINTR ? own : -1;
}

static void write_some(struct peer *peer)
{
    ssize_t written = TEMP_FAILURE_RETRY(send_unsent(peer->socket.descriptor, &peer->connection));

    if (written < 0 && errno == EFAULT)
        connection_fail_for_buffer(&peer->connection, true);
    /* Whether that is a failure depends on what is still to be read, so the read decides. */
    if (written < 0 && errno != EAGAIN) {
        peer->write_error = peer->write_error ? peer->write_error : errno;
        shutdown(peer->socket.descriptor, SHUT_RD);
        written = (ssize_t)connection_unsent(&peer->connection);
    }
    if (written > 0) {
        connection_advance(&peer->connection, (size_t)written);
        peer->unacknowledged = true;
        watches_ask_for_tick();
    }
    set_stalled(peer, connection_unsent(&peer->connection) > 0);
}

static void set_option(int socket, int level, int name, int64_t value)
{
    setsockopt(socket, level, name, &(int){(int)value}, sizeof(int));
}

/* Batches halve towards the end of a body, so that little is left to copy when its last byte has come. */
static void batch_next_read(struct peer *peer)
{
    const struct decoder *decoder = &peer->connection.decoder;
    size_t half = decoder->place && !peer->shuns_batches ? (decoder->place_bytes - decoder->placed) / 2 : 0;
    int batch = half > BATCH_LEAST ? (int)MIN(half, BATCH_MOST) : 0;

    if (batch != peer->batch)
        set_option(peer->socket.descriptor, SOL_SOCKET, SO_RCVLOWAT, MAX(batch, 1));
    peer->batch = batch;
    peer->batch_is_late = false;
    if (batch)
        watches_ask_for_tick();
}

static bool read_some(struct peer *peer)
{
    struct iovec room[2];
    int socket = peer->socket.descriptor;
    ssize_t count = decoder_room(&peer->connection.decoder, room) == 1
                        ? recv(socket, room[0].iov_base, room[0].iov_len, 0)
                        : readv(socket, room, 2);

    if (count < 0 && (errno == EAGAIN || errno == EINTR))
        return false;
    if (count < 0 && errno == EFAULT)
        connection_fail_for_buffer(&peer->connection, false);
    if (count <= 0) {
        broke(peer, count < 0 ? errno : peer->write_error);
        return true;
    }
    if (connection_take(&peer->connection, (size_t)count)) {
        batch_next_read(peer);
        streak_note_read(peer);
    }
    return true;
}

static void socket_ready(struct watch *socket)
{
    struct peer *peer = CONTAINER_OF(socket, struct peer, socket);

    if (peer->connection.stalled)
        write_some(peer);
    if (peer->state == PEER_OPEN)
        read_some(peer);
}

bool peers_poll(bool sweep)
{
    if (!sweep && busiest && !stalled_count && --polls_to_sweep > 0)
        return read_some(busiest);
    polls_to_sweep = POLLS_BETWEEN_SWEEPS;
    /* A rank that asks twice with nothing between is idle, and may soon sleep. */
    if (sweep && !read_since_sweep)
        streak_end();
    read_since_sweep &= !sweep;

    bool arrived = busiest && streak == STREAK_TO_SUSPEND && read_some(busiest);

    return watches_serve() || arrived;
}

static bool stays_on_host(int socket)
{
    union socket_address own = {0}, other = {0};

    if (getsockname(socket, &own.any, &(socklen_t){sizeof own}) != 0 ||
        getpeername(socket, &other.any, &(socklen_t){sizeof other}) != 0)
        return false;

    struct in6_addr from = address_of(&own.any), to = address_of(&other.any);

    return IN6_ARE_ADDR_EQUAL(&from, &to);
}

void peer_establish(struct peer *peer, int socket)
{
    /* Inside a host nothing is congested, so pacing such as BBR's only costs time. Any user may choose Reno. */
    if (stays_on_host(socket))
        setsockopt(socket, IPPROTO_TCP, TCP_CONGESTION, "reno", sizeof "reno");
    peer->socket = (struct watch){socket, socket_ready};
    peer->state = PEER_OPEN;
    peer->connection.used = true;
    watch_add(&peer->socket);
    if (peer->connection.stalled)
        write_some(peer);
}

void peer_push(struct connection *connection)
{
    struct peer *peer = peer_of(connection);

    if (peer->state == PEER_OPEN) {
        write_some(peer);
    } else if (peer->state == PEER_GONE) {
        connection_drop(connection);
    } else {
        set_stalled(peer, true);
        if (peer->state == PEER_UNUSED)
            dial_begin(peer);
    }
}

void socket_configure(int socket)
{
    const int64_t most_seconds = 32767;
    int64_t idle = MIN(MAX(settings.link_timeout / 2, 1), most_seconds), interval = MAX(idle / 6, 1);

    set_option(socket, IPPROTO_TCP, TCP_NODELAY, 1);
    set_option(socket, IPPROTO_TCP, TCP_KEEPIDLE, idle);
    set_option(socket, IPPROTO_TCP, TCP_KEEPINTVL, interval);
    set_option(socket, IPPROTO_TCP, TCP_KEEPCNT, MAX(idle / interval, 2));
    set_option(socket, SOL_SOCKET, SO_KEEPALIVE, 1);
}

/* Keep-alive rests while data is outstanding. TCP_USER_TIMEOUT would cover that, but it also ends a connection whose
 * peer answers every probe and is just not reading, as a rank that computes for minutes does. */
static void check_answers(struct peer *peer)
{
    struct tcp_info info = {0};
    int outstanding = 0;

    ioctl(peer->socket.descriptor, SIOCOUTQ, &outstanding);
    getsockopt(peer->socket.descriptor, IPPROTO_TCP, TCP_INFO, &info, &(socklen_t){sizeof info});
    peer->unacknowledged = outstanding > 0;
    if ((info.tcpi_retransmits > 0 || info.tcpi_probes > 2) && info.tcpi_last_ack_recv / 1000 >= settings.link_timeout)
        broke(peer, ETIMEDOUT);
    else if (peer->unacknowledged)
        watches_ask_for_tick();
}

/* An older kernel does not report a socket that is full before it holds the batch. */
static void check_batch(struct peer *peer)
{
    if (peer->batch_is_late) {
        peer->shuns_batches = true;
        batch_next_read(peer);
    } else {
        peer->batch_is_late = true;
        watches_ask_for_tick();
    }
}

void peers_check(void)
{
    LIST_EACH (node, &connections) {
        struct peer *peer = CONTAINER_OF(node, struct peer, connection.all);

        if (peer->state == PEER_OPEN && peer->unacknowledged)
            check_answers(peer);
        if (peer->state == PEER_OPEN && peer->batch)
            check_batch(peer);
    }
}
