/*
 * Several threads in MPI at once. The engine's lock favours the first thread until others have called a few times, and
 * never again; so TEST_FIRST picks the case that runs first. TEST_SERIALIZED=1 tests that level instead.
 *
 * run: 2 +threads
 * run: 2 TEST_FIRST=1 +threads
 * run: 2 TEST_FIRST=2 GODWIT_PROGRESS=manual +threads
 * run: 2 GODWIT_PROGRESS=offload +threads
 * run: 3 TEST_FIRST=3 GODWIT_SINGLE_COPY=off +threads
 * run: 2 TEST_SERIALIZED=1 +threads
 */
#include "outside.h"
#include "p2p.h"

#include <pthread.h>
#include <semaphore.h>
#include <stdatomic.h>

enum { THREADS = 4 };

struct thread {
    void (*run)(struct thread *);
    int index;
    MPI_Comm comm;
    MPI_Request request;
    pthread_t handle;
    atomic_int id;
    atomic_bool done;
};

static void *thread_main(void *argument)
{
    struct thread *thread = argument;

    thread->id = own_thread_id();
    thread->run(thread);
    thread->done = true;
    return NULL;
}

static void thread_start(struct thread *thread, void (*run)(struct thread *))
{
    thread->run = run;
    thread->id = 0;
    thread->done = false;
    CHECK_EQUAL(pthread_create(&thread->handle, NULL, thread_main, thread), 0);
}

static void thread_start_until_asleep(struct thread *thread, void (*run)(struct thread *))
{
    thread_start(thread, run);
    while (!thread->id)
        sched_yield();
    await_sleep(thread->id);
}

static void thread_join(struct thread *thread)
{
    CHECK_EQUAL(pthread_join(thread->handle, NULL), 0);
}

/* Each has a communicator of its own. */
static void threads_run(void (*run)(struct thread *))
{
    struct thread threads[THREADS];

    for (int i = 0; i < THREADS; i++) {
        threads[i].index = i;
        MPI_Comm_dup(WORLD, &threads[i].comm);
        thread_start(&threads[i], run);
    }
    for (int i = 0; i < THREADS; i++) {
        thread_join(&threads[i]);
        MPI_Comm_free(&threads[i].comm);
    }
}

static void check_sum(MPI_Comm comm, int value)
{
    int members, sum;

    MPI_Comm_size(comm, &members);
    MPI_Allreduce(&value, &sum, 1, MPI_INT, MPI_SUM, comm);
    CHECK_EQUAL(sum, value * members);
}

/* Collective: work of every kind, which no other thread may hold up. */
static void go_on(void)
{
    for (int i = 0; i < COUNT_OF(typical_lengths); i++) {
        int bytes = typical_lengths[i];
        struct region out = region_filled(DENSE, bytes, rank), in = region_empty(DENSE, bytes);

        MPI_Sendrecv(DATA(out), next_rank(), 0, DATA(in), previous_rank(), 0, WORLD, MPI_STATUS_IGNORE);
        CHECK_AND_FREE(in, previous_rank(), bytes);
        region_free(&out);
        check_sum(WORLD, i);
    }
}

/* One call, which makes an object in the table that the first thread is using. */
static void visit_once(struct thread *thread)
{
    MPI_Irecv(&thread->index, 1, MPI_INT, 0, 1, MPI_COMM_SELF, &thread->request);
}

static void talk_to_self(int tag, int value)
{
    int got = -1;

    MPI_Sendrecv(&value, 1, MPI_INT, 0, tag, &got, 1, MPI_INT, 0, tag, MPI_COMM_SELF, MPI_STATUS_IGNORE);
    CHECK_EQUAL(got, value);
}

static void visit_often(struct thread *thread)
{
    for (int i = 0; i < 5000; i++)
        talk_to_self(2, i + thread->index);
}

static void keep_busy_beside(struct thread *thread, void (*run)(struct thread *))
{
    thread_start(thread, run);
    for (unsigned i = 0; !thread->done; i++)
        talk_to_self(0, (int)(i / 2));
    thread_join(thread);
}

static void test_visitors(void)
{
    struct thread visitor;

    for (int visit = 0; visit < 4; visit++) {
        keep_busy_beside(&visitor, visit_once);
        MPI_Send(&visit, 1, MPI_INT, 0, 1, MPI_COMM_SELF);
        MPI_Wait(&visitor.request, MPI_STATUS_IGNORE);
        CHECK_EQUAL(visitor.index, visit);
    }
    go_on();
    keep_busy_beside(&visitor, visit_often);
    go_on();
}

