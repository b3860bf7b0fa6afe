/* MPICH and its kin give themselves away by speaking PMI. Open MPI, or any MPI without its variables, tells nobody and
 * runs as a job of one rank. So while a rank has not opened MPI, its processes are sampled for another MPI's code. */
#include "cmd/mpiexec/foreign.h"

#include "base/clock.h"
#include "base/text.h"
#include "boot/store.h"
#include "cmd/mpiexec/descendants.h"
#include "cmd/mpiexec/environment.h"
#include "cmd/mpiexec/loop.h"
#include "cmd/mpiexec/placement.h"
#include "cmd/mpiexec/server.h"

#include <fcntl.h>
#include <limits.h>
#include <stdio.h>
#include <unistd.h>

enum {
    FIRST_PAUSE = 20 * MILLISECOND,
    USUAL_PAUSE = 100 * MILLISECOND,
    PAUSES_PER_COST = 100, /* so that a job which never opens MPI loses 1% of one core */
    MARK_LIMIT = 64,
};

/* A file that holds both, such as mpiexec, is Godwit's. */
enum holding { HOLDS_NO_MPI, HOLDS_OTHER, HOLDS_GODWIT };

/* Texts that only an MPI's own code has, and that stripping keeps. */
static const struct {
    const char *text;
    enum holding holding;
} marks[] = {
    {"mpi_init:startup:internal-failure", HOLDS_OTHER}, /* Open MPI */
    {"**mpi_init", HOLDS_OTHER},                        /* MPICH, and all that derive from it */
    {"PMI_GODWIT", HOLDS_GODWIT},
};

static struct foreign found;

static enum holding file_search(int fd, off_t end)
{
    static char piece[1 << 16];
    enum holding holding = HOLDS_NO_MPI;
    ssize_t length;

    for (off_t at = 0; at < end && (length = pread(fd, piece, sizeof piece, at)) > 0; at += sizeof piece - MARK_LIMIT)
        for (size_t i = 0; i < COUNT_OF(marks); i++)
            if (memmem(piece, (size_t)length, marks[i].text, strlen(marks[i].text)))
                holding = MAX(holding, marks[i].holding);
    return holding;
}

/* The lines of /proc/PID/maps that name one file. */
struct mapped_file {
    char identity[MARK_LIMIT], path[PATH_MAX];
    off_t end; /* of what is mapped, which leaves out debugging information */
    bool has_code;
};

static enum holding file_examine(pid_t pid, const struct mapped_file *file)
{
    static struct store known;

    if (!store_get(&known, file->identity)) {
        char *path = text_format("/proc/%d/root%s", pid, file->path);
        int fd = open(path, O_RDONLY | O_CLOEXEC);

        free(path);
        if (fd < 0)
            return HOLDS_NO_MPI;
        store_put(&known, file->identity, (char[]){(char)('0' + file_search(fd, file->end)), '\0'});
        close(fd);
    }
    return *store_get(&known, file->identity) - '0';
}

/* A line reads "START-END PERMISSIONS OFFSET DEVICE INODE PATH". False at the end of the list. */
static bool mapping_read(FILE *maps, struct mapped_file *file)
{
    char line[2 * PATH_MAX], *rest;

    do
        if (!fgets(line, sizeof line, maps))
            return false;
    while (!strchr(line, '/'));

    unsigned long start = strtoul(line, &rest, 16), length = strtoul(rest + 1, &rest, 16) - start;
    const char *path = strchr(line, '/');

    file->has_code = rest[strlen(" rw")] == 'x';
    file->end = (off_t)(strtoul(rest + strlen(" rwxp"), &rest, 16) + length);
    snprintf(file->identity, sizeof file->identity, "%.*s", (int)(path - rest), rest);
    snprintf(file->path, sizeof file->path, "%.*s", (int)strcspn(path, "\n"), path);
    return true;
}

