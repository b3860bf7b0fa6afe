/* Output flows from streams, one for each channel of a rank, into a sink: mpiexec's standard output or error.
 *
 * A stream passes on whole lines. An unfinished line goes out early only when it fills the stream's buffer, or when it
 * may be a prompt. Its stream then owns the sink until the line ends. If the owner stalls while others have lines to
 * show, its line is cut with a newline, for the owner may well be waiting for a rank that is blocked on its output.
 *
 * Memory is bounded: a sink takes text only when it has written all it had, and a full stream is not read. So a slow
 * reader slows the ranks, but never mpiexec's loop. */
#include "cmd/mpiexec/output.h"

#include "base/clock.h"
#include "base/memory.h"
#include "cmd/mpiexec/loop.h"
#include "cmd/mpiexec/placement.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <stdio.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

enum { STREAM_LIMIT = 64 * 1024, STDIO_BLOCK = 4096, PROMPT_DELAY = 50 * MILLISECOND, OWNER_PATIENCE = 2 * SECOND };

struct text {
    char *bytes;
    size_t length, capacity;
};

struct stream {
    struct sink *sink;
    int fd; /* -1 when nothing more will come */
    struct text held;
    size_t whole;        /* how much of `held` is whole lines */
    int64_t prompt_time; /* when the rest counts as a prompt */
};

struct sink {
    int fd; /* -1 once a write has failed */
    bool is_terminal, is_file;
    struct stream *streams; /* by rank; the last is mpiexec's own */
    struct stream *owner;
    int64_t owned_until;
    struct text queue;
    size_t written; /* of `queue` */
};

static struct sink sinks[2];
static int sink_count, failure;
static int64_t last_write;
static bool finishing;

static void text_append(struct text *text, const char *bytes, size_t length)
{
    if (text->length + length > text->capacity) {
        text->capacity = MAX(2 * text->capacity, text->length + length);
        text->bytes = memory_resize(text->bytes, text->capacity, 1);
    }
    memcpy(text->bytes + text->length, bytes, length);
    text->length += length;
}

static void sink_open(struct sink *sink, int fd, const struct stat *status)
{
    *sink = (struct sink){.fd = fd, .is_terminal = isatty(fd), .is_file = S_ISREG(status->st_mode)};
    sink->streams = memory_zeroed((size_t)placement.ranks + 1, sizeof *sink->streams);
    for (int i = 0; i <= placement.ranks; i++)
        sink->streams[i] = (struct stream){.sink = sink, .fd = -1};
    if (!sink->is_terminal)
        return;
    /* A terminal can block a write although poll allowed it. O_NONBLOCK on `fd` itself would affect the shell too. */
    const char *name = ttyname(fd);
    int own = name ? open(name, O_WRONLY | O_NONBLOCK | O_NOCTTY | O_CLOEXEC) : -1;
    if (own >= 0)
        sink->fd = own;
}

void output_open(void)
{
    struct stat output = {0}, errors = {0};

    fstat(STDOUT_FILENO, &output);
    fstat(STDERR_FILENO, &errors);
    sink_open(&sinks[sink_count++], STDOUT_FILENO, &output);
    if (output.st_dev != errors.st_dev || output.st_ino != errors.st_ino)
        sink_open(&sinks[sink_count++], STDERR_FILENO, &errors);
}

bool output_is_merged(void)
{
    return sink_count == 1;
}

void output_add(int rank, int output, int errors)
{
    for (int i = 0; i < sink_count; i++)
        sinks[i].streams[rank].fd = i ? errors : output;
}

static void stream_close(struct stream *stream)
{
    if (stream->fd >= 0)
        close(stream->fd);
    stream->fd = -1;
}

static void stream_hold(struct stream *stream, const char *bytes, size_t length)
{
    const char *line_end = memrchr(bytes, '\n', length);

    if (line_end)
        stream->whole = stream->held.length + (size_t)(line_end + 1 - bytes);
    /* Only rank 0 can ask for input, but a terminal shows anyone's progress. A whole number of blocks is stdio
     * emptying a full buffer in the middle of a line. */
    if (length % STDIO_BLOCK == 0 || (stream != stream->sink->streams && !stream->sink->is_terminal))
        stream->prompt_time = NEVER;
    else if (line_end || !stream->held.length || stream->prompt_time == NEVER)
        stream->prompt_time = clock_now() + PROMPT_DELAY;
    text_append(&stream->held, bytes, length);
}

static bool stream_has_room(const struct stream *stream)
{
    return stream->fd >= 0 && stream->held.length < STREAM_LIMIT;
}

static void stream_read(void *subject)
{
    static char bytes[STREAM_LIMIT];
    struct stream *stream = subject;

    if (!stream_has_room(stream))
        return;
    ssize_t count = read(stream->fd, bytes, sizeof bytes);
    if (count > 0)
        stream_hold(stream, bytes, (size_t)count);
    else if (!count || errno != EAGAIN || finishing)
        stream_close(stream);
}

