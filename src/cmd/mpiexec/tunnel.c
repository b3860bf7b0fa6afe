#include "cmd/mpiexec/tunnel.h"

#include "base/clock.h"
#include "cmd/mpiexec/loop.h"

#include <errno.h>
#include <unistd.h>

enum { BLOCK = 64 * 1024, WINDOW = 4 * BLOCK, BACKGROUND_RECHECK = 200 * MILLISECOND };

static void tunnel_send(struct tunnel *tunnel, struct message message)
{
    message.subject = tunnel->number;
    connection_send(tunnel->connection, message);
}

static bool source_is_barred(const struct tunnel *tunnel)
{
    return tunnel->number == TUNNEL_INPUT && input_is_barred(tunnel->fd);
}

static void source_read(void *subject)
{
    static char block[BLOCK];
    struct tunnel *tunnel = subject;

    if (source_is_barred(tunnel))
        return;
    ssize_t count = read(tunnel->fd, block, sizeof block);
    if (count < 0 && (errno == EAGAIN || errno == EINTR))
        return;
    tunnel_send(tunnel, (struct message){MESSAGE_DATA, .bytes = block, .length = (size_t)MAX(count, 0)});
    tunnel->in_flight += count;
    if (count <= 0)
        descriptor_close(&tunnel->fd);
}

static void queue_write(void *subject)
{
    struct tunnel *tunnel = subject;
    ssize_t count = write(tunnel->fd, tunnel->queue.bytes, tunnel->queue.length);

    if (count >= 0) {
        text_drop(&tunnel->queue, (size_t)count);
        tunnel_send(tunnel, (struct message){MESSAGE_TAKEN, .number = (int)count});
        if (tunnel->has_ended)
            tunnel_end(tunnel);
    } else if (errno != EAGAIN && errno != EINTR) {
        tunnel_send(tunnel, (struct message){.kind = MESSAGE_REFUSED});
        descriptor_close(&tunnel->fd);
    }
}

void tunnel_handle(struct tunnel *tunnel, const struct message *message)
{
    if (message->kind == MESSAGE_TAKEN)
        tunnel->in_flight -= message->number;
    else if (!message->length)
        tunnel_end(tunnel);
    else if (tunnel->fd >= 0)
        text_append(&tunnel->queue, message->bytes, message->length);
}

void tunnel_end(struct tunnel *tunnel)
{
    tunnel->has_ended = true;
    if (!tunnel->queue.length)
        descriptor_close(&tunnel->fd);
}

void tunnel_watch(struct tunnel *tunnel)
{
    if (tunnel->queue.length)
        loop_watch(tunnel->fd, POLLOUT, queue_write, tunnel);
    else if (tunnel->sends && tunnel->fd >= 0 && source_is_barred(tunnel))
        loop_due(clock_now() + BACKGROUND_RECHECK);
    else if (tunnel->sends && tunnel->in_flight < WINDOW)
        loop_watch(tunnel->fd, POLLIN, source_read, tunnel);
}
