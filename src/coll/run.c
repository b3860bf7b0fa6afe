/* A run walks a schedule's steps until a round has messages outstanding. A blocking call then waits for them; in a
 * request, the last one to finish queues the run as a task, which any turn of the engine picks up. */
#include "coll/run.h"

#include "base/memory.h"
#include "p2p/match/posted.h"
#include "p2p/p2p.h"
#include "p2p/protocol/published.h"

/* Blocking collectives follow one another in the same order everywhere, so one tag serves them all and stays in the
 * header cache. The others may overlap. Persistent ones have a range apart: they can outlive any number of starts. */
enum { TAG_RANGE = 1 << 29, TAGS_NONBLOCKING = TAG_RANGE, TAGS_PERSISTENT = 2 * TAG_RANGE };

struct run {
    const struct sched *sched;
    const struct step *next;
    int tag;
    int outstanding; /* messages of this round, and one more while steps are being started */
    int sends;       /* that have not finished */
    bool sends_lag;  /* the round does not wait for those, so they are not outstanding */
    struct status status;
    struct combining combining; /* a round has at most one receive that combines */
    struct request *request;    /* NULL in a blocking call */
    float_mode mode;            /* of the call that started the request */
    struct task task, application_task;
};

/* What a request owns. */
struct standing_run {
    struct run run;
    struct sched sched;
};

static void note_error(struct run *run, int error, size_t sent, size_t room)
{
    if (!run->status.error)
        run->status = (struct status){.source = ANY, .tag = ANY, .bytes = room, .sent = sent, .error = error};
}

static void message_finished(struct request *message)
{
    struct run *run = message->owner;

    if (UNLIKELY(message->status.error))
        note_error(run, message->status.error, message->status.sent, message->status.bytes);
    else if (run->sched->reduces && !message->sending && UNLIKELY(message->status.bytes < buffer_bytes(message->data)))
        note_error(run, ERR_NOT_SAME, message->status.sent, buffer_bytes(message->data));

    bool lagged = message->sending && run->sends_lag;

    run->sends -= message->sending;
    request_free(message);
    if (!lagged && --run->outstanding == 0 && run->request)
        task_queue(&run->task);
}

static void bounded_receive_finished(struct request *receive)
{
    if (!receive->status.error && receive->status.bytes < receive->least_bytes)
        note_error(receive->owner, ERR_NOT_SAME, receive->status.sent, buffer_bytes(receive->data));
    message_finished(receive);
}

INLINE struct request *adopt(struct run *run, struct request *message)
{
    message->owner = run;
    message->finished = message_finished;
    run->outstanding++;
    run->sends += message->sending;
    return message;
}

INLINE enum channel channel_of(const struct step *step)
{
    return UNLIKELY(step->across) ? CHANNEL_ACROSS : CHANNEL_COLLECTIVE;
}

static void post_send(struct run *run, const struct step *step, struct address to)
{
    struct request *send = send_new(run->sched->team, to, step->data, SEND_STANDARD);

    send->in_exchange =
        step + 1 != sched_end(run->sched) && (step[1].kind == STEP_RECV || step[1].kind == STEP_RECV_COMBINE);
    send_start(adopt(run, send));
}

INLINE void start_send(struct run *run, const struct step *step)
{
    struct team *team = run->sched->team;
    struct address to = address_in(team, channel_of(step), step->peer, run->tag);
    struct link *link = link_to(to.process);

    if (UNLIKELY(step->slot))
        to.envelope = slot_envelope(step->slot);
    /* The peer must neither wait for ever, nor take what is in the buffer for a result. */
    if (UNLIKELY(run->status.error == ERR_PROC_ABORTED))
        send_start(adopt(run, send_new(team, to, buffer_of_bytes(NULL, 0), SEND_LOSS)));
    else if (UNLIKELY(!send_at_once(link, to.envelope, step->data, FLUSH_NOW)))
        post_send(run, step, to);
    else if (run->request)
        route_urge(&link->route);
}

/* A distant one of the step's readers, if there is any. */
static struct link *reader_to_suit(const struct team *team, const struct step *step)
{
    for (const struct step *send = step + 1;; send++) {
        struct link *link = link_to(rank_map_process(&team->local, send->peer));

        if (send == step + step->readers || route_prefers_nontemporal(&link->route, buffer_bytes(step->data)))
            return link;
    }
}

/* Starts the sends that follow too, if it can publish. */
static OUT_OF_LINE void publish(struct run *run, const struct step *step)
{
    struct team *team = run->sched->team;

    if (run->status.error == ERR_PROC_ABORTED)
        return;
    for (struct publication publication = publication_make(reader_to_suit(team, step), step->data, step->readers);
         publication.readers_left;) {
        struct address to = address_in(team, CHANNEL_COLLECTIVE, (++run->next)->peer, run->tag);

        send_start(adopt(run, published_send_new(team, to, &publication)));
    }
}

INLINE void start_receive(struct run *run, const struct step *step)
{
    struct team *team = run->sched->team;
    struct request *receive =
        receive_new(team, envelope_wanted(team, channel_of(step), step->peer, run->tag), step->data);

    if (step->kind == STEP_RECV_COMBINE) {
        run->combining = (struct combining){step->kernel, step->other.base, step->peer_is_left, float_mode_get()};
        receive->combining = &run->combining;
        receive->plain_room = 0;
    }
    adopt(run, receive);
    if (UNLIKELY(step->least_bytes)) {
        receive->least_bytes = step->least_bytes;
        receive->finished = bounded_receive_finished;
    }
    if (LIKELY(!step->slot)) {
        receive_start(receive);
    } else {
        receive->entry.envelope = slot_envelope(step->slot);
        receive_start_in_slot(receive);
    }
}

