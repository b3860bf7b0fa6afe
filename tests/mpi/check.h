/* What every MPI test shares. A failed check names itself and aborts the job. */
#pragma once

#include <mpi.h>
#include <stdbool.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/syscall.h>
#include <unistd.h>

#define WORLD MPI_COMM_WORLD
#define COUNT_OF(array) ((int)(sizeof(array) / sizeof *(array)))

static int rank, size;

static inline _Noreturn void check_failed(const char *file, int line, const char *text)
{
    fprintf(stderr, "%s:%d: rank %d: failed: %s\n", file, line, rank, text);
    MPI_Abort(WORLD, 1);
    abort();
}

static inline void check_equal(const char *file, int line, const char *text, long long got, long long wanted)
{
    if (got == wanted)
        return;
    fprintf(stderr, "rank %d: got %lld, wanted %lld\n", rank, got, wanted);
    check_failed(file, line, text);
}

static inline int class_of(int code)
{
    int found = -1;

    MPI_Error_class(code, &found);
    return found;
}

#define CHECK(condition) ((condition) ? (void)0 : check_failed(__FILE__, __LINE__, #condition))
#define CHECK_EQUAL(got, wanted) check_equal(__FILE__, __LINE__, #got, (long long)(got), (long long)(wanted))
#define CHECK_CLASS(call, wanted) CHECK_EQUAL(class_of(call), wanted)

/* `getter` is MPI_Comm_get_name or one of its kin. */
#define CHECK_NAME(getter, object, wanted) \
    do { \
        char name_[MPI_MAX_OBJECT_NAME]; \
        int length_; \
        getter(object, name_, &length_); \
        CHECK(strcmp(name_, wanted) == 0 && length_ == (int)strlen(wanted)); \
    } while (0)

/* With TEST_MACHINE set, the ranks seem to share 8 cores in 4 caches and 2 packages. Call it before MPI opens. */
static inline void machine_pretend(void)
{
    if (getenv("TEST_MACHINE"))
        setenv("HWLOC_SYNTHETIC", "package:2 l3:2 core:2 pu:1", true);
}

/* Opens MPI at that thread level. Errors stay fatal, so a call that is not checked cannot fail unseen. */
static inline void test_open(int level)
{
    int provided;

    MPI_Init_thread(NULL, NULL, level, &provided);
    MPI_Comm_rank(WORLD, &rank);
    MPI_Comm_size(WORLD, &size);
    CHECK(provided >= level);
}

/* glibc has gettid only since 2.30. */
static inline pid_t own_thread_id(void)
{
    return (pid_t)syscall(SYS_gettid);
}

/* The node that the test suite has put a rank of the world on. */
static inline int node_of(int member)
{
    const char *nodes = getenv("TEST_NODES");

    return nodes ? nodes[member] - '0' : 0;
}

enum { FABRIC_RECEIVES = 900 }; /* rxd has room for 992 or more, less Godwit's own */

/* Cancelling sends, the memory of unexpected messages and the number of posted receives are then the provider's. */
static inline bool fabric_matches(void)
{
    const char *matching = getenv("GODWIT_MATCHING");

    return matching && !strcmp(matching, "fabric");
}

static inline void errors_return(bool on)
{
    MPI_Comm_set_errhandler(WORLD, on ? MPI_ERRORS_RETURN : MPI_ERRORS_ARE_FATAL);
    MPI_Comm_set_errhandler(MPI_COMM_SELF, on ? MPI_ERRORS_RETURN : MPI_ERRORS_ARE_FATAL);
}
