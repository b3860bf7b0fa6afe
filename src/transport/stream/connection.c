#include "transport/stream/connection.h"

#include "base/error.h"
#include "base/memory.h"
#include "base/stats.h"
#include "base/text.h"
#include "boot/jobs.h"
#include "transport/stream/network.h"
#include "transport/stream/spares.h"
#include "transport/transport.h"

/* Frames are refused once this much waits. */
enum { UNSENT_LIMIT = 32 << 10 };

_Static_assert(UNSENT_LIMIT + FRAMING_LIMIT + 2 * PREFIX_LIMIT <= SPARE_MOST,
               "there is room for a frame and two marks");

struct list connections = LIST_INIT(connections);

static struct connection **by_process;
static int process_count;
static const struct frame_sink *sink;

void connections_open(const struct frame_sink *frames)
{
    process_count = job.size;
    by_process = memory_zeroed((size_t)job.size, sizeof(struct connection *));
    sink = frames;
}

static OUT_OF_LINE struct connection *connection_new(int process)
{
    struct connection *connection = memory_zeroed(1, network->connection_bytes);

    if (process >= process_count) {
        by_process = memory_resize(by_process, (size_t)processes_known(), sizeof(struct connection *));
        while (process_count < processes_known())
            by_process[process_count++] = NULL;
    }
    connection->process = process;
    list_append(&connections, &connection->all);
    return by_process[process] = connection;
}

struct connection *connection_to(int process)
{
    return process < process_count && by_process[process] ? by_process[process] : connection_new(process);
}

static bool has_room(const struct connection *connection)
{
    return connection->end < UNSENT_LIMIT && !connection->lent.iov_len;
}

/* Mostly one connection at a time has anything unsent. It gets this buffer, so that its bursts are never moved. */
static SET_APART uint8_t full_buffer[SPARE_MOST];
static bool full_buffer_is_taken;

static void buffer_grow(struct connection *connection, size_t needed)
{
    uint8_t *larger = full_buffer_is_taken ? spare_take(needed) : full_buffer;

    if (connection->bytes) {
        memcpy(larger + connection->start, connection->bytes + connection->start, connection->end - connection->start);
        spare_give_back(connection->bytes, connection->capacity);
    }
    connection->bytes = larger;
    connection->capacity = larger == full_buffer ? SPARE_MOST : spare_capacity(needed);
    full_buffer_is_taken = true;
}

/* Returns the `room` bytes that follow it. */
static uint8_t *prefix_write(struct connection *connection, size_t header_bytes, size_t body_bytes, size_t room)
{
    size_t needed = connection->end + PREFIX_LIMIT + room;

    if (needed > connection->capacity)
        buffer_grow(connection, needed);

    size_t prefix_bytes = framing_write_prefix(connection->bytes + connection->end, header_bytes, body_bytes);

    connection->end += prefix_bytes + room;
    stats.header_bytes_sent += prefix_bytes;
    return connection->bytes + connection->end - room;
}

static void mark_write(struct connection *connection, enum mark kind, uint8_t serial)
{
    prefix_write(connection, 0, kind + (size_t)serial * MARK_KINDS, 0);
}

/* While this side's own leave stands, that is answer enough to the peer's. */
static OUT_OF_LINE void marks_write(struct connection *connection)
{
    if (!has_room(connection) || connection->gone)
        return;
    if (connection->decoder.unanswered && !connection->taking_leave) {
        mark_write(connection, MARK_HEARD, connection->decoder.leave);
        connection->decoder.unanswered = false;
    }
    if (connection->mark_owed)
        mark_write(connection, connection->taking_leave ? MARK_LEAVE : MARK_BACK, connection->leaves - 1);
    connection->mark_owed = false;
}

/* `room` is for the header and whatever of the body is not lent. */
static uint8_t *begin_frame(struct connection *connection, size_t header_bytes, size_t body_bytes, size_t room)
{
    if (!has_room(connection))
        return NULL;
    if (UNLIKELY(connection->taking_leave)) {
        connection->taking_leave = connection->mark_owed = false;
        marks_write(connection);
    }
    return prefix_write(connection, header_bytes, body_bytes, room);
}

struct frame connection_reserve(struct connection *connection, size_t header_bytes, size_t body_bytes)
{
    uint8_t *header = begin_frame(connection, header_bytes, body_bytes, header_bytes + body_bytes);

    return (struct frame){header, header ? header + header_bytes : NULL};
}

uint8_t *connection_lend(struct connection *connection, size_t header_bytes, const void *body, size_t body_bytes,
                         enum loan loan)
{
    uint8_t *header = begin_frame(connection, header_bytes, body_bytes, header_bytes);

