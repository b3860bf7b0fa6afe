/* Writing and reading open connections. */
#include "transport/tcp/connection.h"

#include "base/error.h"
#include "base/memory.h"
#include "base/settings.h"
#include "base/stats.h"
#include "boot/boot.h"
#include "transport/tcp/card.h"
#include "transport/tcp/dial.h"

#include <errno.h>
#include <linux/sockios.h>
#include <netinet/tcp.h>
#include <poll.h>
#include <stdarg.h>
#include <stdio.h>
#include <string.h>
#include <sys/ioctl.h>
#include <unistd.h>

enum {
    /* Frames are refused once this much waits, so there is always room for one more and for the end of the stream. */
    UNSENT_LIMIT = 32 << 10,
    BUFFER_BYTES = UNSENT_LIMIT + FRAMING_LIMIT + PREFIX_LIMIT,
    /* Reading the busiest socket directly saves each message a call of epoll, which then need only run this often. */
    POLLS_BETWEEN_SWEEPS = 8,
};

static struct connection **by_process;
static struct list connections = LIST_INIT(connections);
static const struct frame_sink *sink;

/* The one that the last two arrivals came on. */
static struct connection *busiest, *latest;
static int polls_to_sweep, stalled_count;

void connections_open(const struct frame_sink *frames)
{
    by_process = memory_zeroed((size_t)job.size, sizeof(struct connection *));
    sink = frames;
}

struct connection *connection_to(int process)
{
    if (!by_process[process]) {
        by_process[process] = NEW(struct connection);
        by_process[process]->process = process;
        by_process[process]->bytes = memory_resize(NULL, 1, BUFFER_BYTES);
        list_append(&connections, &by_process[process]->all);
    }
    return by_process[process];
}

void connection_fail(const struct connection *connection, const char *format, ...)
{
    char cause[512];
    struct card card;
    va_list arguments;

    va_start(arguments, format);
    vsnprintf(cause, sizeof cause, format, arguments);
    va_end(arguments);
    /* If the peer has died, its launcher knows how. Give that word, and that exit status, time to come first. */
    sleep(1);
    error_fatal(
        "%s rank %d on %s: %s", connection->state == CONNECTION_OPEN ? "lost the connection to" : "cannot connect to",
        connection->process, card_fetch(connection->process, &card) == OK ? card.host : "an unknown host", cause);
}

static void set_stalled(struct connection *connection, bool stalled)
{
    bool awaits_room = stalled && connection->state == CONNECTION_OPEN;

    stalled_count += stalled - connection->stalled;
    connection->stalled = stalled;
    if (awaits_room != connection->awaits_room && connection->state == CONNECTION_OPEN)
        watch_for_writing(&connection->socket, awaits_room);
    connection->awaits_room = awaits_room;
}

static void shut(struct connection *connection)
{
    set_stalled(connection, false);
    if (connection->state == CONNECTION_OPEN) {
        watch_remove(&connection->socket);
        close(connection->socket.descriptor);
    }
    connection->state = CONNECTION_GONE;
    busiest = latest = NULL;
}

/* `cause` is an errno value, or 0 for a stream that just stopped. */
static void broke(struct connection *connection, int cause)
{
    if (!connection->taking_leave)
        connection_fail(connection, "%s. Check that rank, its host and the network between the two.",
                        cause ? strerror(cause) : "it ended without MPI_Finalize");
    shut(connection);
}

static void write_some(struct connection *connection)
{
    struct iovec parts[] = {{connection->bytes + connection->start, connection->end - connection->start},
                            connection->lent};
    int socket = connection->socket.descriptor;
    ssize_t written = connection->lent.iov_len
                          ? sendmsg(socket, &(struct msghdr){.msg_iov = parts, .msg_iovlen = 2}, MSG_NOSIGNAL)
                          : send(socket, parts[0].iov_base, parts[0].iov_len, MSG_NOSIGNAL);

    if (written < 0 && errno != EAGAIN) {
        broke(connection, errno);
        return;
    }
    if (written > 0) {
        size_t own = MIN((size_t)written, parts[0].iov_len), lent = (size_t)written - own;

        connection->start += own;
        if (lent)
            connection->lent = (struct iovec){(char *)parts[1].iov_base + lent, parts[1].iov_len - lent};
        if (connection->start == connection->end)
            connection->start = connection->end = 0;
        stats.packets_sent++;
        connection->unacknowledged = true;
        watches_ask_for_tick();
    }
    set_stalled(connection, connection_unsent(connection) > 0);
}

static bool read_some(struct connection *connection)
{
    struct iovec room[2];
    int socket = connection->socket.descriptor;
    ssize_t count = decoder_room(connection->decoder, room) == 1 ? recv(socket, room[0].iov_base, room[0].iov_len, 0)
                                                                 : readv(socket, room, 2);

    if (count < 0 && errno == EAGAIN)
        return false;
    if (count <= 0) {
        broke(connection, count < 0 ? errno : 0);
        return true;
    }
    busiest = latest == connection ? connection : NULL;
    latest = connection;
    if (!decoder_take(connection->decoder, (size_t)count, connection->process, sink))
        connection_fail(connection, "it sent a frame that makes no sense. Suspect its memory, or the network.");
    return true;
}

