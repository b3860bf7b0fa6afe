#include "p2p/buffered.h"

#include "base/error.h"
#include "base/memory.h"
#include "p2p/progress/progress.h"

struct copy {
    struct list node;
    struct send_buffer *buffer;
    struct request *flush; /* if set, this is no message but a mark in the list */
    char data[];
};

struct send_buffer *send_buffer_new(void *address, size_t size)
{
    struct send_buffer *buffer = NEW(struct send_buffer);

    buffer->address = address;
    buffer->size = size;
    list_init(&buffer->copies);
    return buffer;
}

static void finish_flushes(struct send_buffer *buffer)
{
    LIST_EACH (node, &buffer->copies) {
        struct copy *mark = CONTAINER_OF(node, struct copy, node);

        if (!mark->flush)
            return;
        list_remove(node);
        request_finish_empty(mark->flush);
        free(mark);
    }
}

static void copy_has_left(struct request *send)
{
    struct copy *copy = send->owner;
    struct send_buffer *buffer = copy->buffer;

    buffer->used -= buffer_bytes(send->data);
    list_remove(&copy->node);
    free(copy);
    finish_flushes(buffer);
    request_free(send);
}

bool request_is_buffered(const struct request *request)
{
    return request->state == REQUEST_ACTIVE && request->finished == copy_has_left;
}

int send_buffer_send(struct send_buffer *buffer, struct team *team, struct address to, struct buffer data)
{
    size_t bytes = buffer_bytes(data);

    coalesce_end_bursts();
    /* Earlier messages may have been received without this process having heard. */
    while (bytes > buffer->size - buffer->used && progress_poll())
        ;
    if (bytes > buffer->size - buffer->used)
        return FAIL(ERR_BUFFER,
                    "a %zu-byte message does not fit the attached buffer, in which %zu of %zu bytes are free. Attach a "
                    "larger one, or MPI_BUFFER_AUTOMATIC.",
                    bytes, buffer->size - buffer->used, buffer->size);
    if (send_at_once(link_to(to.process), to.envelope, data, FLUSH_NOW))
        return OK;

    struct copy *copy = malloc(sizeof *copy + bytes);

    if (!copy)
        return FAIL(ERR_NO_MEM, "no memory to buffer a %zu-byte message. Use MPI_Isend, which needs no copy.", bytes);
    *copy = (struct copy){.buffer = buffer};
    buffer_read(data, 0, copy->data, bytes);
    list_append(&buffer->copies, &copy->node);
    buffer->used += bytes;

    struct request *send = send_new(team, to, buffer_of_bytes(copy->data, bytes), SEND_STANDARD);

    send->owner = copy;
    send->finished = copy_has_left;
    return send_start(send);
}

struct request *send_buffer_flush(struct send_buffer *buffer, struct team *team)
{
    static const struct request_kind flush_kind;

    if (!buffer || list_empty(&buffer->copies))
        return &request_sent;

    struct copy *mark = NEW(struct copy);

    mark->flush = request_new(&flush_kind, team, buffer_of_bytes(NULL, 0));
    list_append(&buffer->copies, &mark->node);
    return mark->flush;
}
