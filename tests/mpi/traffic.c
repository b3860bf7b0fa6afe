/*
 * Random traffic against a model of MPI's matching rules. traffic_plan.h draws what is sent and received in a round.
 * Here each rank picks how: the send mode, the form of the call, the datatype, and the way to wait.
 *
 * TEST_SEED and TEST_ROUNDS vary and lengthen a run. TEST_THREADS gives each rank that many threads, each with traffic
 * of its own. TEST_PAUSES=1 has them sleep and compute outside MPI at random.
 *
 * run: 1
 * run: 2
 * run: 3
 * run: 5
 * run: 20 TEST_ROUNDS=36
 * run: 3 GODWIT_UNEXPECTED_LIMIT=4096
 * run: 3 GODWIT_EAGER_LIMIT=0
 * run: 3 GODWIT_EAGER_LIMIT=100
 * run: 3 GODWIT_HEADER_CACHE=off
 * run: 3 GODWIT_COALESCE=off
 * run: 3 GODWIT_HEADER_CACHE=off GODWIT_COALESCE=off
 * run: 3 GODWIT_SINGLE_COPY=off
 * run: 3 GODWIT_PROGRESS=manual
 * run: 3 TEST_PAUSES=1 +threads
 * run: 3 TEST_PAUSES=1 GODWIT_SINGLE_COPY=off GODWIT_UNEXPECTED_LIMIT=4096 +threads
 * run: 2 TEST_THREADS=3 +threads
 * run: 3 TEST_THREADS=2 TEST_PAUSES=1 +threads
 * run: 2 TEST_THREADS=2 TEST_PAUSES=1 GODWIT_PROGRESS=manual +threads
 * run: 2 TEST_THREADS=2 TEST_PAUSES=1 GODWIT_PROGRESS=offload +threads
 */
#include "traffic_plan.h"

#include <inttypes.h>
#include <limits.h>
#include <pthread.h>
#include <time.h>

enum { REVERSED_COMM = 2, OWN_BUFFER_COMM = 3, PAUSES_PER_PLAY = 2 };
enum form { NONBLOCKING, PERSISTENT, BLOCKING, PROBED, MATCHED };

/* One of this rank's steps. */
struct operation {
    const struct step *step;
    int next_time; /* of this rank's next step */
    enum form form;
    enum mode mode;
    bool active;
    struct region region;
    unsigned char *arrived; /* the region's memory at the moment that the receive completed */
    MPI_Request request;
    MPI_Status status;
};

/* One thread's traffic. */
struct player {
    pthread_t thread;
    uint64_t random; /* for the choices that are this rank's own */
    MPI_Comm comms[COMMS];
    int round, play; /* a round is played once or twice, with the same persistent requests */
    int count, started, oldest;
    struct operation operations[MOST_STEPS];
    struct plan plan;
};

static uint64_t seed;
static int rounds, pauses;

static int knob(const char *name, int usual)
{
    const char *text = getenv(name);

    return text ? (int)strtol(text, NULL, 10) : usual;
}

static _Noreturn void expectation_failed(const struct player *player, const struct operation *op, int line,
                                         const char *text)
{
    const struct step *step = op->step;

    fprintf(stderr,
            "TEST_SEED=%" PRIu64
            ", thread %d, round %d, play %d: step %d of kind %d, form %d, mode %d, from %d to %d on "
            "communicator %d, tag %d, %d bytes; status has source %d, tag %d\n",
            seed, player->plan.thread, player->round, player->play, step->time, step->kind, op->form, op->mode,
            step->envelope.source, step->envelope.dest, step->envelope.comm, step->envelope.tag, step->bytes,
            op->status.MPI_SOURCE, op->status.MPI_TAG);
    check_failed(__FILE__, line, text);
}

#define EXPECT(condition) ((condition) ? (void)0 : expectation_failed(player, op, __LINE__, #condition))

/* Between ranks of MPI_COMM_WORLD and of one of the communicators, in either direction. */
static int translate(int comm, int peer)
{
    return comm == REVERSED_COMM && peer != MPI_ANY_SOURCE ? size - 1 - peer : peer;
}

