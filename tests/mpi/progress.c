/*
 * Independent progress, proved with no clock. In each case the ranks take turns to start an operation. Then one of them
 * stays inside MPI to complete its side, and the others are away: blocked on a pipe, which it writes only afterwards.
 *
 * TEST_CASE=N runs one case alone. With GODWIT_PROGRESS=manual and GODWIT_SINGLE_COPY=off it then hangs, except for a
 * short collective whose algorithm has a single round.
 *
 * run: 2 +threads
 * run: 2 GODWIT_SINGLE_COPY=off +threads
 * run: 2 GODWIT_PROGRESS=offload +threads
 * run: 4
 * run: 4 GODWIT_ALGORITHMS=barrier:dissemination,bcast:binary,allreduce:doubling,alltoall:pairwise +threads
 * run: 4 GODWIT_PROGRESS=offload GODWIT_ALGORITHMS=barrier:rooted,bcast:chain,allreduce:ring,allgather:ring
 * run: 5 GODWIT_SINGLE_COPY=off GODWIT_ALGORITHMS=bcast:chain,allreduce:ring,allgather:ring,scan:chain
 * run: 7 GODWIT_ALGORITHMS=bcast:binomial,reduce:binomial,allreduce:halving,allgather:bruck,alltoall:bruck
 * run: 7 TEST_MACHINE=1 GODWIT_THRESHOLDS=fan:2,few_ranks:2
 */
#include "outside.h"
#include "p2p.h"

#include <pthread.h>

/* Each is more than a peer's queue holds: in bytes, and in messages. */
enum { BULK = 300000, FLOOD = 4000 };

enum { SENDER, RECEIVER };

/* How the rank inside MPI completes its side. One that SLEEPS has the first turn, and is asleep before the second. */
static enum manner { WAITS, TESTS, SLEEPS, MANNERS } manner;
static const char *const manner_names[MANNERS] = {"waits", "tests", "sleeps"};

static int inside, takers, turns[MOST_RANKS];
static MPI_Comm pair;

/* False if this rank has no part in the case. */
static bool case_chosen(const char *name, int variant)
{
    static int number;
    const char *only = getenv("TEST_CASE");

    if (manner == SLEEPS && turns[0] != inside)
        return false;
    number++;
    if (only && strtol(only, NULL, 10) != number)
        return false;
    case_begin("case %d: %s (%d), where rank %d %s", number, name, variant, inside, manner_names[manner]);
    pipe_barrier();
    return rank < takers;
}

static bool pair_case_chosen(const char *name, int variant, int first, int away)
{
    takers = 2;
    turns[0] = first;
    turns[1] = !first;
    inside = !away;
    return case_chosen(name, variant);
}

static int own_turn(void)
{
    int turn = 0;

    while (turns[turn] != rank)
        turn++;
    return turn;
}

static void turn_begin(void)
{
    int turn = own_turn();

    if (turn > 0)
        pipe_await(turns[turn - 1]);
    if (turn == 1 && manner == SLEEPS)
        await_sleep(peers[inside].pid);
}

static void complete(int count, MPI_Request *requests, MPI_Status *statuses)
{
    if (manner != TESTS) {
        MPI_Waitall(count, requests, statuses);
        return;
    }
    /* With no yield, as applications write it. */
    for (int i = 0; i < count; i++)
        for (int done = 0; !done;)
            MPI_Test(&requests[i], &done, statuses == MPI_STATUSES_IGNORE ? MPI_STATUS_IGNORE : &statuses[i]);
}

/* The rank inside completes its requests, and the others stay away until it has. */
static void turn_end(int count, MPI_Request *requests, MPI_Status *statuses)
{
    int turn = own_turn(), last = turns[takers - 1];

    pipe_tell(turn + 1 < takers ? turns[turn + 1] : inside);
    if (rank != inside) {
        pipe_await(inside);
        return;
    }
    if (manner != SLEEPS)
        pipe_await(last);
    complete(count, requests, statuses);
    if (manner == SLEEPS)
        pipe_await(last);
    for (int peer = 0; peer < takers; peer++)
        if (peer != inside)
            pipe_tell(peer);
}

