/* Output flows from streams, one for each channel of a source, into a sink: mpiexec's standard output or error, or in
 * an agent the pipe that leads there.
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
#include "base/text.h"
#include "cmd/mpiexec/logs.h"
#include "cmd/mpiexec/loop.h"
#include "cmd/mpiexec/pattern.h"
#include "cmd/mpiexec/placement.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <string.h>
#include <sys/ioctl.h>
#include <sys/stat.h>
#include <unistd.h>

enum { STREAM_LIMIT = 64 * 1024, STDIO_BLOCK = 4096, PROMPT_DELAY = 50 * MILLISECOND, OWNER_PATIENCE = 2 * SECOND };

struct stream {
    struct sink *sink;
    int fd; /* -1 when nothing more will come */
    int source;
    bool is_errors, may_prompt, is_finishing;
    bool was_cut; /* the sink has ended its last line for it */
    struct text held;
    size_t whole;        /* how much of `held` is whole lines */
    int64_t prompt_time; /* when the rest counts as a prompt */
};

struct sink {
    int fd; /* -1 once a write has failed */
    bool is_terminal, is_file, is_blocked;
    struct stream *streams;
    int stream_count;
    struct stream *owner;
    int64_t owned_until;
    struct text queue;
    size_t written; /* of `queue` */
};

struct output_style output_style;
static struct sink sinks[2];
static struct stream *streams; /* each source's standard output, then each one's standard error, then mpiexec's own */
static int source_count, failure;
static int64_t last_write;
static bool spares_writers;

static void sink_open(struct sink *sink, int fd, bool is_terminal, struct stream *first, int count)
{
    struct stat status = {0};

    fstat(fd, &status);
    *sink = (struct sink){.fd = fd, .is_terminal = is_terminal, .is_file = S_ISREG(status.st_mode)};
    sink->streams = first;
    sink->stream_count = count;
    for (int i = 0; i < count; i++)
        first[i].sink = sink;
    if (!is_terminal)
        return;
    /* A terminal can block a write although poll allowed it. O_NONBLOCK on `fd` itself would affect the shell too. */
    const char *name = ttyname(fd);
    int own = name ? open(name, O_WRONLY | O_NONBLOCK | O_NOCTTY | O_CLOEXEC) : -1;
    if (own >= 0)
        sink->fd = own;
}

void output_style_find(void)
{
    struct stat output = {0}, errors = {0};

    fstat(STDOUT_FILENO, &output);
    fstat(STDERR_FILENO, &errors);
    output_style.sink_count = output.st_dev == errors.st_dev && output.st_ino == errors.st_ino ? 1 : 2;
    for (int i = 0; i < output_style.sink_count; i++) {
        struct winsize window;

        if (!ioctl(STDOUT_FILENO + i, TIOCGWINSZ, &window))
            output_style.screens[i] = (struct screen){true, window.ws_row, window.ws_col};
    }
}

void output_open(const int sink_fds[2], int sources)
{
    int count = 2 * sources + 1, first_count = output_is_merged() ? count : sources;

    source_count = sources;
    streams = memory_zeroed((size_t)count, sizeof *streams);
    for (int i = 0; i < count; i++)
        streams[i] = (struct stream){.fd = -1, .source = i < sources ? i : i - sources, .is_errors = i >= sources};
    sink_open(&sinks[0], sink_fds[0], output_style.screens[0].is_terminal, streams, first_count);
    if (!output_is_merged())
        sink_open(&sinks[1], sink_fds[1], output_style.screens[1].is_terminal, streams + sources, count - sources);
}

bool output_is_merged(void)
{
    return output_style.sink_count == 1;
}

bool output_parts_errors(void)
{
    return !options.merges_errors &&
           (!output_is_merged() || logs_take(false) || logs_take(true) || pattern_has(options.label, "s"));
}

struct screen output_screen(bool is_errors)
{
    if (logs_take(is_errors) && !options.copies_to_files)
        return (struct screen){0};
    return output_style.screens[is_errors && !output_is_merged()];
}

void output_add(int source, bool may_prompt, int output, int errors)
{
    streams[source].fd = output;
    streams[source_count + source].fd = errors;
    streams[source].may_prompt = streams[source_count + source].may_prompt = may_prompt;
}