static void stream_drain(struct stream *stream)
{
    for (size_t before = SIZE_MAX; before != stream->held.length; stream_read(stream))
        before = stream->held.length;
}

void output_collect(int rank)
{
    for (int i = 0; i < sink_count; i++)
        stream_drain(&sinks[i].streams[rank]);
}

void output_note(const char *text)
{
    struct stream *own = &sinks[sink_count - 1].streams[placement.ranks];

    stream_hold(own, text, strlen(text));
    stream_hold(own, "\n", 1);
}

/* How many of a stream's bytes are fit to go out. */
static size_t stream_ready(const struct stream *stream)
{
    if (stream->whole || !stream->held.length)
        return stream->whole;
    bool early = stream->fd < 0 || stream->held.length >= STREAM_LIMIT || stream == stream->sink->owner ||
                 loop_due(stream->prompt_time);
    return early ? stream->held.length : 0;
}

static void sink_take(struct sink *sink, struct stream *stream, size_t length)
{
    int rank = (int)(stream - sink->streams);
    bool tagged = options.tag_output && rank < placement.ranks;
    char tag[16], *start = stream->held.bytes, *end = start + length;

    if (sink->owner != stream || length >= STDIO_BLOCK)
        sink->owned_until = clock_now() + OWNER_PATIENCE;
    if (sink->owner && sink->owner != stream)
        text_append(&sink->queue, "\n", 1);
    for (char *next; start < end; start = next) {
        char *line_end = tagged ? memchr(start, '\n', (size_t)(end - start)) : NULL;

        next = line_end ? line_end + 1 : end;
        if (tagged && sink->owner != stream)
            text_append(&sink->queue, tag, (size_t)snprintf(tag, sizeof tag, "[%d] ", rank));
        text_append(&sink->queue, start, (size_t)(next - start));
        sink->owner = next[-1] == '\n' ? NULL : stream;
    }
    stream->whole = 0;
    stream->held.length -= length;
    memmove(stream->held.bytes, end, stream->held.length);
}

static bool sink_admits(const struct sink *sink, const struct stream *stream)
{
    const struct stream *owner = sink->owner;

    if (!owner || owner == stream)
        return true;
    return !owner->held.length && (owner->fd < 0 || loop_due(sink->owned_until));
}

/* A stream that is still open gets one turn, so that its next unfinished line cannot shut the others out. */
static void sink_serve(struct sink *sink, struct stream *stream)
{
    for (size_t length; (length = stream_ready(stream)) && sink_admits(sink, stream);) {
        sink_take(sink, stream, length);
        if (stream->fd >= 0)
            return;
    }
}

static void sink_fill(struct sink *sink)
{
    struct stream *first = sink->owner;

    for (int rank = 0; finishing && rank < placement.ranks; rank++)
        stream_drain(&sink->streams[rank]);
    if (first) {
        /* Reading it now keeps time spent on a slow reader from counting as its silence. */
        stream_read(first);
        sink_serve(sink, first);
    }
    for (int i = 0; i <= placement.ranks; i++)
        if (&sink->streams[i] != first)
            sink_serve(sink, &sink->streams[i]);
}

/* Returns whether the queue is now empty. A pipe that poll calls writable takes PIPE_BUF bytes without blocking. */
static bool sink_write(struct sink *sink)
{
    while (sink->written < sink->queue.length && sink->fd >= 0) {
        size_t left = sink->queue.length - sink->written;

        if (!sink->is_file && poll(&(struct pollfd){.fd = sink->fd, .events = POLLOUT}, 1, 0) < 1)
            return false;
        ssize_t count = write(sink->fd, sink->queue.bytes + sink->written, sink->is_file ? left : MIN(left, PIPE_BUF));
        if (count >= 0) {
            sink->written += (size_t)count;
            last_write = clock_now();
        } else if (errno == EAGAIN) {
            return false;
        } else {
            failure = errno;
            sink->fd = -1;
        }
    }
    sink->written = sink->queue.length = 0;
    return true;
}

/* One round only, since the ranks may write as fast as this forwards, and mpiexec has other duties. */
static bool sink_advance(struct sink *sink)
{
    if (sink_write(sink))
        sink_fill(sink);

    bool left = sink->fd >= 0 && sink->queue.length;
    if (left)
        loop_watch(sink->fd, POLLOUT, NULL, NULL);
    for (int i = 0; i <= placement.ranks; i++) {
        struct stream *stream = &sink->streams[i];

        if (sink->fd < 0) {
            stream_close(stream);
            stream->held.length = stream->whole = 0;
        }
        if (stream_has_room(stream))
            loop_watch(stream->fd, POLLIN, stream_read, stream);
        left |= stream->fd >= 0 || stream->held.length;
    }
    return left;
}

bool output_advance(void)
{
    bool left = false;

    for (int i = 0; i < sink_count; i++)
        left |= sink_advance(&sinks[i]);
    return left;
}

void output_finish(void)
{
    finishing = true;
}

int64_t output_last_write(void)
{
    return last_write;
}

int output_failure(void)
{
    return failure;
}
