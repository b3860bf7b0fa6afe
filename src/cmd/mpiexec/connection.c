/* Each side begins with a line that gives its version. Whatever a login script prints before that is skipped. Then a
 * message is four big-endian words (kind, subject, number, length), its bytes and a zero. */
#include "cmd/mpiexec/connection.h"

#include "base/clock.h"
#include "cmd/mpiexec/loop.h"

#include <arpa/inet.h>
#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <unistd.h>

#define GREETING "godwit-agent "
#define VERSION GODWIT_VERSION " protocol " AGENT_PROTOCOL

enum { HEADER_WORDS = 4, MESSAGE_LIMIT = 64 << 20, VERSION_LIMIT = 64, READ_BLOCK = 64 * 1024 };

void connection_open(struct connection *connection, int in, int out, bool is_agent)
{
    *connection = (struct connection){.in = in, .out = out, .may_write = is_agent};
    fcntl(in, F_SETFL, O_NONBLOCK);
    fcntl(out, F_SETFL, O_NONBLOCK);
    text_append(&connection->incoming, "", 0);
    text_append(&connection->outgoing, GREETING VERSION "\n", strlen(GREETING VERSION "\n"));
}

void connection_close(struct connection *connection)
{
    descriptor_close(&connection->in);
    descriptor_close(&connection->out);
    connection->outgoing.length = 0;
}

void connection_send(struct connection *connection, struct message message)
{
    uint32_t header[HEADER_WORDS] = {htonl(message.kind), htonl((uint32_t)message.subject),
                                     htonl((uint32_t)message.number), htonl((uint32_t)message.length)};

    if (connection->out < 0)
        return;
    text_append(&connection->outgoing, header, sizeof header);
    text_append(&connection->outgoing, message.length ? message.bytes : "", message.length);
    text_append(&connection->outgoing, "", 1);
}

/* A write that fails is no fault: the other end may have finished, and its last messages will tell. */
void connection_flush(struct connection *connection)
{
    if (connection->out < 0 || !connection->may_write)
        return;
    ssize_t count = TEMP_FAILURE_RETRY(write(connection->out, connection->outgoing.bytes, connection->outgoing.length));
    if (count >= 0 || errno != EAGAIN)
        text_drop(&connection->outgoing, count < 0 ? connection->outgoing.length : (size_t)count);
}

static bool greeting_take(struct connection *connection)
{
    struct text *incoming = &connection->incoming;
    char *start = memmem(incoming->bytes, incoming->length, GREETING, strlen(GREETING));

    text_drop(incoming,
              start ? (size_t)(start - incoming->bytes) : incoming->length - MIN(incoming->length, strlen(GREETING)));
    if (!start)
        return false;

    const char *version = incoming->bytes + strlen(GREETING), *end = strchr(version, '\n');
    if (!end && incoming->length < strlen(GREETING) + VERSION_LIMIT)
        return false;
    if (!text_begins_with(version, VERSION "\n")) {
        snprintf(connection->fault, sizeof connection->fault,
                 "it runs Godwit %.*s, and this is " VERSION "; all hosts need the same",
                 (int)MIN(strcspn(version, "\n"), VERSION_LIMIT), version);
        return false;
    }
    connection->taken = strlen(GREETING VERSION "\n");
    connection->silent_beats = 0;
    return connection->is_greeted = connection->may_write = true;
}

bool connection_receive(struct connection *connection, struct message *message)
{
    uint32_t header[HEADER_WORDS];

    if (connection->in < 0 || (!connection->is_greeted && !greeting_take(connection)))
        return false;

    const char *start = connection->incoming.bytes + connection->taken;
    size_t waiting = connection->incoming.length - connection->taken;
    if (waiting < sizeof header)
        return false;
    memcpy(header, start, sizeof header);
    *message = (struct message){ntohl(header[0]), (int)ntohl(header[1]), (int)ntohl(header[2]), start + sizeof header,
                                ntohl(header[3])};
    bool is_whole = waiting > sizeof header + message->length;
    if (message->kind > MESSAGE_END || message->length > MESSAGE_LIMIT ||
        (is_whole && message->bytes[message->length])) {
        snprintf(connection->fault, sizeof connection->fault,
                 "its messages are garbled, as when a login script or the launcher adds output of its own");
        return false;
    }
    if (is_whole)
        connection->taken += sizeof header + message->length + 1;
    return is_whole;
}

static void bytes_read(void *subject)
{
    static char block[READ_BLOCK];
    struct connection *connection = subject;

    text_drop(&connection->incoming, connection->taken);
    connection->taken = 0;
    ssize_t count = TEMP_FAILURE_RETRY(read(connection->in, block, sizeof block));
    if (count > 0) {
        text_append(&connection->incoming, block, (size_t)count);
        if (connection->is_greeted)
            connection->silent_beats = 0;
    } else if (!count || errno != EAGAIN) {
        connection->has_closed = true;
        snprintf(connection->fault, sizeof connection->fault, "the connection has closed");
    }
}

static void room_found(void *connection)
{
    connection_flush(connection);
}

void connection_watch(struct connection *connection)
{
    loop_watch(connection->in, POLLIN, bytes_read, connection);
    if (connection->may_write && connection->outgoing.length)
        loop_watch(connection->out, POLLOUT, room_found, connection);
}

void connection_linger(struct connection *connection, int64_t seconds)
{
    int64_t deadline = clock_now() + seconds * SECOND;
    struct pollfd watched = {.fd = connection->in, .events = POLLIN};

    for (int64_t left; connection->in >= 0 && !connection->has_closed && (left = deadline - clock_now()) > 0;) {
        poll(&watched, 1, (int)(left / MILLISECOND) + 1);
        connection->taken = connection->incoming.length;
        bytes_read(connection);
    }
}