static void stream_hold(struct stream *stream, const char *bytes, size_t length)
{
    const char *line_end = memrchr(bytes, '\n', length);

    if (line_end)
        stream->whole = stream->held.length + (size_t)(line_end + 1 - bytes);
    /* Only rank 0 can ask for input, but a terminal shows anyone's progress. A whole number of blocks is stdio
     * emptying a full buffer in the middle of a line. */
    if (length % STDIO_BLOCK == 0 || (!stream->may_prompt && !stream->sink->is_terminal))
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
    ssize_t count = TEMP_FAILURE_RETRY(read(stream->fd, bytes, sizeof bytes));
    if (count < 0 && errno == EAGAIN && !stream->is_finishing)
        return;

    bool is_logged = stream->source < placement.own_count && logs_take(stream->is_errors);
    int cause = is_logged ? logs_write(stream->source, stream->is_errors, bytes, (size_t)MAX(count, 0)) : 0;
    if (cause)
        failure = cause;
    if (count <= 0)
        descriptor_close(&stream->fd);
    else if (!is_logged || options.copies_to_files)
        stream_hold(stream, bytes, (size_t)count);
    else if (stream->is_finishing)
        loop_due(clock_now() + MILLISECOND);
}

static void stream_drain(struct stream *stream)
{
    for (size_t before = SIZE_MAX; before != stream->held.length; stream_read(stream))
        before = stream->held.length;
}

void output_collect(void)
{
    for (int i = 0; i < 2 * source_count; i++)
        stream_drain(&streams[i]);
}

void output_note(const char *text)
{
    struct stream *own = &streams[source_count + source_count];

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
    int rank = stream->source < placement.own_count ? placement.own_ranks[stream->source] : NO_RANK;
    char *start = stream->held.bytes, *end = start + length;

    if (sink->owner != stream || length >= STDIO_BLOCK)
        sink->owned_until = clock_now() + OWNER_PATIENCE;
    if (sink->owner && sink->owner != stream) {
        text_append(&sink->queue, "\n", 1);
        sink->owner->was_cut = true;
        sink->owner = NULL;
    }
    /* An agent ends the same line too, before it sends another rank's. */
    start += stream->was_cut && rank == NO_RANK && *start == '\n';
    stream->was_cut = false;
    if (rank == NO_RANK)
        text_append(&sink->queue, start, (size_t)(end - start));
    else
        pattern_label(&sink->queue, start, (size_t)(end - start), sink->owner == stream, rank, stream->is_errors);
    if (start < end)
        sink->owner = end[-1] == '\n' ? NULL : stream;
    stream->whole = 0;
    text_drop(&stream->held, length);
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

    for (int i = 0; i < sink->stream_count; i++)
        if (sink->streams[i].is_finishing)
            stream_drain(&sink->streams[i]);
    if (first) {
        /* Reading it now keeps time spent on a slow reader from counting as its silence. */
        stream_read(first);
        sink_serve(sink, first);
    }
    for (int i = 0; i < sink->stream_count; i++)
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
        } else if (errno == EAGAIN || errno == EINTR) {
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
    sink->is_blocked = !sink_write(sink);
    if (!sink->is_blocked)
        sink_fill(sink);

    bool left = sink->fd >= 0 && sink->queue.length;
    if (left)
        loop_watch(sink->fd, POLLOUT, NULL, NULL);
    for (int i = 0; i < sink->stream_count; i++) {
        struct stream *stream = &sink->streams[i];

        if (sink->fd < 0) {
            if (!spares_writers)
                descriptor_close(&stream->fd);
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

    for (int i = 0; i < output_style.sink_count; i++)
        left |= sink_advance(&sinks[i]);
    return left;
}

void output_finish(int source)
{
    streams[source].is_finishing = streams[source_count + source].is_finishing = true;
}

int64_t output_last_write(void)
{
    return last_write;
}

bool output_is_blocked(void)
{
    return sinks[0].is_blocked || sinks[1].is_blocked;
}

void output_drop_blocked(void)
{
    for (int i = 0; i < output_style.sink_count; i++)
        if (sinks[i].is_blocked)
            sinks[i].fd = -1;
}

void output_spare_writers(void)
{
    spares_writers = true;
}

int output_failure(void)
{
    return failure;
}
