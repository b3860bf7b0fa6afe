/* Swaps Godwit into programs that were built for another MPI. mpiexec names this module in LD_AUDIT, so in each
 * process of the job the loader shows it every name that it is about to look for, and then every path that it tries.
 *
 * A soname of libraries.h that something was linked with is answered at once with Godwit's file, whether or not that
 * MPI is installed. A name given to dlopen may be one guess of several. So it is left to the loader's search, like any
 * other with "mpi" in it, and the soname of the file that is found decides. Either way Godwit takes that library's very
 * place, so symbols resolve in the order that the program was linked for.
 *
 * The module has no hook on symbols, which would slow calls between libraries. */
#include "base/audit.h"
#include "abi/audit/bare.h"
#include "abi/audit/libraries.h"
#include "abi/audit/library_file.h"
#include "abi/audit/static_tls.h"

#include <linux/limits.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <unistd.h>

#define HOOK __attribute__((visibility("default")))
#define ANY_MPI "libmpi.so"

/* By row of `libraries`. */
static struct served {
    char path[AUDIT_PATH_LIMIT + NAME_MAX];
    struct link_map *map; /* while this row has it loaded */
    char *loaders_name;   /* its l_name, which the loader will free, if that has been replaced */
} served[COUNT_OF(libraries)];

static char prefix[AUDIT_PATH_LIMIT];
static const struct library *named; /* the C library of the ABI that the user named */
static bool is_starting;

/* The loader searches for one name at a time. */
static struct search {
    const struct library *chosen;
    const struct library *fallback; /* for when the search finds no file */
    bool wants_neighbor, takes_any_mpi;
} search;

static const struct library *library_with_soname(const char *soname)
{
    for (size_t i = 0; i < COUNT_OF(libraries); i++)
        if (bare_equal(soname, libraries[i].soname))
            return &libraries[i];
    return NULL;
}

static const struct library *library_beginning_with(const char *name)
{
    for (size_t i = 0; i < COUNT_OF(libraries); i++) {
        const char *version = bare_after(libraries[i].soname, name);

        if (version && (!*version || (*version == '.' && bare_find(name, ".so"))))
            return &libraries[i];
    }
    return NULL;
}

static const struct library *library_of_abi(const char *abi)
{
    for (size_t i = 0; i < COUNT_OF(libraries) && abi; i++)
        if (bare_equal(abi, libraries[i].abi))
            return &libraries[i];
    return NULL;
}

/* The C library of the ABI that this process has, or NULL. */
static const struct library *library_in_use(void)
{
    for (size_t i = 0; i < COUNT_OF(libraries); i++)
        if (served[i].map)
            return library_of_abi(libraries[i].abi);
    return NULL;
}

static bool is_standard(const struct library *library)
{
    return bare_equal(library->abi, "standard");
}

/* The text of an entry of a loaded library's dynamic section. */
static const char *map_text(const struct link_map *map, const ElfW(Dyn) * entry)
{
    const ElfW(Dyn) *table = map->l_ld;

    while (table->d_tag != DT_STRTAB)
        table++;
    /* The loader has relocated the address, unless the section is read-only. */
    return (char *)(table->d_un.d_ptr + (table->d_un.d_ptr < map->l_addr ? map->l_addr : 0) + entry->d_un.d_val);
}

static bool map_needs(const struct link_map *map, const char *soname)
{
    for (const ElfW(Dyn) *entry = map->l_ld; entry && entry->d_tag; entry++)
        if (entry->d_tag == DT_NEEDED && bare_equal(map_text(map, entry), soname))
            return true;
    return false;
}

/* Choosing */

static const struct library *library_if_replaced(const struct library *library)
{
    return library && (library->role != LIBRARY_INNER || library_in_use() == library_of_abi(library->abi)) ? library
                                                                                                           : NULL;
}

static const struct library *choose_by_name(const char *name, const struct link_map *asker)
{
    const struct library *exact = library_with_soname(name), *likely = library_beginning_with(name);
    const struct library *in_use = library_in_use(), *expected = in_use ? in_use : named;

    if (!likely)
        return NULL;

    bool is_expected = library_of_abi(likely->abi) == expected;

    search.takes_any_mpi = bare_equal(name, ANY_MPI);
    search.fallback = is_expected || !in_use ? likely : NULL;
    search.wants_neighbor = !expected && likely->role == LIBRARY_MAIN && !is_standard(likely);
    if (search.takes_any_mpi)
        return expected;
    return exact && (is_expected || is_starting || map_needs(asker, name)) ? library_if_replaced(exact) : NULL;
}

/* An MPI that is on the search path under another name is the one that the program's other parts will need. So it
 * stands for libmpi.so, which only development packages have, and a guess at another ABI's name must fail. */
static void neighbor_look_for(const char *path)
{
    static char beside[PATH_MAX];
    struct library_file file;

    for (const struct library *each = libraries; each < libraries + COUNT_OF(libraries) && search.wants_neighbor;
         each++)
        if (each->role == LIBRARY_MAIN && !is_standard(each) &&
            bare_join(beside, sizeof beside, path, (size_t)(bare_base_name(path) - path), each->soname) &&
            library_file_read(beside, &file)) {
            search.fallback = search.takes_any_mpi || bare_equal(each->abi, search.fallback->abi) ? each : NULL;
            search.wants_neighbor = false;
        }
}