static void turn_end_and_wait(int count, MPI_Request *requests)
{
    turn_end(count, requests, MPI_STATUSES_IGNORE);
    MPI_Waitall(count, requests, MPI_STATUSES_IGNORE);
}

/* Where the message is when its receive is posted. */
enum arrival { UNSENT, IN_QUEUE, PROBED, MATCHED, ARRIVALS };
enum form { PLAIN, FREED, PERSISTENT };

static const struct transfer {
    const char *name;
    int away;
    enum mode mode;
    enum form form; /* of the request of the rank that is away */
    enum shape shapes[2];
    bool is_short;
} transfers[] = {
    {"sender away", .away = SENDER},
    {"receiver away", .away = RECEIVER},
    {"strided sender away", SENDER, .shapes = {STRIDED, DENSE}},
    {"strided receiver away", RECEIVER, .shapes = {DENSE, STRIDED}},
    {"sender away from a strided receiver", SENDER, .shapes = {DENSE, REPEATED}},
    {"receiver away from a strided sender", RECEIVER, .shapes = {REPEATED, DENSE}},
    {"synchronous sender away", SENDER, .mode = SYNCHRONOUS},
    {"receiver away from a synchronous sender", RECEIVER, .mode = SYNCHRONOUS},
    {"receiver away from a short synchronous send", RECEIVER, .mode = SYNCHRONOUS, .is_short = true},
    {"buffered sender away", SENDER, .mode = BUFFERED},
    {"receiver away from a buffered sender", RECEIVER, .mode = BUFFERED},
    {"freed send", SENDER, .form = FREED},
    {"freed receive", RECEIVER, .form = FREED},
    {"persistent sender away", SENDER, .form = PERSISTENT},
    {"persistent receiver away", RECEIVER, .form = PERSISTENT},
};

static void send_start(const struct transfer *transfer, struct region *data, MPI_Request *request)
{
    if (*request != MPI_REQUEST_NULL)
        MPI_Start(request);
    else
        send_calls[transfer->mode].nonblocking(DATA(*data), RECEIVER, 0, pair, request);
    /* A buffered send is complete at once, so wait for the buffer to drain. */
    if (transfer->mode == BUFFERED && rank == inside) {
        MPI_Wait(request, MPI_STATUS_IGNORE);
        MPI_Buffer_iflush(request);
    }
}

static void receive_start(enum arrival arrival, struct region *data, MPI_Request *request)
{
    MPI_Message message;

    if (arrival == MATCHED) {
        MPI_Mprobe(SENDER, 0, pair, &message, MPI_STATUS_IGNORE);
        MPI_Imrecv(DATA(*data), &message, request);
        return;
    }
    if (arrival == PROBED)
        MPI_Probe(SENDER, 0, pair, MPI_STATUS_IGNORE);
    if (*request != MPI_REQUEST_NULL)
        MPI_Start(request);
    else
        MPI_Irecv(DATA(*data), SENDER, 0, pair, request);
}

static void test_transfer(const struct transfer *transfer, enum arrival arrival)
{
    /* A short message that has come is acknowledged by the call that receives it. */
    if ((transfer->is_short && arrival != UNSENT) || (transfer->form == PERSISTENT && arrival == MATCHED) ||
        !pair_case_chosen(transfer->name, arrival, arrival == UNSENT ? RECEIVER : SENDER, transfer->away))
        return;

    int bytes = transfer->is_short ? SHORT : BULK;
    struct region data = region_with_layout((struct layout){transfer->shapes[rank], .block = 120, .gap = 7}, bytes);
    enum form form = rank == inside ? PLAIN : transfer->form;
    MPI_Request request = MPI_REQUEST_NULL;

    if (form == PERSISTENT && rank == SENDER)
        MPI_Send_init(DATA(data), RECEIVER, 0, pair, &request);
    else if (form == PERSISTENT)
        MPI_Recv_init(DATA(data), SENDER, 0, pair, &request);
    for (int round = transfer->form == PERSISTENT ? 2 : 1; round > 0; round--) {
        if (rank == SENDER)
            region_fill(&data, round, bytes);
        turn_begin();
        if (rank == SENDER)
            send_start(transfer, &data, &request);
        else
            receive_start(arrival, &data, &request);
        if (form == FREED)
            MPI_Request_free(&request);
        turn_end_and_wait(1, &request);
        /* Only a later message can tell a rank that its freed request is over. */
        MPI_Sendrecv(NULL, 0, MPI_BYTE, !rank, 1, NULL, 0, MPI_BYTE, !rank, 1, pair, MPI_STATUS_IGNORE);
        CHECK(rank == SENDER || region_holds(&data, round, bytes));
    }
    if (form == PERSISTENT)
        MPI_Request_free(&request);
    region_free(&data);
}