static void socket_ready(struct watch *socket)
{
    struct connection *connection = CONTAINER_OF(socket, struct connection, socket);

    if (connection->stalled)
        write_some(connection);
    if (connection->state == CONNECTION_OPEN)
        read_some(connection);
}

bool network_poll(void)
{
    if (busiest && !stalled_count && --polls_to_sweep > 0)
        return read_some(busiest);
    polls_to_sweep = POLLS_BETWEEN_SWEEPS;
    return watches_serve();
}

void network_sweep_next(void)
{
    polls_to_sweep = 0;
}

void connection_establish(struct connection *connection, int socket)
{
    connection->socket = (struct watch){socket, socket_ready};
    connection->state = CONNECTION_OPEN;
    connection->decoder = memory_resize(NULL, 1, sizeof *connection->decoder);
    memset(connection->decoder, 0, offsetof(struct decoder, bytes));
    watch_add(&connection->socket);
    if (connection->stalled)
        write_some(connection);
}

/* `room` is for the head and whatever of the body is not lent. */
static uint8_t *begin_frame(struct connection *connection, size_t head_bytes, size_t body_bytes, size_t room)
{
    if (connection->end >= UNSENT_LIMIT || connection->lent.iov_len || connection->taking_leave)
        return NULL;

    size_t prefix_bytes = framing_write_prefix(connection->bytes + connection->end, head_bytes, body_bytes);
    uint8_t *head = connection->bytes + connection->end + prefix_bytes;

    connection->end += prefix_bytes + room;
    stats.header_bytes_sent += prefix_bytes;
    return head;
}

struct frame connection_reserve(struct connection *connection, size_t head_bytes, size_t body_bytes)
{
    uint8_t *head = begin_frame(connection, head_bytes, body_bytes, head_bytes + body_bytes);

    return (struct frame){head, head ? head + head_bytes : NULL};
}

uint8_t *connection_lend(struct connection *connection, size_t head_bytes, const void *body, size_t body_bytes)
{
    uint8_t *head = begin_frame(connection, head_bytes, body_bytes, head_bytes);

    if (head)
        connection->lent = (struct iovec){(void *)body, body_bytes};
    return head;
}

void connection_push(struct connection *connection)
{
    if (connection->stalled || !connection_unsent(connection))
        return;
    if (connection->state == CONNECTION_OPEN) {
        write_some(connection);
    } else if (connection->state != CONNECTION_GONE) {
        set_stalled(connection, true);
        if (connection->state == CONNECTION_UNUSED)
            dial_begin(connection);
    }
}

bool connection_stalled(const struct connection *connection)
{
    return connection->stalled;
}

size_t connection_unsent(const struct connection *connection)
{
    return connection->end - connection->start + connection->lent.iov_len;
}

static void set_option(int socket, int level, int name, int64_t value)
{
    setsockopt(socket, level, name, &(int){(int)value}, sizeof(int));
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
static void check_answers(struct connection *connection)
{
    struct tcp_info info = {0};
    int outstanding = 0;

    ioctl(connection->socket.descriptor, SIOCOUTQ, &outstanding);
    getsockopt(connection->socket.descriptor, IPPROTO_TCP, TCP_INFO, &info, &(socklen_t){sizeof info});
    connection->unacknowledged = outstanding > 0;
    if ((info.tcpi_retransmits > 0 || info.tcpi_probes > 2) && info.tcpi_last_ack_recv / 1000 >= settings.link_timeout)
        broke(connection, ETIMEDOUT);
    else if (connection->unacknowledged)
        watches_ask_for_tick();
}

void connections_check(void)
{
    LIST_EACH (node, &connections) {
        struct connection *connection = CONTAINER_OF(node, struct connection, all);

        if (connection->state == CONNECTION_OPEN && connection->unacknowledged)
            check_answers(connection);
    }
}

static bool has_parted(const struct connection *connection)
{
    return connection->state != CONNECTION_OPEN || (connection->decoder->ended && !connection->stalled);
}

/* Closing a socket with unread data resets it, which may destroy what the peer has yet to read. So each side ends its
 * stream, and reads up to the end of the other's. */
void connections_close(void)
{
    LIST_EACH (node, &connections) {
        struct connection *connection = CONTAINER_OF(node, struct connection, all);
        size_t bytes = framing_write_prefix(connection->bytes + connection->end, 0, 0);

        connection->taking_leave = true;
        if (connection->state == CONNECTION_OPEN) {
            connection->end += bytes;
            stats.header_bytes_sent += bytes;
            connection_push(connection);
        }
    }
    LIST_EACH (node, &connections)
        while (!has_parted(CONTAINER_OF(node, struct connection, all)))
            if (!watches_serve())
                poll(&(struct pollfd){.fd = network_descriptor(), .events = POLLIN}, 1, -1);
    LIST_EACH (node, &connections) {
        struct connection *connection = CONTAINER_OF(node, struct connection, all);

        shut(connection);
        free(connection->decoder);
        free(connection->bytes);
        free(connection);
    }
    list_init(&connections);
    free(by_process);
}
