/* Finds the copies of the common blocks that gold and lld leave in libraries.
 *
 * Where the program itself has the blocks or needs this library, the loader binds every library to the same ones, and
 * an address need only be compared. Otherwise each address is looked up among the copies, which are listed again
 * whenever a library has come or gone. */
#define DEFINES_SENTINELS
#include "fortran/sentinels.h"

#include "base/memory.h"

#include <dlfcn.h>
#include <link.h>
#include <pthread.h>

#define BLOCK_ROW(name) {#name, (char *)&(name), sizeof(name)},
static const struct {
    const char *name;
    char *address;
    size_t bytes;
} blocks[] = {COMMON_BLOCKS(BLOCK_ROW)};

struct copy {
    uintptr_t address;
    size_t block;
};

struct survey {
    uint64_t changes; /* to the set of libraries, up to then */
    struct copy *copies;
    size_t count;
};

struct names {
    char **list;
    size_t count;
};

bool sentinels_have_copies = true;
static pthread_mutex_t mutex = PTHREAD_MUTEX_INITIALIZER;
static struct survey latest;

static int changes_read(struct dl_phdr_info *library, size_t size, void *changes)
{
    (void)size;
    *(uint64_t *)changes = library->dlpi_adds + library->dlpi_subs;
    return 1;
}

/* dlopen may not be called from here. */
static int name_note(struct dl_phdr_info *library, size_t size, void *argument)
{
    struct names *names = argument;

    (void)size;
    names->list = memory_resize(names->list, names->count + 1, sizeof *names->list);
    names->list[names->count++] = memory_string(library->dlpi_name);
    return 0;
}

static void survey_add(struct survey *survey, char *address, size_t block)
{
    if (!address || address == blocks[block].address)
        return;
    for (size_t i = 0; i < survey->count; i++)
        if (survey->copies[i].address == (uintptr_t)address)
            return;
    survey->copies = memory_resize(survey->copies, survey->count + 1, sizeof *survey->copies);
    survey->copies[survey->count++] = (struct copy){(uintptr_t)address, block};
}

static struct survey survey_take(uint64_t changes)
{
    struct survey survey = {.changes = changes};
    struct names names = {0};

    dl_iterate_phdr(name_note, &names);
    for (size_t i = 0; i < names.count; i++) {
        void *library = dlopen(names.list[i], RTLD_LAZY | RTLD_NOLOAD);

        for (size_t block = 0; library && block < COUNT_OF(blocks); block++)
            survey_add(&survey, dlsym(library, blocks[block].name), block);
        if (library)
            dlclose(library);
        free(names.list[i]);
    }
    free(names.list);
    dlerror();
    return survey;
}

static bool blocks_are_global(void)
{
    void *program = dlopen(NULL, RTLD_LAZY);
    bool global = true;

    for (size_t block = 0; block < COUNT_OF(blocks); block++)
        global &= dlsym(program, blocks[block].name) == blocks[block].address;
    dlclose(program);
    dlerror();
    return global;
}

/* A library is not yet global while its constructors run, so one that was opened is never taken for the program's. */
static __attribute__((constructor(101))) void sentinels_publish(void)
{
    sentinels_have_copies = !blocks_are_global();
    MPI_F_STATUS_IGNORE = SENTINEL(status_ignore);
    MPI_F_STATUSES_IGNORE = SENTINEL(statuses_ignore);
    MPI_F08_STATUS_IGNORE = F08_SENTINEL(status_ignore);
    MPI_F08_STATUSES_IGNORE = F08_SENTINEL(statuses_ignore);
}

void *sentinel_original(const void *address)
{
    uint64_t changes = 0;

    dl_iterate_phdr(changes_read, &changes);
    pthread_mutex_lock(&mutex);
    if (latest.changes < changes) {
        /* Another thread may hold the loader's lock, and call MPI from a constructor. */
        pthread_mutex_unlock(&mutex);

        struct survey survey = survey_take(changes);

        pthread_mutex_lock(&mutex);
        free(latest.changes < changes ? latest.copies : survey.copies);
        if (latest.changes < changes)
            latest = survey;
    }
    for (const struct copy *copy = latest.copies; copy && copy < latest.copies + latest.count; copy++) {
        size_t offset = (uintptr_t)address - copy->address;

        if (offset < blocks[copy->block].bytes) {
            address = blocks[copy->block].address + offset;
            break;
        }
    }
    pthread_mutex_unlock(&mutex);
    return (void *)address;
}