/* The sender always has the first turn, so it fills a queue that nobody reads. */
static void test_flood(const char *name, int away, bool posted)
{
    static MPI_Request requests[FLOOD];
    static int numbers[FLOOD];
    int flood = fabric_matches() ? FABRIC_RECEIVES : FLOOD, count = rank == SENDER || posted ? flood : 0;

    if (!pair_case_chosen(name, posted, SENDER, away))
        return;
    turn_begin();
    for (int i = 0; i < count; i++) {
        numbers[i] = rank == SENDER ? i : -1;
        if (rank == SENDER)
            MPI_Isend(&numbers[i], 1, MPI_INT, RECEIVER, i % 3, pair, &requests[i]);
        else
            MPI_Irecv(&numbers[i], 1, MPI_INT, SENDER, MPI_ANY_TAG, pair, &requests[i]);
    }
    turn_end_and_wait(count, requests);
    for (int i = count; i < flood; i++)
        MPI_Recv(&numbers[i], 1, MPI_INT, SENDER, MPI_ANY_TAG, pair, MPI_STATUS_IGNORE);
    for (int i = 0; i < flood; i++)
        CHECK_EQUAL(numbers[i], i);
}

static void test_cancel(int bytes, bool probed)
{
    if (fabric_matches() ||
        !pair_case_chosen(probed ? "cancel of a probed send" : "cancel of a send", bytes, RECEIVER, RECEIVER))
        return;

    struct region data = region_filled(DENSE, bytes, 0);
    MPI_Request request;
    MPI_Status status;
    int found;

    if (rank == SENDER)
        MPI_Issend(DATA(data), RECEIVER, 0, pair, &request);
    else if (probed)
        MPI_Probe(SENDER, 0, pair, MPI_STATUS_IGNORE);
    turn_begin();
    if (rank == SENDER)
        MPI_Cancel(&request);
    turn_end(1, &request, &status);
    MPI_Iprobe(SENDER, 0, pair, &found, MPI_STATUS_IGNORE);
    CHECK(rank == SENDER ? status_cancelled(&status) : !found);
    region_free(&data);
}

static pthread_t main_thread;
static int operator_calls;

static void add_on_main_thread(void *in, void *inout, int *count, MPI_Datatype *type)
{
    CHECK(pthread_equal(pthread_self(), main_thread) && *type == MPI_INT);
    operator_calls++;
    for (int i = 0; i < *count; i++)
        ((int *)inout)[i] += ((int *)in)[i];
}