/* Calls in which rank 0 blocks until the last rank of the communicator, or every rank, does its part. */
enum call { RECV, LONG_RECV, PROBE, WAIT, SSEND, LONG_SEND, BARRIER, ALLREDUCE, COMM_DUP, CALLS };

static int last_rank_of(MPI_Comm comm)
{
    int members;

    MPI_Comm_size(comm, &members);
    return members - 1;
}

static void call_collective(enum call call, MPI_Comm comm)
{
    MPI_Comm copy;

    if (call == BARRIER) {
        MPI_Barrier(comm);
    } else if (call == ALLREDUCE) {
        check_sum(comm, 7);
    } else {
        /* The rank that chooses a new communicator's context need not wait for the others until it uses it. */
        MPI_Comm_dup(comm, &copy);
        check_sum(copy, 8);
        MPI_Comm_free(&copy);
    }
}

static int call_bytes(enum call call)
{
    return call == LONG_RECV || call == LONG_SEND ? LONG : SHORT;
}

static void block(struct thread *thread)
{
    enum call call = thread->index;
    int peer = last_rank_of(thread->comm), bytes = call_bytes(call);
    bool sends = call == SSEND || call == LONG_SEND;
    struct region data = sends ? region_filled(DENSE, bytes, call) : region_empty(DENSE, bytes);

    if (call >= BARRIER) {
        call_collective(call, thread->comm);
        region_fill(&data, call, bytes);
    } else if (sends) {
        send_calls[call == SSEND ? SYNCHRONOUS : STANDARD].blocking(DATA(data), peer, call, thread->comm);
    } else if (call == WAIT) {
        MPI_Irecv(DATA(data), peer, call, thread->comm, &thread->request);
        MPI_Wait(&thread->request, MPI_STATUS_IGNORE);
    } else {
        if (call == PROBE)
            MPI_Probe(peer, call, thread->comm, MPI_STATUS_IGNORE);
        MPI_Recv(DATA(data), peer, call, thread->comm, MPI_STATUS_IGNORE);
    }
    CHECK_AND_FREE(data, call, bytes);
}

static void release(enum call call, MPI_Comm comm)
{
    int own;

    MPI_Comm_rank(comm, &own);
    if (call >= BARRIER)
        call_collective(call, comm);
    else if (own == last_rank_of(comm) && call >= SSEND)
        message_expect(comm, 0, call, call_bytes(call));
    else if (own == last_rank_of(comm))
        message_send(comm, 0, call, call_bytes(call));
}

/* Puts a thread of rank 0 to sleep in each of `count` calls, goes on beside them, and has them released one by one.
 * By then the first thread is outside MPI, so each that leaves must pass the watch to another. */
static void block_and_release(int first, int count, bool oldest_first)
{
    struct thread threads[CALLS];

    case_begin("%d blocked threads, from call %d", count, first);
    for (int i = 0; i < count; i++) {
        threads[i].index = first + i;
        MPI_Comm_dup(WORLD, &threads[i].comm);
        if (rank == 0)
            thread_start_until_asleep(&threads[i], block);
    }
    go_on();
    for (int i = 0; i < count; i++) {
        struct thread *thread = &threads[oldest_first ? i : count - 1 - i];

        if (rank == 0) {
            await_sleep(thread->id);
            CHECK(!thread->done);
        }
        pipe_barrier();
        if (rank == 0)
            thread_join(thread);
        else
            release(thread->index, thread->comm);
        MPI_Comm_free(&thread->comm);
    }
}

static void test_blocked_threads(void)
{
    for (int call = 0; call < CALLS; call++)
        block_and_release(call, 1, true);
    block_and_release(0, CALLS, true);
    block_and_release(0, CALLS, false);
}

static void wait_for_cancel(struct thread *thread)
{
    MPI_Request request = thread->request;
    MPI_Status status;

    MPI_Wait(&request, &status);
    CHECK(status_cancelled(&status));
}