static void copy(struct run *run, struct buffer to, struct buffer from)
{
    size_t room = buffer_bytes(to), bytes = buffer_bytes(from);

    if (bytes > room)
        note_error(run, ERR_TRUNCATE, bytes, room);
    buffer_copy(to, from, MIN(bytes, room));
}

static OUT_OF_LINE void unpack(struct run *run, const struct step *step)
{
    /* After a loss the parcel may never have come, but a long block is still sent. */
    bool is_lost = run->status.error == ERR_PROC_ABORTED;

    if (!is_lost && parcel_holds_block(step->other))
        copy(run, step->data, parcel_content(step->other));
    else if (!is_lost || buffer_bytes(step->data) > buffer_bytes(step->other) - sizeof(struct parcel))
        start_receive(run, step);
}

static void combine(const struct step *step)
{
    if (step->kernel) {
        step->kernel(step->other.base, step->right, step->data.base, (size_t)step->data.count);
        return;
    }
    op_apply(step->op, step->other.base, step->data);
}

static void call(struct run *run, const struct step *step)
{
    int error = step->call(step->argument);

    if (error)
        note_error(run, error, 0, 0);
}

enum halt { HALT_AT_END, HALT_FOR_MESSAGES, HALT_FOR_APPLICATION };

/* On HALT_FOR_APPLICATION the run keeps its extra count, so that no message queues it a second time. */
INLINE enum halt advance(struct run *run, bool may_call_user)
{
    const struct step *end = sched_end(run->sched);

    if (UNLIKELY(run->sends_lag)) {
        run->sends_lag = false;
        run->outstanding += run->sends;
    }
    for (; run->next != end; run->next++) {
        const struct step *step = run->next;

        if (step->kind == STEP_SEND) {
            start_send(run, step);
        } else if (step->kind == STEP_RECV || step->kind == STEP_RECV_COMBINE) {
            start_receive(run, step);
        } else if (step->kind == STEP_WAIT) {
            if (run->outstanding > 1) {
                run->next++;
                break;
            }
        } else if (step->kind == STEP_COPY) {
            copy(run, step->data, step->other);
        } else if (step->kind == STEP_WAIT_RECEIVES) {
            if (run->outstanding - run->sends > 1) {
                run->outstanding -= run->sends;
                run->sends_lag = true;
                run->next++;
                break;
            }
        } else if (step->kind == STEP_PUBLISH) {
            publish(run, step);
        } else if (step->kind == STEP_UNPACK) {
            unpack(run, step);
        } else if (step->kind == STEP_CALL) {
            call(run, step);
        } else if (step->op->call && !may_call_user) {
            return HALT_FOR_APPLICATION;
        } else {
            combine(step);
        }
    }
    return --run->outstanding ? HALT_FOR_MESSAGES : HALT_AT_END;
}

int sched_run(struct sched *s)
{
    struct run run;

    coalesce_end_bursts();
    run.sched = s;
    run.next = s->steps;
    run.tag = s->team->blocking_tag;
    run.status.error = OK;
    run.request = NULL;
    run.sends = 0;
    run.sends_lag = false;
    do {
        run.outstanding = 1;
        advance(&run, true);
        WAIT_UNTIL(!run.outstanding);
    } while (run.next != sched_end(s));
    return UNLIKELY(run.status.error) ? status_fail(&run.status) : OK;
}

int sched_run_once(struct sched *s)
{
    int error = sched_run(s);

    sched_clear(s);
    return error;
}

static void resume(struct run *run, bool may_call_user)
{
    float_mode own = float_mode_enter(run->mode);

    run->outstanding = MAX(run->outstanding, 1);

    enum halt halt = advance(run, may_call_user);

    float_mode_enter(own);
    switch (halt) {
    case HALT_FOR_APPLICATION:
        task_queue_for_application(&run->application_task);
        break;
    case HALT_AT_END:
        STORE(progress.collectives, LOAD(progress.collectives) - 1);
        run->request->status = run->status;
        request_finish(run->request);
        break;
    case HALT_FOR_MESSAGES:
        break;
    }
}

static void resume_anywhere(struct task *task)
{
    resume(CONTAINER_OF(task, struct run, task), false);
}

static void resume_on_application(struct task *task)
{
    resume(CONTAINER_OF(task, struct run, application_task), true);
}

static int start(struct request *request)
{
    struct run *run = request->owner;

    run->next = run->sched->steps;
    run->status = STATUS_EMPTY;
    run->mode = float_mode_get();
    progress_note_collective();
    if (progress.offloaded)
        task_queue(&run->task);
    else
        resume(run, true);
    return OK;
}

static void release(struct request *request)
{
    struct standing_run *standing = request->owner;

    sched_clear(&standing->sched);
    free(standing);
}

struct request *sched_request(struct sched *s, bool persistent)
{
    static const struct request_kind kind = {.start = start, .release = release, .collective = true};
    struct team *team = s->team;
    int tag = persistent ? TAGS_PERSISTENT + (int)(team->made++ % TAG_RANGE)
                         : TAGS_NONBLOCKING + (int)(team->started++ % TAG_RANGE);
    struct standing_run *standing = NEW(struct standing_run);
    struct request *request = request_new(&kind, team, buffer_of_bytes(NULL, 0));

    request->owner = standing;
    standing->sched = *s;
    standing->run = (struct run){.sched = &standing->sched,
                                 .tag = tag,
                                 .request = request,
                                 .task = {.run = resume_anywhere},
                                 .application_task = {.run = resume_on_application}};
    sched_init(s, team);
    if (persistent)
        request_persist(request);
    else
        start(request);
    return request;
}