/* Rank 0 is away while its operands arrive. Its steps must wait for it, and then go on in whatever call it makes. */
static void test_user_operator(void)
{
    enum { COUNT = BULK / sizeof(int) };
    static int own[COUNT], reduced[COUNT], everywhere[COUNT];
    MPI_Request all, rooted[2];
    MPI_Op op;

    if (!pair_case_chosen("a user's operator", 0, 0, 0))
        return;
    for (int i = 0; i < COUNT; i++) {
        own[i] = i + rank;
        reduced[i] = everywhere[i] = -1;
    }
    operator_calls = 0;
    MPI_Op_create(add_on_main_thread, true, &op);
    turn_begin();
    MPI_Iallreduce(own, everywhere, COUNT, MPI_INT, op, pair, &all);
    MPI_Ireduce(own, reduced, COUNT, MPI_INT, op, 0, pair, &rooted[0]);
    MPI_Op_free(&op);
    if (rank == 0) {
        MPI_Irecv(NULL, 0, MPI_BYTE, 1, 0, pair, &rooted[1]);
    } else {
        /* This is acknowledged only after the operand ahead of it has been taken in. */
        complete(1, &rooted[0], MPI_STATUSES_IGNORE);
        MPI_Issend(NULL, 0, MPI_BYTE, 0, 0, pair, &rooted[1]);
    }
    turn_end(2, rooted, MPI_STATUSES_IGNORE);
    if (rank == 0) {
        CHECK_EQUAL(operator_calls, 0);
        message_expect(pair, 1, 1, SHORT);
    }
    complete(1, &all, MPI_STATUSES_IGNORE);
    if (rank == 1)
        message_send(pair, 0, 1, SHORT);
    complete(2, rooted, MPI_STATUSES_IGNORE);
    for (int i = 0; i < COUNT; i++)
        CHECK(everywhere[i] == 2 * i + 1 && (rank == 1 || reduced[i] == 2 * i + 1));
}

/* The last rank stays inside. Data from rank 0 passes through ranks that have had their turn; so does data for the last
 * rank, if the turns go `upward`. */
static bool collective_case_chosen(const char *name, int variant, bool upward)
{
    takers = 0;
    inside = size - 1;
    if (manner == SLEEPS)
        turns[takers++] = inside;
    for (int i = 0; i < inside; i++)
        turns[takers++] = upward ? i : inside - 1 - i;
    if (manner != SLEEPS)
        turns[takers++] = inside;
    return case_chosen(name, variant);
}

enum collective { BARRIER, BCAST, REDUCE, ALLREDUCE, SCAN, ALLGATHER, ALLTOALL, REDUCE_SCATTER, COLLECTIVES };

static const char *const collective_names[COLLECTIVES] = {"barrier", "bcast",     "reduce",   "allreduce",
                                                          "scan",    "allgather", "alltoall", "reduce_scatter"};

/* Starts the nonblocking form, or makes the persistent one. */
static void collective_make(enum collective kind, bool persistent, int *out, int *in, int count, MPI_Request *request)
{
#define EITHER(nonblocking, init, ...) \
    (persistent ? init(__VA_ARGS__, MPI_INFO_NULL, request) : nonblocking(__VA_ARGS__, request))
    if (kind == BARRIER)
        EITHER(MPI_Ibarrier, MPI_Barrier_init, WORLD);
    if (kind == BCAST)
        EITHER(MPI_Ibcast, MPI_Bcast_init, rank ? in : out, count, MPI_INT, 0, WORLD);
    if (kind == REDUCE)
        EITHER(MPI_Ireduce, MPI_Reduce_init, out, in, count, MPI_INT, MPI_SUM, inside, WORLD);
    if (kind == ALLREDUCE)
        EITHER(MPI_Iallreduce, MPI_Allreduce_init, out, in, count, MPI_INT, MPI_SUM, WORLD);
    if (kind == SCAN)
        EITHER(MPI_Iscan, MPI_Scan_init, out, in, count, MPI_INT, MPI_SUM, WORLD);
    if (kind == ALLGATHER)
        EITHER(MPI_Iallgather, MPI_Allgather_init, out, count, MPI_INT, in, count, MPI_INT, WORLD);
    if (kind == ALLTOALL)
        EITHER(MPI_Ialltoall, MPI_Alltoall_init, out, count, MPI_INT, in, count, MPI_INT, WORLD);
    if (kind == REDUCE_SCATTER)
        EITHER(MPI_Ireduce_scatter_block, MPI_Reduce_scatter_block_init, out, in, count, MPI_INT, MPI_SUM, WORLD);
}

static int operand(int owner, int index, int round)
{
    return (owner + 1) * (index + round);
}

static int sum_of_operands(int owners, int index, int round)
{
    return operand(0, index, round) * owners * (owners + 1) / 2;
}