static uint32_t stamp_of(const struct player *player, int message)
{
    return (((uint32_t)player->round * 2 + player->play) * 64 + player->plan.thread) * MOST_MESSAGES + message + 1;
}

static struct region random_region(uint64_t *random, int bytes, bool round_up)
{
    struct layout layout = {.shape = random_below(random, 2) ? DENSE : random_below(random, SHAPES)};

    layout.block = ONE_OF(random, 1, 2, 3, 4, 8, 8, 16, 24, 61, 512, 5000, 40000);
    layout.gap = ONE_OF(random, 0, 1, 4, 8, 13);
    if (bytes > 20000 && layout.block < 8)
        layout.block *= 8;
    if (round_up && layout.shape == REPEATED)
        bytes += (layout.block - bytes % layout.block) % layout.block;
    return region_with_layout(layout, bytes);
}

static void pause_outside_mpi(uint64_t *random)
{
    long nanoseconds = 1000L << random_below(random, 15);
    struct timespec start, now;

    if (random_below(random, 2)) {
        nanosleep(&(struct timespec){.tv_nsec = nanoseconds}, NULL);
        return;
    }
    clock_gettime(CLOCK_MONOTONIC, &start);
    do
        clock_gettime(CLOCK_MONOTONIC, &now);
    while ((now.tv_sec - start.tv_sec) * 1000000000 + now.tv_nsec - start.tv_nsec < nanoseconds);
}

static void finish(const struct player *player, struct operation *op, const MPI_Status *status)
{
    EXPECT(op->active && op->region.memory);
    op->active = false;
    if (op->step->kind == COLLECTIVE)
        EXPECT(region_holds(&op->region, stamp_of(player, op->step->time), op->step->bytes));
    if (op->step->kind == RECEIVE) {
        op->status = *status;
        op->arrived = malloc(op->region.span);
        CHECK(op->arrived);
        memcpy(op->arrived, op->region.memory, op->region.span);
    }
    if (op->form == PERSISTENT)
        region_fill(&op->region, 0, 0);
    else
        region_free(&op->region);
}

static void start_send(struct player *player, struct operation *op)
{
    struct envelope envelope = op->step->envelope;
    MPI_Comm comm = player->comms[envelope.comm];
    int dest = translate(envelope.comm, envelope.dest);

    if (!op->region.memory)
        op->region = random_region(&player->random, op->step->bytes, false);
    region_fill(&op->region, stamp_of(player, op->step->message), op->step->bytes);
    if (op->form == BLOCKING)
        send_calls[op->mode].blocking(DATA(op->region), dest, envelope.tag, comm);
    else if (op->form == NONBLOCKING)
        send_calls[op->mode].nonblocking(DATA(op->region), dest, envelope.tag, comm, &op->request);
    else if (player->play == 0)
        send_calls[op->mode].persistent(DATA(op->region), dest, envelope.tag, comm, &op->request);
}

static void start_receive(struct player *player, struct operation *op)
{
    MPI_Comm comm = player->comms[op->step->envelope.comm];
    int source = translate(op->step->envelope.comm, op->step->envelope.source), tag = op->step->envelope.tag;
    int bytes = op->step->bytes + ONE_OF(&player->random, 0, 0, 0, 1, 50, 1000);
    bool polled = random_below(&player->random, 2);
    MPI_Message message;

    if (op->form == PROBED && polled)
        POLL(MPI_Iprobe(source, tag, comm, &flag, &op->status));
    else if (op->form == PROBED)
        MPI_Probe(source, tag, comm, &op->status);
    else if (op->form == MATCHED && polled)
        POLL(MPI_Improbe(source, tag, comm, &flag, &message, &op->status));
    else if (op->form == MATCHED)
        MPI_Mprobe(source, tag, comm, &message, &op->status);
    if (op->form == PROBED || op->form == MATCHED) {
        source = op->status.MPI_SOURCE;
        tag = op->status.MPI_TAG;
        bytes = status_bytes(&op->status);
        EXPECT(bytes >= 0 && bytes <= op->step->bytes);
    }
    if (!op->region.memory)
        op->region = random_region(&player->random, bytes, true);
    spoiled(&op->status, 1);
    if (op->form == BLOCKING || op->form == PROBED)
        MPI_Recv(DATA(op->region), source, tag, comm, &op->status);
    else if (op->form == MATCHED && random_below(&player->random, 2))
        MPI_Mrecv(DATA(op->region), &message, &op->status);
    else if (op->form == MATCHED)
        MPI_Imrecv(DATA(op->region), &message, &op->request);
    else if (op->form == NONBLOCKING)
        MPI_Irecv(DATA(op->region), source, tag, comm, &op->request);
    else if (player->play == 0)
        MPI_Recv_init(DATA(op->region), source, tag, comm, &op->request);
}

