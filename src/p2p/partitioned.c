/* When it is made, a receive sends its peer a tag of its own choosing, and a send posts a receive for that. So the two
 * pair in the order of their making, by the ordinary rules of matching.
 *
 * Each run of partitions that becomes ready is then two messages under that tag: a label that says which they are, and
 * their data. The receiver reads a label, posts a receive for just that part of its buffer, and asks for the next.
 * Once the labels add up to the whole it stops, so a sender that is a round ahead overwrites nothing. */
#include "p2p/partitioned.h"

#include "base/error.h"
#include "base/memory.h"
#include "p2p/progress/progress.h"
#include "p2p/protocol/receive.h"
#include "p2p/protocol/send.h"

enum { TAG_LIMIT = 1 << 23 };

struct label {
    int32_t first, count, partitions, unused; /* in the sender's partitions */
    uint64_t partition_bytes;
};

/* A run of partitions on its way. */
struct run {
    struct list node;
    struct partitioned *whole;
    struct label label;
    int messages; /* of a send: those that have yet to finish */
    char *copy;   /* of a run whose ends would cut elements */
};

struct partitioned {
    struct request *request; /* NULL once it is freed, which the pairing may outlive */
    int partitions, peer, tag;
    int32_t data_tag;
    bool paired;
    struct task task;    /* a send's follows the pairing, and a receive's each label */
    struct list waiting; /* a send's runs that were ready before the pairing */
    struct label label;  /* a receive's latest */
    int labelled, moved; /* how many of the sender's partitions, in this round */
    /* By partition. A send's is 1 once it is ready. A receive's counts what has come, in units of which a partition of
     * the receiver's has as many as the sender has partitions, and the other way round. */
    int filled[];
};

static struct partitioned *of_task(struct task *task)
{
    return CONTAINER_OF(task, struct partitioned, task);
}

static void post(struct partitioned *whole, enum channel channel, bool sending, struct buffer data,
                 void (*finished)(struct request *), void *owner)
{
    struct team *team = whole->request->team;
    int tag = channel == CHANNEL_PAIRING ? whole->tag : whole->data_tag;
    struct request *message = sending ? send_new(team, address_in(team, channel, whole->peer, tag), data, SEND_STANDARD)
                                      : receive_new(team, envelope_wanted(team, channel, whole->peer, tag), data);

    message->owner = owner;
    message->finished = finished;
    message->kind->start(message);
}

static void run_end(struct run *run)
{
    struct partitioned *whole = run->whole;
    bool last = (whole->moved += run->label.count) == run->label.partitions;

    free(run->copy);
    free(run);
    if (last)
        request_finish(whole->request);
}

/* ---- sending ---- */

static void message_left(struct request *message)
{
    struct run *run = message->owner;

    request_free(message);
    if (!--run->messages)
        run_end(run);
}

/* A Fortran section is one element, whatever its partitions. */
static struct buffer run_source(struct run *run, struct buffer data)
{
    int64_t each = data.count / run->label.partitions;
    size_t bytes = run->label.count * run->label.partition_bytes;

    if (data.count % run->label.partitions == 0)
        return buffer_slice(data, run->label.first * each, run->label.count * each);
    run->copy = memory_resize(NULL, 1, bytes);
    buffer_pack(data, run->label.first * run->label.partition_bytes, run->copy, bytes);
    return buffer_of_bytes(run->copy, bytes);
}

static void run_send(struct run *run)
{
    struct partitioned *whole = run->whole;

    run->messages = 2;
    post(whole, CHANNEL_PARTITIONS, true, buffer_of_bytes(&run->label, sizeof run->label), message_left, run);
    post(whole, CHANNEL_PARTITIONS, true, run_source(run, whole->request->data), message_left, run);
}

static void send_waiting(struct task *task)
{
    struct partitioned *whole = of_task(task);
    struct list runs = LIST_INIT(runs);

    whole->paired = true;
    if (!whole->request) {
        free(whole);
        return;
    }
    /* The last run to end may free `whole`, and the list's head with it. */
    list_append(&whole->waiting, &runs);
    list_detach(&whole->waiting);
    LIST_EACH (node, &runs)
        run_send(CONTAINER_OF(node, struct run, node));
}

int partitioned_ready(struct request *send, int first, int count)
{
    struct partitioned *whole = send->owner;

    /* A send to nobody is done once started, so a test may have ended it before its partitions are ready. */
    if (send->state == REQUEST_INACTIVE && whole->peer != NOBODY)
        return FAIL(ERR_REQUEST, "the request is inactive. Call MPI_Start first.");
    for (int partition = first; partition < first + count; partition++)
        if (whole->filled[partition])
            return FAIL(ERR_ARG, "partition %d is ready already. Mark each once after every MPI_Start.", partition);
    for (int partition = first; partition < first + count; partition++)
        whole->filled[partition] = 1;
    if (whole->peer == NOBODY)
        return OK;

    struct run *run = NEW(struct run);

    run->whole = whole;
    run->label = (struct label){first, count, whole->partitions, 0, buffer_bytes(send->data) / whole->partitions};
    if (whole->paired) {
        run_send(run);
        return OK;
    }
    list_append(&whole->waiting, &run->node);
    progress_poll();
    return OK;
}

/* ---- receiving ---- */

