/* `registrations CASE...`, on two ranks: long messages from and into memory that changes under a registration.
 *
 * It stands between libfabric and libibverbs, to count the registrations. TEST_UNCACHED says that none should be
 * reused. TEST_OLD_KERNEL hides RDMA's netlink, from which libibverbs learns that fork copies registered pages. */
#include "../mpi/check.h"

#include <dlfcn.h>
#include <errno.h>
#include <fcntl.h>
#include <linux/netlink.h>
#include <malloc.h>
#include <poll.h>
#include <pthread.h>
#include <stdatomic.h>
#include <sys/mman.h>
#include <sys/shm.h>
#include <sys/socket.h>
#include <sys/wait.h>

#define INTERPOSED __attribute__((visibility("default")))

/* Longer than rxm ever copies. */
enum { BYTES = 320 << 10, WORDS = BYTES / sizeof(int), BOTH = PROT_READ | PROT_WRITE };

static int *_Atomic counted;
static atomic_int registrations;
static atomic_bool delays_events;
static int wrong_words;

static void *verbs_call(const char *name, const void *address, size_t bytes)
{
    registrations += address == counted && bytes == BYTES;
    return dlsym(dlopen("libibverbs.so.1", RTLD_NOW | RTLD_NOLOAD), name);
}

INTERPOSED void *ibv_reg_mr_iova2(void *domain, void *address, size_t bytes, uint64_t iova, unsigned access);
void *ibv_reg_mr_iova2(void *domain, void *address, size_t bytes, uint64_t iova, unsigned access)
{
    __typeof__(ibv_reg_mr_iova2) *call = verbs_call(__func__, address, bytes);

    return call(domain, address, bytes, iova, access);
}

/* libibverbs's header calls either. */
INTERPOSED void *ibv_reg_mr(void *domain, void *address, size_t bytes, int access);
void *ibv_reg_mr(void *domain, void *address, size_t bytes, int access)
{
    return ibv_reg_mr_iova2(domain, address, bytes, (uintptr_t)address, (unsigned)access);
}

INTERPOSED int socket(int domain, int type, int protocol)
{
    if (domain != AF_NETLINK || protocol != NETLINK_RDMA || !getenv("TEST_OLD_KERNEL"))
        return (int)syscall(SYS_socket, domain, type, protocol);
    errno = EPROTONOSUPPORT;
    return -1;
}

static bool is_userfaultfd(int descriptor)
{
    char path[64], target[64] = "";

    snprintf(path, sizeof path, "/proc/self/fd/%d", descriptor);
    return readlink(path, target, sizeof target - 1) > 0 && strstr(target, "userfaultfd");
}

/* The delay has an end, since the thread that asked for it may itself have to wait for the reader of the events. */
INTERPOSED int poll(struct pollfd *fds, nfds_t nfds, int timeout)
{
    struct timespec span = {timeout / 1000, timeout % 1000 * 1000000L};
    int ready = ppoll(fds, nfds, timeout < 0 ? NULL : &span, NULL);

    for (int naps = 0; ready > 0 && delays_events && naps < 500 && is_userfaultfd(fds->fd); naps++)
        usleep(10000);
    return ready;
}

static int *map(void *address, size_t bytes, int flags)
{
    int *words = mmap(address, bytes, BOTH, MAP_PRIVATE | MAP_ANONYMOUS | flags, -1, 0);

    CHECK(words != MAP_FAILED && (!address || words == address));
    return words;
}

/* Each rank sends in turn. No word is ever sent twice. */
static void exchange(int *words)
{
    static int next = 1;

    for (int sender = 0; sender < 2; sender++, next += WORDS) {
        for (int i = 0; i < WORDS; i++)
            words[i] = rank == sender ? next + i : 0;
        if (rank == sender)
            MPI_Send(words, WORDS, MPI_INT, 1 - rank, 0, WORLD);
        else
            MPI_Recv(words, WORDS, MPI_INT, 1 - rank, 0, WORLD, MPI_STATUS_IGNORE);
        for (int i = 0; i < WORDS; i++)
            wrong_words += words[i] != next + i;
    }
}

static int *registered(void)
{
    int *words = map(NULL, BYTES, 0);

    exchange(words);
    return words;
}

/* Of eight messages. */
static void check_reuse(int *words)
{
    counted = words;
    registrations = 0;
    for (int round = 0; round < 4; round++)
        exchange(words);
    if (getenv("TEST_UNCACHED"))
        CHECK(registrations >= 8);
    else
        CHECK_EQUAL(registrations, 1);
    counted = NULL;
}