/* Either way, every rank ends with the payload of one of them. */
static void start_collective(struct player *player, struct operation *op)
{
    const struct step *step = op->step;
    MPI_Comm comm = player->comms[step->envelope.comm];
    bool reduce = step->time % 2;
    struct region region =
        reduce ? region_empty(DENSE, step->bytes) : random_region(&player->random, step->bytes, false);

    op->region = region;
    if (rank == step->envelope.source)
        region_fill(&op->region, stamp_of(player, step->time), step->bytes);
    else if (reduce)
        memset(region.memory + GUARD_BYTES, 0, (size_t)step->bytes);
    if (reduce)
        MPI_Iallreduce(MPI_IN_PLACE, DATA(op->region), MPI_BXOR, comm, &op->request);
    else
        MPI_Ibcast(DATA(op->region), translate(step->envelope.comm, step->envelope.source), comm, &op->request);
}

static void start(struct player *player, struct operation *op)
{
    if (op->step->kind == BARRIER) {
        MPI_Barrier(player->comms[op->step->envelope.comm]);
        return;
    }
    op->active = true;
    if (op->step->kind == SEND)
        start_send(player, op);
    else if (op->step->kind == RECEIVE)
        start_receive(player, op);
    else
        start_collective(player, op);
    if (random_below(&player->random, 2))
        region_free_type(&op->region);
    if (op->form == PERSISTENT)
        MPI_Start(&op->request);
    if (op->request == MPI_REQUEST_NULL)
        finish(player, op, &op->status);
}

enum waiting { WAIT, TEST, GET_STATUS, WAIT_ALL, TEST_ALL, WAIT_ANY, TEST_ANY, WAIT_SOME, TEST_SOME, WAITINGS };

/* Completes some of the requests, as MPI_Waitsome would. The forms before WAIT_ANY complete them all. */
static int wait_once(enum waiting waiting, int count, MPI_Request *requests, int *indices, MPI_Status *statuses)
{
    int done = 1;

    if (waiting == WAIT_ALL)
        MPI_Waitall(count, requests, statuses);
    else if (waiting == TEST_ALL)
        POLL(MPI_Testall(count, requests, &flag, statuses));
    else if (waiting == WAIT_ANY)
        MPI_Waitany(count, requests, indices, statuses);
    else if (waiting == TEST_ANY)
        POLL(MPI_Testany(count, requests, indices, &flag, statuses));
    else if (waiting == WAIT_SOME)
        MPI_Waitsome(count, requests, &done, indices, statuses);
    else if (waiting == TEST_SOME)
        POLL((MPI_Testsome(count, requests, &done, indices, statuses), flag = done));
    if (waiting >= WAIT_ANY)
        return done;
    for (int i = 0; i < count; i++) {
        indices[i] = i;
        if (waiting == WAIT)
            MPI_Wait(&requests[i], &statuses[i]);
        if (waiting == TEST)
            POLL(MPI_Test(&requests[i], &flag, &statuses[i]));
        if (waiting == GET_STATUS) {
            POLL(MPI_Request_get_status(requests[i], &flag, &statuses[i]));
            MPI_Wait(&requests[i], MPI_STATUS_IGNORE);
        }
    }
    return count;
}

