/*
 * On a node, a put or a get that is flushed alone is a single copy into a created window. Several under one flush are
 * messages. Where the kernel refuses single copies, only the bytes are checked.
 *
 * run: 2
 * run: 2 GODWIT_SINGLE_COPY=off
 */
#include "counters.h"

#include <sys/uio.h>

enum { TARGET = 1, UNIT = 4, LONGEST = 4 << 10, BYTES = 4 * LONGEST, GUARD = 64 };

static char memory[GUARD + BYTES + GUARD], model[sizeof memory], out[BYTES], in[BYTES];
static MPI_Win window;
static bool may_copy;

static bool copies_are_allowed(void)
{
    struct {
        pid_t pid;
        char *address;
    } target = {getpid(), memory};
    char byte;
    struct iovec here = {&byte, 1};

    MPI_Bcast(&target, sizeof target, MPI_BYTE, TARGET, WORLD);
    return !getenv("GODWIT_SINGLE_COPY") &&
           process_vm_readv(target.pid, &here, 1, &(struct iovec){target.address, 1}, 1, 0) == 1 &&
           process_vm_writev(target.pid, &here, 1, &(struct iovec){target.address, 1}, 1, 0) == 1;
}

static void put(int at, int bytes)
{
    static char serial;

    for (int i = 0; i < bytes; i++)
        model[GUARD + at + i] = out[at + i] = (char)(serial + i % 251);
    serial++;
    MPI_Put(out + at, bytes, MPI_BYTE, TARGET, at / UNIT, bytes, MPI_BYTE, window);
}

static void get_and_flush(int at, int bytes)
{
    MPI_Get(in, bytes, MPI_BYTE, TARGET, at / UNIT, bytes, MPI_BYTE, window);
    MPI_Win_flush(TARGET, window);
    CHECK(!memcmp(in, model + GUARD + at, (size_t)bytes));
}

static long long copies_for_lone_pair(int at, int bytes)
{
    struct counter copies = counter_start("single_copies"), messages = counter_start("messages_sent");

    put(at, bytes);
    MPI_Win_flush(TARGET, window);
    get_and_flush(at, bytes);

    long long copied = counter_end(copies);

    CHECK_EQUAL(counter_end(messages) == 0, copied == 2);
    return copied;
}

static void test_lone_accesses_are_copies(void)
{
    /* The first flush shows the program's habit, and its answer the target's part. */
    put(0, 1);
    MPI_Win_flush(TARGET, window);
    CHECK_EQUAL(copies_for_lone_pair(0, 1), 2 * may_copy);
    CHECK_EQUAL(copies_for_lone_pair(3 * UNIT, 101), 2 * may_copy);
    CHECK_EQUAL(copies_for_lone_pair(BYTES - LONGEST, LONGEST), 2 * may_copy);
    CHECK_EQUAL(copies_for_lone_pair(UNIT, LONGEST + 1), 0);
}

static void test_accesses_that_share_a_flush_are_messages(void)
{
    /* Only the very first is taken for a lone one. */
    for (int round = 0; round < 3; round++) {
        struct counter copies = counter_start("single_copies");

        for (int at = 0; at < 800; at += 100)
            put(at, 100);
        MPI_Win_flush(TARGET, window);
        CHECK_EQUAL(counter_end(copies), may_copy && !round);
    }
    get_and_flush(0, 800);
}

static void test_ranges_are_checked(void)
{
    static const MPI_Aint displacements[] = {BYTES / UNIT - 1, BYTES / UNIT, (MPI_Aint)1 << 62};

    MPI_Win_set_errhandler(window, MPI_ERRORS_RETURN);
    memset(out, 1, BYTES);
    for (int i = 0; i < 2 * COUNT_OF(displacements); i++) {
        CHECK_EQUAL(copies_for_lone_pair(0, 8), 2 * may_copy);

        int code = i % 2 ? MPI_Get(in, UNIT + 1, MPI_BYTE, TARGET, displacements[i / 2], UNIT + 1, MPI_BYTE, window)
                         : MPI_Put(out, UNIT + 1, MPI_BYTE, TARGET, displacements[i / 2], UNIT + 1, MPI_BYTE, window);

        CHECK_CLASS(code ? code : MPI_Win_flush(TARGET, window), MPI_ERR_RMA_RANGE);
    }
}

int main(void)
{
    test_open(MPI_THREAD_SINGLE);
    may_copy = copies_are_allowed();
    MPI_Win_create(memory + GUARD, rank == TARGET ? BYTES : 2 * GUARD, rank == TARGET ? UNIT : 1, MPI_INFO_NULL, WORLD,
                   &window);
    if (rank != TARGET) {
        MPI_Win_lock(MPI_LOCK_SHARED, TARGET, 0, window);
        test_lone_accesses_are_copies();
        test_accesses_that_share_a_flush_are_messages();
        test_ranges_are_checked();
        MPI_Win_unlock(TARGET, window);
    }
    MPI_Win_free(&window);
    MPI_Bcast(model, sizeof model, MPI_BYTE, !TARGET, WORLD);
    CHECK(rank != TARGET || !memcmp(memory, model, sizeof memory));
    return MPI_Finalize();
}
