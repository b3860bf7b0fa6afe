#include "transport/shm/shared_memory.h"

#include "base/descriptor.h"
#include "base/error.h"

#include <errno.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/shm.h>
#include <unistd.h>

static int create_segment(struct shared_memory *memory, size_t bytes)
{
    memory->id = shmget(IPC_PRIVATE, bytes, IPC_CREAT | SHM_NORESERVE | 0600);

    void *anchor = memory->id < 0 ? MAP_FAILED : shmat(memory->id, NULL, SHM_RDONLY);
    int cause = errno;

    /* Linux lets others attach until the last has detached. */
    if (memory->id >= 0)
        shmctl(memory->id, IPC_RMID, NULL);
    if (anchor == MAP_FAILED)
        return FAIL(ERR_NO_MEM,
                    "%zu bytes of shared memory are more than ulimit -f allows, and a System V segment failed too: %s. "
                    "Raise ulimit -f, or kernel.shmmax.",
                    bytes, strerror(cause));
    memory->anchor = anchor;
    return OK;
}

int shared_memory_create(struct shared_memory *memory, size_t bytes)
{
    struct rlimit file_size;

    *memory = NO_SHARED_MEMORY;
    getrlimit(RLIMIT_FSIZE, &file_size);
    if (bytes > file_size.rlim_cur)
        return create_segment(memory, bytes);
    memory->file = AVOIDING_STDIO(memfd_create("godwit", MFD_CLOEXEC));
    if (memory->file < 0 || TEMP_FAILURE_RETRY(ftruncate(memory->file, (off_t)bytes)) != 0)
        return FAIL(ERR_NO_MEM, "cannot make %zu bytes of shared memory: %s. Check ulimit -n.", bytes, strerror(errno));
    return OK;
}

/* In another IPC namespace the number would name another segment, or none. */
static bool segment_is_in_reach(int id, size_t bytes)
{
    struct shmid_ds facts;

    return shmctl(id, IPC_STAT, &facts) == 0 && facts.shm_segsz == bytes && facts.shm_perm.mode & SHM_DEST;
}

int shared_memory_map(const struct shared_memory *memory, size_t bytes, void **start)
{
    void *base;

    if (memory->file >= 0)
        base = mmap(*start, bytes, PROT_READ | PROT_WRITE, MAP_SHARED | (*start ? MAP_FIXED : 0), memory->file, 0);
    else if (segment_is_in_reach(memory->id, bytes))
        base = shmat(memory->id, *start, *start ? SHM_REMAP : 0);
    else
        return FAIL(ERR_OTHER, "cannot find the node's shared memory. Raise ulimit -f, or run the ranks of a node in "
                               "one IPC namespace.");
    if (base == MAP_FAILED)
        return FAIL(ERR_NO_MEM, "cannot map %zu bytes of shared memory: %s. Check ulimit -v.", bytes, strerror(errno));
    *start = base;
    return OK;
}

void shared_memory_close(struct shared_memory *memory)
{
    if (memory->file >= 0)
        close(memory->file);
    if (memory->anchor)
        shmdt(memory->anchor);
    *memory = NO_SHARED_MEMORY;
}