static bool is_last_to_be_tried(const char *path, unsigned stage)
{
    const char *name = bare_base_name(path);

    return stage == LA_SER_DEFAULT &&
           (bare_after(path, "/usr/lib/") == name || bare_after(path, "/usr/lib64/") == name);
}

/* A full path that leads nowhere must fail, since programs try one after another to learn which MPI there is. */
static const struct library *choose_by_path(const char *path, unsigned stage)
{
    struct library_file file;

    if (!search.fallback && !bare_find(bare_base_name(path), "mpi"))
        return NULL;
    if (library_file_read(path, &file))
        return library_if_replaced(library_with_soname(file.soname));
    /* The loader expands $ORIGIN in a path without showing the result. */
    if (stage == LA_SER_ORIG && *path == '$')
        return library_if_replaced(library_with_soname(bare_base_name(path)));
    neighbor_look_for(path);
    return is_last_to_be_tried(path, stage) ? search.fallback : NULL;
}

/* Refusing */

static void text_write(int fd, const char *text)
{
    bare_call(SYS_write, fd, (long)text, (long)bare_length(text), 0);
}

/* A script may ignore the status, so mpiexec is told too, if the descriptor is still the socket that it gave. */
static void library_refuse(const char *path)
{
    static char message[2 * PATH_MAX] = "godwit: this process loads ";
    static struct stat status;
    const char *socket = bare_variable("PMI_FD"), *inode = bare_variable("PMI_GODWIT");

    bare_join(message, sizeof message, message, bare_length(message), path);
    bare_join(message, sizeof message, message, bare_length(message),
              ", an MPI that Godwit cannot replace. Rebuild the program with Godwit's wrappers, or let it keep that "
              "MPI with mpiexec --abi none.\n");
    text_write(STDERR_FILENO, message);
    if (socket && inode && !bare_call(SYS_fstat, (long)bare_number(socket), (long)&status, 0, 0) &&
        S_ISSOCK(status.st_mode) && status.st_ino == bare_number(inode))
        text_write((int)bare_number(socket), "cmd=abort exitcode=1\n");
    bare_call(SYS_exit_group, 1, 0, 0, 0);
}

static bool is_other_mpi(const struct link_map *map)
{
    static const char *const stems[] = {AUDIT_MPI_STEMS};
    const char *name = bare_base_name(map->l_name);

    for (const ElfW(Dyn) *entry = map->l_ld; entry && entry->d_tag; entry++)
        if (entry->d_tag == DT_SONAME)
            name = map_text(map, entry);
    for (size_t i = 0; i < COUNT_OF(stems); i++)
        if (bare_after(name, stems[i]))
            return true;
    return false;
}

/* The loader's calls. A cookie is a library's link_map, as the loader set it. */

HOOK unsigned la_version(unsigned version)
{
    const char *item = bare_variable("LD_AUDIT"), *end = item ? bare_find(item, AUDIT_MODULE) : NULL;

    if (!end)
        return 0;
    for (const char *at = item; at < end; at++)
        if (*at == ':')
            item = at + 1;
    named = library_of_abi(bare_variable(AUDIT_ABI_VARIABLE));
    return bare_join(prefix, sizeof prefix, item, (size_t)(end - item) - bare_length(AUDIT_MODULE), "") ? version : 0;
}

HOOK char *la_objsearch(const char *name, uintptr_t *cookie, unsigned flag)
{
    bool is_new = flag == LA_SER_ORIG;

    if (is_new)
        search = (struct search){0};
    search.chosen = is_new && bare_base_name(name) == name ? choose_by_name(name, (struct link_map *)*cookie)
                                                           : choose_by_path(name, flag);
    if (!search.chosen)
        return (char *)name;

    char *path = served[search.chosen - libraries].path;

    bare_join(path, sizeof served->path, prefix, bare_length(prefix), search.chosen->file);
    return path;
}

HOOK unsigned la_objopen(struct link_map *map, Lmid_t lmid, uintptr_t *cookie)
{
    (void)lmid, (void)cookie;
    if (!*map->l_name) {
        is_starting = true;
        return 0;
    }
    if (search.chosen) {
        struct served *row = &served[search.chosen - libraries];

        /* In the midst of a search the loader opens the file that it is given, but records the path that it had meant.
         * Godwit finds its prefix by that record, and debuggers their symbols. */
        if (!row->map) {
            row->map = map;
            row->loaders_name = bare_equal(map->l_name, row->path) ? NULL : map->l_name;
            map->l_name = row->loaders_name ? row->path : map->l_name;
        }
    } else if (is_other_mpi(map) && !bare_variable("LD_TRACE_LOADED_OBJECTS")) {
        library_refuse(map->l_name);
    }
    if (is_starting)
        static_tls_provide(map);
    return 0;
}

HOOK unsigned la_objclose(uintptr_t *cookie)
{
    for (struct served *row = served; row < served + COUNT_OF(served); row++)
        if (row->map && (uintptr_t)row->map == *cookie) {
            row->map->l_name = row->loaders_name ? row->loaders_name : row->map->l_name;
            row->map = NULL;
        }
    return 0;
}

HOOK void la_activity(uintptr_t *cookie, unsigned flag)
{
    (void)cookie;
    is_starting &= flag != LA_ACT_CONSISTENT;
}