static void program_name(pid_t pid, char program[PATH_MAX])
{
    char *link = text_format("/proc/%d/exe", pid);
    ssize_t length = readlink(link, program, PATH_MAX - 1);

    program[MAX(length, 0)] = '\0';
    free(link);
}

/* Examines the libraries with "mpi" in their names. The program, which may be large, is read only if they tell nothing.
 * `culprit` gets the file that decided, or else the program. */
static enum holding process_examine(pid_t pid, char culprit[PATH_MAX])
{
    char *name = text_format("/proc/%d/maps", pid);
    FILE *maps = fopen(name, "re");
    struct mapped_file file = {0}, next = {0}, program = {0};
    enum holding holding = HOLDS_NO_MPI;

    free(name);
    program_name(pid, culprit);
    for (bool goes_on = maps; goes_on && !holding;) {
        goes_on = mapping_read(maps, &next);
        if (goes_on && !strcmp(next.path, file.path)) {
            file.has_code |= next.has_code;
            file.end = MAX(file.end, next.end);
            continue;
        }
        if (file.has_code && !strcmp(file.path, culprit))
            program = file;
        else if (file.has_code && strstr(basename(file.path), "mpi") && (holding = file_examine(pid, &file)))
            memcpy(culprit, file.path, PATH_MAX);
        file = next;
    }
    if (maps)
        fclose(maps);
    return holding || !program.has_code ? holding : file_examine(pid, &program);
}

void foreign_check_client(int rank, pid_t pid)
{
    char culprit[PATH_MAX];

    if (environment_swaps() && !found.file && process_examine(pid, culprit) != HOLDS_GODWIT)
        found =
            (struct foreign){rank, memory_string(*culprit ? culprit : placement.places[rank].program->arguments[0])};
}

static bool rank_is_undecided(int rank)
{
    return clients[rank].state == CLIENT_NEW && clients[rank].rank_pid;
}

/* What a program of Godwit's starts is its own affair, and another mpiexec judges its own job. */
static void processes_sample(void)
{
    struct process *list;
    size_t count = descendants_list(&list, false);
    int *ranks = memory_zeroed(count + 1, sizeof *ranks);
    char culprit[PATH_MAX];

    for (size_t at = 0; at < count && !found.file; at++) {
        ranks[at] = NO_RANK;
        for (size_t earlier = 0; earlier < at; earlier++)
            if (list[earlier].pid == list[at].parent)
                ranks[at] = ranks[earlier];
        for (int i = 0; i < placement.own_count; i++)
            if (clients[placement.own_ranks[i]].rank_pid == list[at].pid && rank_is_undecided(placement.own_ranks[i]))
                ranks[at] = placement.own_ranks[i];

        enum holding holding = ranks[at] == NO_RANK ? HOLDS_NO_MPI : process_examine(list[at].pid, culprit);

        if (holding == HOLDS_OTHER)
            found = (struct foreign){ranks[at], memory_string(culprit)};
        else if (holding == HOLDS_GODWIT)
            ranks[at] = NO_RANK;
    }
    free(ranks);
    free(list);
}

struct foreign foreign_find(void)
{
    static int64_t first_time, due_time;
    bool any_is_undecided = false;

    for (int i = 0; i < placement.own_count; i++)
        any_is_undecided |= rank_is_undecided(placement.own_ranks[i]);
    if (found.file || !any_is_undecided || !environment_swaps())
        return found;
    if (!first_time) {
        first_time = clock_now();
        due_time = first_time + FIRST_PAUSE;
    }
    while (!found.file && loop_due(due_time)) {
        clock_t before = clock();

        processes_sample();

        int64_t cost = (clock() - before) * (SECOND / CLOCKS_PER_SEC), now = clock_now();

        /* Most programs start early, and a short one must not fall between two samples. */
        due_time = now + MIN(FIRST_PAUSE + (now - first_time) / 8, MAX(USUAL_PAUSE, PAUSES_PER_COST * cost));
    }
    return found;
}