    if (header) {
        connection->lent = (struct iovec){(void *)body, body_bytes};
        connection->loan = loan;
    }
    return header;
}

void connection_push(struct connection *connection)
{
    if (!connection->stalled && connection_unsent(connection))
        network->push(connection);
}

void connection_drop(struct connection *connection)
{
    if (connection->bytes == full_buffer)
        full_buffer_is_taken = false;
    else if (connection->bytes)
        spare_give_back(connection->bytes, connection->capacity);
    connection->bytes = NULL;
    connection->start = connection->end = connection->capacity = connection->lent.iov_len = 0;
}

void connection_advance(struct connection *connection, size_t bytes)
{
    size_t own = MIN(bytes, connection->end - connection->start), lent = bytes - own;

    connection->start += own;
    if (lent)
        connection->lent = (struct iovec){(char *)connection->lent.iov_base + lent, connection->lent.iov_len - lent};
    if (!connection_unsent(connection))
        connection_drop(connection);
    else if (connection->start == connection->end)
        connection->start = connection->end = 0;
    stats.packets_sent++;
    connection->used = true;
    if (UNLIKELY(connection->mark_owed || connection->decoder.unanswered))
        marks_write(connection);
}

bool connection_take(struct connection *connection, size_t bytes)
{
    connection->used = true;
    if (!decoder_take(&connection->decoder, bytes, connection->process, sink))
        network->fail(connection, SENSELESS_FRAME);
    if (UNLIKELY(connection->decoder.unanswered)) {
        marks_write(connection);
        connection_push(connection);
    }
    return !connection->gone;
}

void connection_fetch_business_card(const struct connection *connection, const char *key, char card[BOOT_VALUE_LIMIT])
{
    if (boot_get(connection->process, key, card) != OK)
        error_fatal("cannot learn the address of rank %d: %s", connection->process, error_explanation());
}

static const char *job_named(const struct connection *connection)
{
    return connection->process < job.size ? "" : " of a connected job";
}

void connection_lose(struct connection *connection, bool holds_buffers, const char *host, const char *cause)
{
    if (connection->gone)
        return;

    char *explanation =
        text_format("%s rank %d%s on %s: %s", connection->used ? "lost the connection to" : "cannot connect to",
                    process_name(connection->process).rank, job_named(connection), host, cause);

    connection->gone = connection->decoder.ended = true;
    sink->lose(connection->process, explanation, holds_buffers);
    free(explanation);
}

void connection_fail_for_buffer(const struct connection *connection, bool sending)
{
    error_fatal(
        "part of the buffer of a message %s rank %d%s cannot be %s. Check the count, the datatype, and that the "
        "buffer is not freed before the operation is complete.",
        sending ? "to" : "from", process_name(connection->process).rank, job_named(connection),
        sending ? "read" : "written");
}

static void leave_set(struct connection *connection, bool taking_leave)
{
    if (!connection->used || connection->taking_leave == taking_leave)
        return;
    connection->taking_leave = taking_leave;
    connection->leaves += taking_leave;
    connection->mark_owed = true;
    marks_write(connection);
    connection_push(connection);
}

/* Takes leave of the peer if it is in the range. False until that is done. */
static bool leave_take(struct list *node, int first, int end)
{
    struct connection *connection = CONTAINER_OF(node, struct connection, all);

    if (connection->process < first || connection->process >= end)
        return true;
    leave_set(connection, true);
    return !connection->stalled && (connection->decoder.ended || connection->decoder.heard == connection->leaves);
}

/* The first connection that transport_leave had to wait for. It goes on from there, so that a poll does not cost a walk
 * of all. A frame may have undone an earlier leave, so only a whole walk can say that all is done. */
static struct {
    struct list *node;
    int first, end;
} awaited;

bool transport_leave(int first, int end)
{
    if (awaited.node && awaited.first == first && awaited.end == end)
        for (; awaited.node != &connections; awaited.node = awaited.node->next)
            if (!leave_take(awaited.node, first, end))
                return false;
    awaited.node = NULL;
    awaited.first = first;
    awaited.end = end;
    LIST_EACH (node, &connections)
        if (!leave_take(node, first, end) && !awaited.node)
            awaited.node = node;
    return !awaited.node;
}

void transport_resume(int first, int end)
{
    awaited.node = NULL;
    LIST_EACH (node, &connections) {
        struct connection *connection = CONTAINER_OF(node, struct connection, all);

        if (connection->process >= first && connection->process < end)
            leave_set(connection, false);
    }
}