/* What element `i` of the receive buffer should hold; -1 where it is left alone. */
static int result(enum collective kind, int count, int i, int round)
{
    if (kind == ALLGATHER || kind == ALLTOALL)
        return operand(i / count, i % count + (kind == ALLTOALL ? rank * count : 0), round);
    if (i >= count || kind == BARRIER || (kind == BCAST && rank == 0) || (kind == REDUCE && rank != inside))
        return -1;
    if (kind == REDUCE_SCATTER)
        return sum_of_operands(size, rank * count + i, round);
    return sum_of_operands(kind == BCAST ? 1 : kind == SCAN ? rank + 1 : size, i, round);
}

static void test_collective(enum collective kind, bool persistent, int count)
{
    char name[64];

    snprintf(name, sizeof name, "%s %s", persistent ? "persistent" : "nonblocking", collective_names[kind]);
    if (!collective_case_chosen(name, count, kind == REDUCE))
        return;

    int total = size * count, *out = calloc(2 * (size_t)total, sizeof *out), *in = out + total;
    MPI_Request request;

    CHECK(out);
    if (persistent)
        collective_make(kind, true, out, in, count, &request);
    for (int round = persistent ? 2 : 1; round > 0; round--) {
        for (int i = 0; i < total; i++) {
            out[i] = operand(rank, i, round);
            in[i] = -1;
        }
        pipe_barrier();
        turn_begin();
        if (persistent)
            MPI_Start(&request);
        else
            collective_make(kind, false, out, in, count, &request);
        turn_end_and_wait(1, &request);
        for (int i = 0; i < total; i++)
            CHECK_EQUAL(in[i], result(kind, count, i, round));
    }
    if (persistent)
        MPI_Request_free(&request);
    free(out);
}

static void test_idup(void)
{
    MPI_Request request;
    MPI_Comm copy;
    int sum;

    if (!collective_case_chosen("MPI_Comm_idup", 0, false))
        return;
    turn_begin();
    MPI_Comm_idup(WORLD, &copy, &request);
    turn_end_and_wait(1, &request);
    MPI_Allreduce(&rank, &sum, 1, MPI_INT, MPI_SUM, copy);
    CHECK_EQUAL(sum, size * (size - 1) / 2);
    MPI_Comm_free(&copy);
}

static void test_pair(void)
{
    for (int i = 0; i < COUNT_OF(transfers); i++)
        for (enum arrival arrival = UNSENT; arrival < ARRIVALS; arrival++)
            test_transfer(&transfers[i], arrival);
    test_flood("sends behind a full queue", SENDER, true);
    test_flood("a flood for a receiver that is away", RECEIVER, true);
    test_flood("a flood for a receiver that is away", RECEIVER, false);
    for (int probed = 0; probed < 2; probed++) {
        test_cancel(SHORT, probed);
        test_cancel(BULK, probed);
    }
    test_user_operator();
}

/* Between two ranks a short collective has one round, which needs no help. */
static void test_collectives(void)
{
    enum { SHORT_COUNT = 3, LONG_COUNT = 20000 };

    for (enum collective kind = BARRIER; kind < COLLECTIVES; kind++)
        for (int persistent = 0; persistent < 2; persistent++) {
            if (size > 2)
                test_collective(kind, persistent, SHORT_COUNT);
            if (kind != BARRIER)
                test_collective(kind, persistent, LONG_COUNT);
        }
    if (size > 2)
        test_idup();
}

int main(void)
{
    static char attached[BULK + MPI_BSEND_OVERHEAD];

    main_thread = pthread_self();
    offload_to_last_cpu();
    machine_pretend();
    test_open(MPI_THREAD_SINGLE);
    pipes_open();
    MPI_Comm_split(WORLD, rank / 2, 0, &pair);
    MPI_Buffer_attach(attached, sizeof attached);
    for (manner = WAITS; manner < MANNERS; manner++) {
        /* Ranks that outnumber their cores wait in another way, so one larger job repeats the cases for two. */
        if (size == 2 || !getenv("GODWIT_ALGORITHMS"))
            test_pair();
        test_collectives();
    }
    pipe_barrier();
    MPI_Comm_free(&pair);
    return MPI_Finalize();
}
