/*
 * Passive-target operations need no call by their target, proved with no clock: the target is blocked on a pipe, which
 * the origin writes only when it is done. With GODWIT_PROGRESS=manual this hangs.
 *
 * run: 3 +threads
 * run: 3 GODWIT_SINGLE_COPY=off
 * run: 3 GODWIT_PROGRESS=offload
 */
#include "outside.h"
#include "window.h"

#include <sys/mman.h>

/* On mixed nodes the target has the rival for a neighbour, and the origin is elsewhere. */
enum { TARGET, ORIGIN, RIVAL };
enum { BULK = 100000, LONG_BYTES = 2 << 20 };

static struct window window, beside;
static int sent[BULK], got[BULK];

static void access_every_way(int count, MPI_Datatype type, int type_count)
{
    MPI_Aint at = window.starts[TARGET];
    MPI_Request request;
    int old, done = 0;

    for (int i = 0; i < count; i++)
        sent[i] = i + count;
    MPI_Win_lock(MPI_LOCK_EXCLUSIVE, TARGET, 0, window.handle);
    MPI_Put(sent, count, MPI_INT, TARGET, at, type_count, type, window.handle);
    MPI_Win_flush(TARGET, window.handle);
    MPI_Accumulate(sent, count, MPI_INT, TARGET, at, type_count, type, MPI_SUM, window.handle);
    MPI_Fetch_and_op(NULL, &old, MPI_INT, TARGET, at, MPI_NO_OP, window.handle);
    MPI_Win_unlock(TARGET, window.handle);
    CHECK_EQUAL(old, 2 * count);

    MPI_Win_lock(MPI_LOCK_SHARED, TARGET, 0, window.handle);
    MPI_Rget(got, count, MPI_INT, TARGET, at, type_count, type, window.handle, &request);
    while (!done)
        MPI_Test(&request, &done, MPI_STATUS_IGNORE);
    for (int i = 0; i < count; i++)
        CHECK_EQUAL(got[i], 2 * sent[i]);
    MPI_Win_unlock(TARGET, window.handle);
}

static void test_absent_target(void)
{
    MPI_Datatype spaced;

    case_begin("operations on an absent target, on a window from %s", flavor_names[window.flavor]);
    MPI_Type_vector(BULK, 1, 2, MPI_INT, &spaced);
    MPI_Type_commit(&spaced);
    pipe_barrier();
    if (rank == ORIGIN) {
        access_every_way(1, MPI_INT, 1);
        access_every_way(BULK, MPI_INT, BULK);
        access_every_way(BULK, spaced, 1);
    }
    pipe_barrier();
    MPI_Type_free(&spaced);
}

/* The rival is asleep in the line for the lock when it is released, and the target is away throughout. */
static void test_handing_over(int holder, int rival)
{
    MPI_Aint at = window.starts[TARGET];
    int value = 7 + holder;

    case_begin("rank %d handing a lock to rank %d, on a window from %s", holder, rival, flavor_names[window.flavor]);
    if (rank == holder)
        MPI_Win_lock(MPI_LOCK_EXCLUSIVE, TARGET, 0, window.handle);
    pipe_barrier();
    if (rank == holder) {
        pipe_await(rival);
        await_sleep(peers[rival].pid);
        MPI_Put(&value, 1, MPI_INT, TARGET, at, 1, MPI_INT, window.handle);
        MPI_Win_unlock(TARGET, window.handle);
    } else if (rank == rival) {
        bool remote = node_of(rival) != node_of(TARGET);

        if (!remote)
            pipe_tell(holder);
        MPI_Win_lock(MPI_LOCK_SHARED, TARGET, 0, window.handle);
        MPI_Get(got, 1, MPI_INT, TARGET, at, 1, MPI_INT, window.handle);
        /* Neither call waits for a rank on another node. After a round trip its server has surely seen them. */
        if (remote) {
            MPI_Win_lock(MPI_LOCK_EXCLUSIVE, TARGET, 0, beside.handle);
            MPI_Win_unlock(TARGET, beside.handle);
            pipe_tell(holder);
        }
        MPI_Win_unlock(TARGET, window.handle);
        CHECK_EQUAL(got[0], value);
    }
    pipe_barrier();
}

static char *long_buffer;

static void stall(int signal_number)
{
    (void)signal_number;
    pipe_tell(ORIGIN);
    pipe_await(ORIGIN);
    mprotect(long_buffer, LONG_BYTES, PROT_READ | PROT_WRITE);
}

/* A page fault holds the target up in the middle of a long operation on its own memory. */
static void test_target_in_a_long_operation(void)
{
    struct window own = window_open(ALLOCATE, LONG_BYTES);
    struct sigaction usual;

    long_buffer = mmap(NULL, LONG_BYTES, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    sigaction(SIGSEGV, &(struct sigaction){.sa_handler = stall}, &usual);
    MPI_Win_lock_all(0, own.handle);
    for (int kind = 0; kind < 3; kind++) {
        case_begin("serving during long operation %d", kind);
        mprotect(long_buffer, LONG_BYTES, PROT_NONE);
        if (rank == TARGET && kind == 0) {
            MPI_Put(long_buffer, LONG_BYTES, MPI_BYTE, TARGET, 0, LONG_BYTES, MPI_BYTE, own.handle);
        } else if (rank == TARGET && kind == 1) {
            MPI_Get(long_buffer, LONG_BYTES, MPI_BYTE, TARGET, 0, LONG_BYTES, MPI_BYTE, own.handle);
        } else if (rank == TARGET) {
            MPI_Accumulate(long_buffer, LONG_BYTES, MPI_BYTE, TARGET, 0, LONG_BYTES, MPI_BYTE, MPI_BOR, own.handle);
        } else if (rank == ORIGIN) {
            pipe_await(TARGET);
            MPI_Win_lock(MPI_LOCK_EXCLUSIVE, TARGET, 0, beside.handle);
            MPI_Win_unlock(TARGET, beside.handle);
            pipe_tell(TARGET);
        }
    }
    MPI_Win_unlock_all(own.handle);
    sigaction(SIGSEGV, &usual, NULL);
    munmap(long_buffer, LONG_BYTES);
    window_close(&own);
}

int main(void)
{
    offload_to_last_cpu();
    test_open(MPI_THREAD_SINGLE);
    pipes_open();
    beside = window_open(CREATE, 1);
    for (enum flavor flavor = CREATE; flavor < FLAVORS && flavor_possible(flavor); flavor++) {
        window = window_open(flavor, 2 * sizeof sent);
        test_absent_target();
        for (int holder = 0; holder < 3; holder++)
            for (int step = 1; step < 3; step++)
                test_handing_over(holder, (holder + step) % 3);
        window_close(&window);
    }
    test_target_in_a_long_operation();
    window_close(&beside);
    return MPI_Finalize();
}