/* Completes all that is due before `time`. Calls that return early are given the other active requests too. */
static void wait_for_due(struct player *player, int time)
{
    enum waiting waiting = random_below(&player->random, WAITINGS);
    struct operation *ops[MOST_STEPS];
    MPI_Request requests[MOST_STEPS];
    MPI_Status statuses[MOST_STEPS];
    int indices[MOST_STEPS], count = 0, due = 0;

    while (player->oldest < player->started && !player->operations[player->oldest].active)
        player->oldest++;
    for (struct operation *op = player->operations + player->oldest; op < player->operations + player->started; op++) {
        if (op->active && (op->step->due < time || waiting >= WAIT_ANY)) {
            due += op->step->due < time;
            ops[count] = op;
            requests[count++] = op->request;
        }
    }
    while (due > 0) {
        int done = wait_once(waiting, count, requests, indices, statuses);

        CHECK(done > 0);
        for (int i = 0; i < done; i++) {
            CHECK(indices[i] >= 0 && indices[i] < count);
            struct operation *op = ops[indices[i]];
            EXPECT(requests[indices[i]] == (op->form == PERSISTENT ? op->request : MPI_REQUEST_NULL));
            op->request = requests[indices[i]];
            finish(player, op, &statuses[i]);
            due -= op->step->due < time;
        }
    }
}

/* The model: in the order of posting, each receive gets its sender's earliest message that fits and is still free. */
static void check_receives(struct player *player)
{
    const struct plan *plan = &player->plan;
    bool taken[MOST_MESSAGES] = {false};

    for (struct operation *op = player->operations; op < player->operations + player->count; op++) {
        struct envelope wanted = op->step->envelope;
        int index = 0;

        if (op->step->kind != RECEIVE)
            continue;
        EXPECT(op->status.MPI_SOURCE >= 0 && op->status.MPI_SOURCE < size && !status_cancelled(&op->status));
        if (wanted.source == MPI_ANY_SOURCE)
            wanted.source = translate(wanted.comm, op->status.MPI_SOURCE);
        while (index < plan->message_count && (taken[index] || !envelope_fits(wanted, plan->messages[index].envelope)))
            index++;
        EXPECT(index < plan->message_count);
        taken[index] = true;

        const struct message *message = &plan->messages[index];
        struct region arrived = op->region;
        arrived.memory = op->arrived;
        EXPECT(op->status.MPI_SOURCE == translate(wanted.comm, message->envelope.source));
        EXPECT(op->status.MPI_TAG == message->envelope.tag);
        EXPECT(status_bytes(&op->status) == message->bytes);
        EXPECT(region_holds(&arrived, stamp_of(player, index), message->bytes));
        free(op->arrived);
    }
}

/* Takes this rank's steps from the plan and picks their calls. Returns the room that OWN_BUFFER_COMM needs. */
static int choose_operations(struct player *player)
{
    uint64_t *random = &player->random;
    int plain_percent = ONE_OF(random, 0, 50, 97), next_time = INT_MAX, buffer_bytes = MPI_BSEND_OVERHEAD;

    player->count = 0;
    for (const struct step *step = player->plan.steps; step < player->plan.steps + player->plan.step_count; step++)
        if (step->rank == rank || step->rank == EVERY_RANK)
            player->operations[player->count++] = (struct operation){.step = step, .request = MPI_REQUEST_NULL};
    for (int i = player->count - 1; i >= 0; i--) {
        struct operation *op = &player->operations[i];
        const struct step *step = op->step;
        bool plain = random_below(random, 100) < plain_percent;

        op->next_time = i + 1 < player->count ? op[1].step->time : INT_MAX;
        if (op->next_time > step->time)
            next_time = op->next_time;
        if (step->rank == EVERY_RANK)
            continue;
        if (step->kind == SEND && !plain)
            op->mode = random_below(random, step->ready ? MODES : READY);
        if (op->mode == BUFFERED && step->envelope.comm == OWN_BUFFER_COMM)
            buffer_bytes += step->bytes + MPI_BSEND_OVERHEAD;
        op->form = plain ? ONE_OF(random, NONBLOCKING, BLOCKING)
                         : random_below(random, 1 + (step->kind == SEND ? BLOCKING : MATCHED));
        if (op->form >= BLOCKING && step->due >= next_time && op->mode != BUFFERED)
            op->form = NONBLOCKING;
    }
    return buffer_bytes;
}