static void wake_by_local_calls(void)
{
    struct thread sleeper = {.comm = MPI_COMM_SELF};
    int word = 0;

    for (sleeper.index = 0; sleeper.index < BARRIER; sleeper.index++) {
        thread_start_until_asleep(&sleeper, block);
        release(sleeper.index, MPI_COMM_SELF);
        thread_join(&sleeper);
    }
    for (int kind = 0; kind < (fabric_matches() ? 1 : 3); kind++) {
        if (kind == 0)
            MPI_Irecv(&word, 1, MPI_INT, MPI_ANY_SOURCE, 9, WORLD, &sleeper.request);
        else
            MPI_Issend(&word, 1, MPI_INT, kind == 1 ? rank : next_rank(), 8, WORLD, &sleeper.request);
        thread_start_until_asleep(&sleeper, wait_for_cancel);
        MPI_Cancel(&sleeper.request);
        thread_join(&sleeper);
    }
}

/* No peer does anything to wake the sleeper, whether it watches the transports or an older sleeper does. */
static void test_local_wakes(void)
{
    struct thread older = {.index = RECV};

    case_begin("wakes from the same process");
    MPI_Comm_dup(MPI_COMM_SELF, &older.comm);
    wake_by_local_calls();
    thread_start_until_asleep(&older, block);
    wake_by_local_calls();
    release(RECV, older.comm);
    thread_join(&older);
    MPI_Comm_free(&older.comm);
    MPI_Barrier(WORLD);
}

static sem_t operator_entered, operator_released;
static bool operator_holds;

static void add_when_released(void *in, void *inout, int *count, MPI_Datatype *type)
{
    int bytes;

    if (operator_holds) {
        operator_holds = false;
        sem_post(&operator_entered);
        sem_wait(&operator_released);
    }
    MPI_Type_size(*type, &bytes);
    CHECK(bytes == sizeof(int) && *count == 1);
    *(int *)inout += *(int *)in;
}

static void reduce_by_operator(struct thread *thread)
{
    int one = 1, sum = 0;
    MPI_Op op;

    MPI_Op_create(add_when_released, true, &op);
    if (thread->index) {
        MPI_Ireduce(&one, &sum, 1, MPI_INT, op, 0, thread->comm, &thread->request);
        MPI_Wait(&thread->request, MPI_STATUS_IGNORE);
    } else {
        MPI_Reduce(&one, &sum, 1, MPI_INT, op, 0, thread->comm);
    }
    MPI_Op_free(&op);
    CHECK_EQUAL(sum, rank ? 0 : size);
}

/* While rank 0's operator is held, a thread that went to sleep behind it is still woken, and the first goes on. */
static void hold_operator(bool nonblocking)
{
    struct thread reducer = {.index = nonblocking}, receiver = {.index = LONG_RECV};

    case_begin("a user's operator that blocks, in a %sblocking call", nonblocking ? "non" : "");
    MPI_Comm_dup(WORLD, &reducer.comm);
    receiver.comm = reducer.comm;
    operator_holds = rank == 0;
    if (rank == 0) {
        thread_start_until_asleep(&reducer, reduce_by_operator);
        /* Any thread in MPI may run the step of a request, so there the receiver comes later. */
        if (!nonblocking)
            thread_start_until_asleep(&receiver, block);
        pipe_barrier();
        sem_wait(&operator_entered);
        if (nonblocking)
            thread_start_until_asleep(&receiver, block);
        pipe_barrier();
        thread_join(&receiver);
    } else {
        pipe_barrier();
        reduce_by_operator(&reducer);
        pipe_barrier();
        release(LONG_RECV, receiver.comm);
    }
    go_on();
    if (rank == 0) {
        sem_post(&operator_released);
        thread_join(&reducer);
    }
    MPI_Comm_free(&reducer.comm);
}

static void test_held_operators(void)
{
    sem_init(&operator_entered, 0, 0);
    sem_init(&operator_released, 0, 0);
    hold_operator(false);
    hold_operator(true);
}

/* If two threads' communicators shared a context, their sums would mix. */
static void make_communicators(struct thread *thread)
{
    enum { WAYS = 4 };
    MPI_Group everyone;

    MPI_Comm_group(thread->comm, &everyone);
    for (int round = 0; round < 20; round++) {
        int value = 1000 * thread->index + round, sum;
        MPI_Request requests[2];
        MPI_Comm made[WAYS];

        MPI_Comm_idup(thread->comm, &made[0], &requests[0]);
        MPI_Iallreduce(&value, &sum, 1, MPI_INT, MPI_SUM, thread->comm, &requests[1]);
        MPI_Comm_dup(thread->comm, &made[1]);
        MPI_Comm_split(made[1], (rank + round) % 3 == 0, -rank, &made[2]);
        MPI_Comm_create_group(WORLD, everyone, thread->index, &made[3]);
        MPI_Waitall(2, requests, MPI_STATUSES_IGNORE);
        CHECK_EQUAL(sum, value * size);
        for (int i = 0; i < WAYS; i++) {
            check_sum(made[i], value + 100 * i);
            MPI_Comm_free(&made[i]);
        }
    }
    MPI_Group_free(&everyone);
}