static void note_arrival(struct partitioned *whole, const struct label *label)
{
    int64_t at = (int64_t)label->first * whole->partitions, end = at + (int64_t)label->count * whole->partitions;

    while (at < end) {
        int64_t partition = at / label->partitions, next = MIN(end, (partition + 1) * label->partitions);

        whole->filled[partition] += (int)(next - at);
        at = next;
    }
    wakeup_announce();
}

static void run_arrived(struct request *message)
{
    struct run *run = message->owner;
    struct request *receive = run->whole->request;

    if (run->copy)
        buffer_unpack(receive->data, run->label.first * run->label.partition_bytes, run->copy, message->status.bytes);
    request_free(message);
    /* Where the two ends differ in length, their partitions do not correspond. */
    if (receive->status.sent == buffer_bytes(receive->data))
        note_arrival(run->whole, &run->label);
    run_end(run);
}

/* As much of the run as lies inside the buffer. */
static struct buffer run_destination(struct run *run, struct buffer data)
{
    size_t room = buffer_bytes(data), size = (size_t)data.type->size;
    size_t offset = MIN(run->label.first * run->label.partition_bytes, room);
    size_t bytes = MIN(run->label.count * run->label.partition_bytes, room - offset);

    if (buffer_is_contiguous(data) || !bytes)
        return buffer_run(data, offset, bytes);
    if (offset % size == 0 && bytes % size == 0)
        return buffer_slice(data, (int64_t)(offset / size), (int64_t)(bytes / size));
    run->copy = memory_resize(NULL, 1, bytes);
    return buffer_of_bytes(run->copy, bytes);
}

static void queue_task(struct request *message)
{
    struct partitioned *whole = message->owner;

    request_free(message);
    task_queue(&whole->task);
}

static void await_label(struct partitioned *whole)
{
    post(whole, CHANNEL_PARTITIONS, false, buffer_of_bytes(&whole->label, sizeof whole->label), queue_task, whole);
}

static void follow_label(struct task *task)
{
    struct partitioned *whole = of_task(task);
    struct request *receive = whole->request;
    struct run *run = memory_copy(&(struct run){.whole = whole, .label = whole->label}, sizeof *run);
    size_t sent = run->label.partitions * run->label.partition_bytes, bytes = MIN(sent, buffer_bytes(receive->data));
    bool last = (whole->labelled += run->label.count) == run->label.partitions;

    receive->status = (struct status){whole->peer, whole->tag, bytes, sent, bytes < sent ? ERR_TRUNCATE : OK, false};
    post(whole, CHANNEL_PARTITIONS, false, run_destination(run, receive->data), run_arrived, run);
    if (!last)
        await_label(whole);
}

static void tag_left(struct request *message)
{
    struct partitioned *whole = message->owner;

    request_free(message);
    whole->paired = true;
    if (!whole->request)
        free(whole);
}

bool partitioned_arrived(const struct request *receive, int partition)
{
    const struct partitioned *whole = receive->owner;

    return receive->state != REQUEST_ACTIVE ||
           (whole->filled[partition] && whole->filled[partition] == whole->label.partitions);
}

/* ---- both ---- */

static int start(struct request *request)
{
    struct partitioned *whole = request->owner;

    memset(whole->filled, 0, (size_t)whole->partitions * sizeof *whole->filled);
    whole->labelled = whole->moved = 0;
    request->status = (struct status){.source = request->sending ? ANY : whole->peer, .tag = ANY};
    if (whole->peer == NOBODY)
        request_finish(request);
    else if (!request->sending)
        await_label(whole);
    return OK;
}

static void release(struct request *request)
{
    struct partitioned *whole = request->owner;

    whole->request = NULL;
    if (whole->paired)
        free(whole);
}

static const struct request_kind partitioned_kind = {.start = start, .release = release};

int partitioned_new(struct team *team, bool sending, struct buffer data, int partitions, int peer, int tag,
                    struct request **request)
{
    struct request *made = request_persist(request_new(&partitioned_kind, team, data));
    struct partitioned *whole = memory_zeroed(1, sizeof *whole + (size_t)partitions * sizeof *whole->filled);

    /* A request's number is a tag that no other receive of this process has. */
    *whole = (struct partitioned){made, partitions, peer, tag, (int32_t)made->id, .paired = true};
    made->owner = whole;
    made->sending = sending;
    if (made->id >= TAG_LIMIT) {
        request_free(made);
        return FAIL(ERR_OTHER, "this process has made %d requests at once, too many for a partitioned one. Use fewer.",
                    TAG_LIMIT);
    }
    whole->task.run = sending ? send_waiting : follow_label;
    whole->paired = peer == NOBODY;
    list_init(&whole->waiting);
    if (peer != NOBODY)
        post(whole, CHANNEL_PAIRING, !sending, buffer_of_bytes(&whole->data_tag, sizeof whole->data_tag),
             sending ? queue_task : tag_left, whole);
    *request = made;
    return OK;
}

int partitioned_count(const struct request *request)
{
    return request->kind == &partitioned_kind ? ((const struct partitioned *)request->owner)->partitions : 0;
}

struct envelope partitioned_envelope(const struct request *request)
{
    const struct partitioned *whole = request->owner;

    return envelope_wanted(request->team, CHANNEL_USER, whole->peer, whole->tag);
}