static void play(struct player *player, int buffer_bytes)
{
    int wait_per_mille = ONE_OF(&player->random, 0, 3, 30, 300);
    void *buffer = malloc((size_t)buffer_bytes);

    MPI_Comm_attach_buffer(player->comms[OWN_BUFFER_COMM], buffer, buffer_bytes);
    for (player->oldest = player->started = 0; player->started < player->count;) {
        struct operation *op = &player->operations[player->started++];

        start(player, op);
        if (pauses && random_below(&player->random, player->count) < PAUSES_PER_PLAY)
            pause_outside_mpi(&player->random);
        if (random_below(&player->random, 1000) < wait_per_mille)
            wait_for_due(player, op->next_time);
    }
    wait_for_due(player, INT_MAX);
    check_receives(player);
    MPI_Comm_detach_buffer(player->comms[OWN_BUFFER_COMM], (void *)&buffer, &buffer_bytes);
    free(buffer);
    /* No wildcard may see the next play's messages. */
    MPI_Barrier(player->comms[1]);
}

static void *play_rounds(void *argument)
{
    struct player *player = argument;

    for (player->round = 0; player->round < rounds; player->round++) {
        int plays = ONE_OF(&player->plan.random, 1, 1, 2);

        plan_round(&player->plan, player->round);
        int buffer_bytes = choose_operations(player);
        for (player->play = 0; player->play < plays; player->play++)
            play(player, buffer_bytes);
        for (struct operation *op = player->operations; op < player->operations + player->count; op++) {
            if (op->form == PERSISTENT) {
                MPI_Request_free(&op->request);
                region_free(&op->region);
            }
        }
    }
    return NULL;
}

static void player_open(struct player *player, int thread, int threads)
{
    uint64_t origin = seed + ((uint64_t)size << 32) + ((uint64_t)thread << 48);

    player->plan.random = random_next(&origin);
    player->random = random_next(&origin) + (uint64_t)rank;
    player->plan.thread = thread;
    player->plan.threads = threads;
    player->plan.eager_limit = knob("GODWIT_EAGER_LIMIT", -1);
    player->plan.largest_tag = largest_tag();
    player->comms[0] = WORLD;
    for (int comm = 1; comm < COMMS; comm++)
        MPI_Comm_split(WORLD, 0, translate(comm, rank), &player->comms[comm]);
}

int main(void)
{
    int threads = knob("TEST_THREADS", 1);
    struct player *players = calloc((size_t)threads, sizeof *players);

    seed = random_seed(1);
    rounds = knob("TEST_ROUNDS", SANITIZED ? USUAL_ROUNDS / 3 : USUAL_ROUNDS);
    pauses = knob("TEST_PAUSES", 0);
    test_open(threads > 1 ? MPI_THREAD_MULTIPLE : MPI_THREAD_SINGLE);
    CHECK(players && threads > 0);
    /* Now, since a hang or a crash would leave no later chance. */
    if (rank == 0)
        fprintf(stderr, "TEST_SEED=%" PRIu64 "\n", seed);
    MPI_Buffer_attach(MPI_BUFFER_AUTOMATIC, 0);
    for (int i = 0; i < threads; i++)
        player_open(&players[i], i, threads);
    for (int i = 1; i < threads; i++)
        CHECK_EQUAL(pthread_create(&players[i].thread, NULL, play_rounds, &players[i]), 0);
    play_rounds(&players[0]);
    for (int i = 1; i < threads; i++)
        CHECK_EQUAL(pthread_join(players[i].thread, NULL), 0);
    check_nothing_arrived();
    for (int i = 0; i < threads; i++)
        for (int comm = 1; comm < COMMS; comm++)
            MPI_Comm_free(&players[i].comms[comm]);
    free(players);
    return MPI_Finalize();
}