static void test_communicators(void)
{
    case_begin("communicators made by several threads");
    threads_run(make_communicators);
}

enum { PROBED_MESSAGES = 200, TAG_STOP = PROBED_MESSAGES };

static MPI_Comm probed_comm;
static atomic_int times_received[PROBED_MESSAGES];

static int probed_bytes(int tag)
{
    return tag % 10 ? tag : 40000 + tag;
}

static void probe_or_send(struct thread *thread)
{
    if (thread->index == 0) {
        for (int tag = 0; tag < TAG_STOP + THREADS - 1; tag++)
            message_send(probed_comm, next_rank(), tag, probed_bytes(tag));
        return;
    }
    for (int tag = 0; tag < TAG_STOP;) {
        MPI_Message message;
        MPI_Status status;

        if (thread->index == 1)
            POLL(MPI_Improbe(MPI_ANY_SOURCE, MPI_ANY_TAG, probed_comm, &flag, &message, &status));
        else
            MPI_Mprobe(MPI_ANY_SOURCE, MPI_ANY_TAG, probed_comm, &message, &status);

        struct region in = region_empty(DENSE, status_bytes(&status));

        tag = status.MPI_TAG;
        MPI_Mrecv(DATA(in), &message, &status);
        CHECK_STATUS(status, previous_rank(), tag, probed_bytes(tag));
        CHECK_AND_FREE(in, tag, probed_bytes(tag));
        if (tag < TAG_STOP)
            times_received[tag]++;
    }
}

static void test_matched_probes(void)
{
    case_begin("matched probes by several threads");
    MPI_Comm_dup(WORLD, &probed_comm);
    threads_run(probe_or_send);
    for (int tag = 0; tag < PROBED_MESSAGES; tag++)
        CHECK_EQUAL(times_received[tag], 1);
    MPI_Comm_free(&probed_comm);
}

/* Completes the exchange that the thread before it began, and begins another. */
static void relay(struct thread *thread)
{
    static MPI_Request requests[2];
    static struct region out, in;
    int is_main;

    MPI_Is_thread_main(&is_main);
    CHECK_EQUAL(is_main, !thread->run);
    if (out.memory) {
        MPI_Waitall(2, requests, MPI_STATUSES_IGNORE);
        CHECK_AND_FREE(in, thread->index - 1, in.bytes);
        region_free(&out);
    }
    if (thread->comm == MPI_COMM_NULL)
        return;
    out = region_filled(DENSE, typical_lengths[thread->index % COUNT_OF(typical_lengths)], thread->index);
    in = region_empty(STRIDED, out.bytes);
    MPI_Irecv(DATA(in), previous_rank(), 0, thread->comm, &requests[0]);
    MPI_Isend(DATA(out), next_rank(), 0, thread->comm, &requests[1]);
}

/* Here MPI's main thread is not the process's first. */
static void test_serialized(struct thread *unused)
{
    enum { LEGS = 30 };

    (void)unused;
    test_open(MPI_THREAD_SERIALIZED);
    for (int leg = 0; leg <= LEGS; leg++) {
        struct thread runner = {.index = leg, .comm = leg < LEGS ? WORLD : MPI_COMM_NULL};

        if (leg % 3 == rank) {
            relay(&runner);
        } else {
            thread_start(&runner, relay);
            thread_join(&runner);
        }
    }
    MPI_Finalize();
}

int main(void)
{
    static void (*const tests[])(void) = {test_visitors,       test_blocked_threads, test_local_wakes,
                                          test_held_operators, test_communicators,   test_matched_probes};
    const char *first = getenv("TEST_FIRST");

    offload_to_last_cpu();
    if (getenv("TEST_SERIALIZED")) {
        struct thread opener;

        thread_start(&opener, test_serialized);
        thread_join(&opener);
        return 0;
    }
    test_open(MPI_THREAD_MULTIPLE);
    pipes_open();
    for (int i = 0; i < COUNT_OF(tests); i++)
        tests[(i + (first ? strtoul(first, NULL, 10) : 0)) % COUNT_OF(tests)]();
    check_nothing_arrived();
    return MPI_Finalize();
}
