#include "io/access.h"

#include "base/memory.h"
#include "io/cache.h"
#include "io/pointer.h"
#include "io/token.h"
#include "io/worker.h"
#include "p2p/p2p.h"

#include <inttypes.h>

/* Each run of the file costs a system call, which counts as that many bytes. */
enum { BRIEF_BYTES = 64 << 10, RUN_BYTES = 1 << 10 };

bool access_is_brief(__int128 bytes, __int128 runs)
{
    return bytes + (runs - 1) * RUN_BYTES <= BRIEF_BYTES;
}

/* Keeps the first error, with this thread's explanation. */
static void access_note(struct access *access, int error)
{
    if (!error || access->error)
        return;
    access->error = error;
    access->explanation = memory_string(error_explanation());
}

void access_note_failure(struct access *access, int failure)
{
    if (failure)
        access_note(access, disk_fail(failure, access->call.way == WRITING ? "write" : "read", access->file->name));
}

int access_explain(const struct access *access)
{
    return access->error ? FAIL(access->error, "%s", access->explanation) : OK;
}

/* ---- the chain ---- */

static void stage_run(struct access *access)
{
    access_stage *stage = access->next;

    access->next = NULL;
    stage(access);
}

static int access_queue(void *argument)
{
    struct access *access = argument;

    worker_queue(&access->task, access->brief);
    return OK;
}

static void answer_arrived(struct request *answer)
{
    struct access *access = answer->owner;

    request_free(answer);
    access_queue(access);
}

/* The access's next stage is queued when the answer is there. */
static void answer_await(struct access *access, struct request *answer)
{
    answer->owner = access;
    answer->finished = answer_arrived;
    if (answer->state != REQUEST_ACTIVE)
        answer_arrived(answer);
}

static void resume(struct task *task)
{
    struct access *access = CONTAINER_OF(task, struct access, task);

    while (access->next) {
        if (access->next == access_finish && access->stored_type && access->call.way == READING &&
            access->file->view.rep->of_user && worker_is_caller()) {
            task_queue_for_application(task);
            return;
        }
        access->talking = false;
        stage_run(access);
        if (access->talking)
            return;
    }
    access->request->status = (struct status){ANY, ANY, access->moved, .error = access->error};
    request_finish(access->request);
}

void access_talk(struct access *access, struct sched *s, access_stage *then)
{
    access->next = then;
    if (!access->request) {
        sched_run_once(s);
        return;
    }
    access->talking = true;
    sched_wait(s);
    sched_call(s, access_queue, access);
    request_abandon(sched_request(s, false));
}

static bool has_turn(const struct access *access)
{
    return !access->call.collective || access->file->collectives.next == &access->turn;
}

/* Collectives run one at a time, so that every rank starts their schedules in the same order. */
static void turn_pass(struct access *access)
{
    struct list *queue = &access->file->collectives;

    list_remove(&access->turn);
    if (list_empty(queue))
        return;

    struct access *following = CONTAINER_OF(queue->next, struct access, turn);

    if (following->request)
        access_queue(following);
}

/* ---- stages ---- */

void access_finish(struct access *access)
{
    const struct access_call *call = &access->call;
    struct file *file = access->file;

    if (access->stored_type) {
        if (call->way == READING) {
            float_mode own = float_mode_enter(access->mode);
            int error = datarep_convert(file->view.rep, READING, call->data, access->stored_type,
                                        access->stretch.data.base, access->moved);

            float_mode_enter(own);
            access_note(access, error);
            access->moved = error ? 0 : access->moved;
        }
        access->moved = datatype_bytes_of(call->data.type, datarep_elements(access->stored_type, access->moved));
        datatype_release(access->stored_type);
        free(access->stretch.data.base);
    }
    datatype_release(call->data.type);
    if (call->collective)
        turn_pass(access);
    file->accesses--;
    wakeup_announce();
}

/* Whole tiles are locked where offsets do not rise. */
static int stretch_enter(struct disk *disk, const struct stretch *stretch, bool excludes)
{
    const struct view *view = stretch->view;
    int64_t first = stretch->position, last = first + stretch->bytes - 1, size = view->tile->size;

    if (view_rises(view, first, stretch->bytes))
        return range_enter(disk, stretch->way, view_offset(view, first), view_offset(view, last) + 1, excludes);
    return range_enter(disk, stretch->way, view_offset(view, first - first % size),
                       view_offset(view, last - last % size) + view->tile->true_extent, excludes);
}

static void stretch_move(struct access *access, bool excludes)
{
    struct file *file = access->file;
    bool enters = file->cached || excludes;
    struct outcome done = {0};

    worker_unlock();
    done.failure = enters ? stretch_enter(&file->disk, &access->stretch, excludes) : 0;
    if (!done.failure) {
        done = disk_move(&file->disk, &access->stretch);
        if (enters)
            range_leave(&file->disk);
    }
    worker_relock();
    access->moved = done.bytes;
    access_note_failure(access, done.failure);
}

static void move_with_token(struct access *access)
{
    access->next = access_finish;
    stretch_move(access, false);
    token_return(access->file);
}

void access_move_alone(struct access *access)
{
    struct file *file = access->file;
    bool excludes = access->atomic && file->mode & FILE_WRITE;

    access->next = access_finish;
    if (!access->stretch.bytes)
        return;
    if (!excludes || !file->by_token) {
        stretch_move(access, excludes);
        return;
    }
    access->next = move_with_token;
    access->talking = access->request != NULL;
    if (access->request)
        answer_await(access, token_ask(file));
    else
        p2p_complete(token_ask(file), NULL);
}