static void test_reuse(void)
{
    static int statics[2 * WORDS];
    int automatic[WORDS], *words = map(NULL, BYTES, 0);

    check_reuse(words);
    check_reuse(map(words, BYTES, MAP_FIXED));
    check_reuse(statics + WORDS);
    check_reuse(automatic);
    CHECK((words = malloc(BYTES)));
    check_reuse(words);
    free(words);
}

static void test_munmap(void)
{
    int *words = registered();

    CHECK_EQUAL(munmap(words, BYTES), 0);
    exchange(map(words, BYTES, MAP_FIXED_NOREPLACE));
    exchange(map(words, BYTES, MAP_FIXED));
    map((char *)words + BYTES - getpagesize(), (size_t)getpagesize(), MAP_FIXED);
    exchange(words);
}

static void test_system_call(void)
{
    int *words = registered();

    CHECK_EQUAL(syscall(SYS_munmap, words, (size_t)BYTES), 0);
    exchange(map(words, BYTES, MAP_FIXED_NOREPLACE));
}

static void test_madvise(void)
{
    int *words = registered();

    CHECK_EQUAL(madvise(words, BYTES, MADV_DONTNEED), 0);
    exchange(words);
}

/* More than the monitor can list one by one, with no call of MPI among them. */
static void test_many_changes(void)
{
    int *other = registered(), *words = registered();

    for (int round = 0; round < 400; round++)
        CHECK_EQUAL(madvise(round == 200 ? words : other, BYTES, MADV_DONTNEED), 0);
    exchange(words);
}

static void test_free(void)
{
    mallopt(M_MMAP_THRESHOLD, BYTES / 2);
    for (int round = 0; round < 3; round++) {
        int *words = malloc(BYTES);

        CHECK(words);
        exchange(words);
        free(words);
    }
}

static void test_realloc(void)
{
    int *words = NULL;

    for (size_t parts = 1; parts <= 16; parts *= 4) {
        int *grown = realloc(words, parts * BYTES), *other = malloc(BYTES);

        CHECK(grown && other);
        words = grown;
        exchange(words);
        exchange(words + (parts - 1) * WORDS);
        exchange(other);
        free(other);
    }
    free(words);
}

static void test_brk(void)
{
    size_t page = (size_t)getpagesize();

    sbrk((intptr_t)(-(uintptr_t)sbrk(0) % page));

    int *words = sbrk(BYTES);

    exchange(words);
    CHECK(sbrk(-BYTES) == words + WORDS && sbrk(BYTES) == words);
    exchange(words);
}

static void test_mremap_away(void)
{
    int *words = registered(), *place = map(NULL, BYTES, 0);

    CHECK(mremap(words, BYTES, BYTES, MREMAP_MAYMOVE | MREMAP_FIXED, place) == place);
    exchange(map(words, BYTES, MAP_FIXED_NOREPLACE));
    exchange(place);
}

static void test_mremap_onto(void)
{
    int *words = registered();

    CHECK(mremap(map(NULL, BYTES, 0), BYTES, BYTES, MREMAP_MAYMOVE | MREMAP_FIXED, words) == words);
    exchange(words);
}

/* A mapping of which a part was sent is still one mapping, and both the program and the kernel can touch new pages. */
static void test_mremap_growth(void)
{
    int *words = map(NULL, 3L * BYTES, 0), zeros = open("/dev/zero", O_RDONLY);

    exchange(words + WORDS);
    CHECK((words = mremap(words, 3L * BYTES, 5L * BYTES, MREMAP_MAYMOVE)) != MAP_FAILED);
    CHECK_EQUAL(read(zeros, words + 4L * WORDS, BYTES), BYTES);
    exchange(words + 3L * WORDS);
    close(zeros);
}

static void test_truncation(void)
{
    int file = memfd_create("words", 0), *words = mmap(NULL, BYTES, BOTH, MAP_SHARED, file, 0);

    for (int round = 0; round < 2; round++) {
        CHECK(ftruncate(file, 0) == 0 && ftruncate(file, BYTES) == 0);
        exchange(words);
    }
    close(file);
}

static void test_shmdt(void)
{
    int segment = shmget(IPC_PRIVATE, BYTES, 0600), *words = shmat(segment, NULL, 0);

    CHECK_EQUAL(shmctl(segment, IPC_RMID, NULL), 0);
    exchange(words);
    CHECK_EQUAL(shmdt(words), 0);
    exchange(map(words, BYTES, MAP_FIXED_NOREPLACE));
}