static void place_stretch(struct access *access)
{
    struct stretch *stretch = &access->stretch;

    access_note(access, view_position(stretch->view, access->call.offset, stretch->bytes, &stretch->position));
    if (access->error)
        stretch->bytes = 0;
    access->next = access->call.collective ? exchange_begin : access_move_alone;
}

static void place_as_answered(struct access *access)
{
    access->file->questions--;
    wakeup_announce();
    place_stretch(access);
}

/* ---- starting ---- */

/* A converted access goes through a copy of the data as it is stored. */
static int convert_ahead(struct access *access)
{
    const struct access_call *call = &access->call;
    struct datarep *rep = access->file->view.rep;
    struct datatype *type;
    int64_t bytes;

    if (!rep->convert[call->way] || !buffer_bytes(call->data))
        return OK;
    TRY(datarep_type(rep, call->data.type, &type));

    char *copy = __builtin_mul_overflow(call->data.count, type->size, &bytes) ? NULL : malloc(bytes);

    if (!copy) {
        datatype_release(type);
        return FAIL(ERR_NO_MEM, "there is no memory to convert this much data at once. Move it in smaller parts.");
    }
    access->stored_type = type;
    access->stretch.data = buffer_of_bytes(copy, bytes);
    return call->way == WRITING ? datarep_convert(rep, WRITING, call->data, type, copy, bytes) : OK;
}

static int stretch_measure(struct access *access)
{
    const struct view *view = access->stretch.view;

    TRY(convert_ahead(access));

    int64_t bytes = (int64_t)buffer_bytes(access->stretch.data);

    if (bytes % view->unit)
        return FAIL(ERR_TYPE,
                    "%" PRId64 " bytes are no whole number of the view's %" PRId64
                    "-byte etypes. Use a datatype that is made of the etype.",
                    bytes, view->unit);
    if (bytes && !view->tile->size && access->call.way == WRITING)
        return FAIL(ERR_TYPE, "the view's filetype is empty, so there is nowhere to write. Set another view.");
    access->stretch.bytes = view->tile->size ? bytes : 0;
    return OK;
}

/* Pointers move by what is asked for, as the standard's formula has it, even if a read will fall short. */
static void access_init(struct access *access, struct file *file, const struct access_call *call)
{
    *access = (struct access){file, *call, file->hints, file->atomic, float_mode_get(), .task.run = resume};
    if (call->error)
        access->call.data = buffer_of_bytes(NULL, 0);
    access->stretch = (struct stretch){call->way, access->call.data, .view = &file->view};
    datatype_retain(access->call.data.type);
    access_note(access, call->error ? call->error : stretch_measure(access));

    int64_t step = access->stretch.bytes / file->view.unit;

    if (call->place == AT_POINTER)
        access->call.offset = file->pointer;
    if (call->place == AT_SHARED_IN_ORDER)
        access->call.offset = pointer_advance_in_order(file, step);
    /* Those in order do not interleave, and the others have nobody to exchange with, or must each be atomic. */
    access->call.collective &=
        call->place != AT_SHARED_IN_ORDER && file->comm->team.local.size > 1 && file->hints.exchange && !file->atomic;
    if (access->call.collective)
        list_append(&file->collectives, &access->turn);
    file->accesses++;
    file->is_dirty |= call->way == WRITING;
    if (call->place == AT_SHARED && step)
        access->answer = pointer_ask(file, step, &access->call.offset);
    if (access->answer) {
        file->questions++;
        access->next = place_as_answered;
        return;
    }
    place_stretch(access);
    if (call->place == AT_POINTER && !access->error)
        file->pointer += step;
}

int access_run(struct file *file, const struct access_call *call, int64_t *bytes)
{
    struct access access;

    access_init(&access, file, call);
    WAIT_UNTIL(has_turn(&access));
    if (access.answer)
        p2p_complete(access.answer, NULL);
    while (access.next)
        stage_run(&access);
    *bytes = access.moved;

    int error = access_explain(&access);

    free(access.explanation);
    return error;
}

static void release(struct request *request)
{
    struct access *access = request->owner;

    file_release(access->file);
    free(access->explanation);
    free(access);
}

/* MPI lets a cancellation fail. */
static void carry_on(struct request *request)
{
    (void)request;
}

static const struct request_kind alone_kind = {.cancel = carry_on, .release = release};
static const struct request_kind collective_kind = {.release = release, .collective = true};

bool request_is_access(const struct request *request)
{
    return request->kind->release == release;
}

int access_start(struct file *file, const struct access_call *call, struct request **request)
{
    struct access *access = NEW(struct access);

    access_init(access, file, call);

    int64_t bytes = access->stretch.bytes;

    file->object.references++;
    access->request =
        request_new(call->collective ? &collective_kind : &alone_kind, &file->comm->team, buffer_of_bytes(NULL, 0));
    access->request->owner = access;
    access->brief =
        !bytes || (!access->atomic && !file->cached && access_is_brief(bytes, view_runs(&file->view, bytes)));

    int error = access_explain(access);

    /* A collective that has failed here goes on unseen, for the sake of the other ranks. */
    if (error)
        request_abandon(access->request);
    else
        *request = access->request;
    if (access->answer) {
        answer_await(access, access->answer);
    } else if (has_turn(access) && (access->brief || access->call.collective)) {
        /* A collective begins by sending its claim. */
        resume(&access->task);
    } else if (has_turn(access)) {
        access_queue(access);
    }
    return error;
}