static void *unmap(void *words)
{
    CHECK_EQUAL(munmap(words, BYTES), 0);
    return NULL;
}

/* One thread gets the address while the other is still in munmap. */
static void test_threads(void)
{
    int *words = registered();
    pthread_t thread;

    delays_events = true;
    CHECK_EQUAL(pthread_create(&thread, NULL, unmap, words), 0);
    while (mmap(words, BYTES, BOTH, MAP_PRIVATE | MAP_ANONYMOUS | MAP_FIXED_NOREPLACE, -1, 0) != words)
        usleep(1000);
    exchange(words);
    delays_events = false;
    pthread_join(thread, NULL);
}

struct child {
    pid_t id;
    int leash;
};

/* It waits to be let go, and then checks that the parent's later messages have not reached its copy of the words. */
static struct child child_start(const int *words)
{
    int ends[2], first = words[0];

    CHECK_EQUAL(pipe(ends), 0);

    pid_t id = fork();

    CHECK(id >= 0);
    if (id == 0) {
        close(ends[1]);
        _exit(read(ends[0], &(char){0}, 1) != 0 || words[0] != first || words[WORDS - 1] != first + WORDS - 1);
    }
    close(ends[0]);
    return (struct child){id, ends[1]};
}

static int child_status(struct child child)
{
    int status = -1;

    close(child.leash);
    waitpid(child.id, &status, 0);
    return status;
}

static void test_fork(void)
{
    int *words = registered();
    struct child child = child_start(words);

    exchange(words);
    CHECK_EQUAL(child_status(child), 0);
    exchange(words);
    CHECK_EQUAL(system("exit 0"), 0); /* NOLINT(cert-env33-c) */
    exchange(words);
}

/* Only on an old kernel, where the provider's own buffers would be lost to the parent otherwise. */
static void test_kept_from_children(void)
{
    FILE *maps = fopen("/proc/self/smaps", "r");
    char line[512];
    size_t kilobytes = 0, kept = 0;

    while (fgets(line, sizeof line, maps)) {
        if (!strncmp(line, "Size:", 5))
            kilobytes = strtoul(line + 5, NULL, 10);
        if (!strncmp(line, "VmFlags:", 8) && strstr(line, " dc ") && !strstr(line, " sh "))
            kept += kilobytes;
    }
    fclose(maps);
    CHECK_EQUAL(kept > 1024, getenv("TEST_OLD_KERNEL") != NULL);
}

static const struct {
    const char *name;
    void (*run)(void);
} cases[] = {
    {"reuse", test_reuse},
    {"munmap", test_munmap},
    {"system_call", test_system_call},
    {"madvise", test_madvise},
    {"many_changes", test_many_changes},
    {"free", test_free},
    {"realloc", test_realloc},
    {"brk", test_brk},
    {"mremap_away", test_mremap_away},
    {"mremap_onto", test_mremap_onto},
    {"mremap_growth", test_mremap_growth},
    {"truncation", test_truncation},
    {"shmdt", test_shmdt},
    {"threads", test_threads},
    {"fork", test_fork},
    {"kept_from_children", test_kept_from_children},
};

static bool is_chosen(const char *name, char **names)
{
    while (*names && strcmp(*names, name) && strcmp(*names, "all"))
        names++;
    return *names;
}

int main(int argc, char **argv)
{
    int failures = 0;

    test_open(MPI_THREAD_FUNNELED);
    CHECK(size == 2 && argc > 1);
    MPI_Barrier(WORLD);
    for (int at = 0; at < COUNT_OF(cases); at++) {
        if (!is_chosen(cases[at].name, argv + 1))
            continue;
        wrong_words = 0;
        cases[at].run();
        MPI_Allreduce(MPI_IN_PLACE, &wrong_words, 1, MPI_INT, MPI_SUM, WORLD);
        if (rank == 0)
            dprintf(STDOUT_FILENO, "%s: %d wrong words\n", cases[at].name, wrong_words);
        failures += wrong_words > 0;
    }

    /* Unmapping waits for nobody once MPI is closed, even with a child alive. */
    int *words = registered();
    struct child child = child_start(words);

    MPI_Finalize();
    return munmap(words, BYTES) != 0 || child_status(child) != 0 || failures;
}
