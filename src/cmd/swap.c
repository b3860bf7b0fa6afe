/* The audit module needs no word of what a job will run. A program is examined beforehand only to refuse it once, not
 * on every rank, and to spare the module to one that was built for this Godwit.
 *
 * To learn which libraries a program needs, the loader is asked to list them, as by ldd. That runs none of its code. */
#include "cmd/swap.h"

#include "abi/audit/libraries.h"
#include "base/audit.h"
#include "base/error.h"
#include "base/text.h"
#include "cmd/prefix.h"

#include <ctype.h>
#include <dlfcn.h>
#include <fcntl.h>
#include <limits.h>
#include <stdio.h>
#include <string.h>
#include <sys/auxv.h>
#include <sys/prctl.h>
#include <sys/stat.h>
#include <sys/statvfs.h>
#include <sys/wait.h>
#include <unistd.h>

#define PRIVILEGED "privileged" /* the first line of such a program's listing */

const char *swap_abi_named(const char *abi)
{
    for (size_t i = 0; i < COUNT_OF(libraries); i++)
        if (!strcmp(abi, libraries[i].abi))
            return libraries[i].abi;
    return NULL;
}

/* Listing */

static bool is_executable(const char *path)
{
    struct stat status;

    return !stat(path, &status) && S_ISREG(status.st_mode) && !access(path, X_OK);
}

/* The file that mpiexec would run: one on PATH, or else one in the working folder. The loader needs it without links,
 * to know $ORIGIN. */
static char *command_find(const char *command)
{
    const char *folders = getenv("PATH");

    for (char *rest = memory_string(folders ? folders : "/bin:/usr/bin"), *folder;
         !strchr(command, '/') && (folder = strsep(&rest, ":"));) {
        char *path = text_format("%s/%s", *folder ? folder : ".", command);

        if (is_executable(path))
            return realpath(path, NULL);
        free(path);
    }
    return is_executable(command) ? realpath(command, NULL) : NULL;
}

/* The loader ignores LD_AUDIT for a program that gains privileges. */
static bool is_privileged(const char *path)
{
    struct stat status;
    struct statvfs mount;

    return !stat(path, &status) && !statvfs(path, &mount) && !(mount.f_flag & ST_NOSUID) &&
           prctl(PR_GET_NO_NEW_PRIVS, 0, 0, 0, 0) != 1 &&
           ((status.st_mode & S_ISUID && status.st_uid != getuid()) ||
            (status.st_mode & S_ISGID && status.st_mode & S_IXGRP && status.st_gid != getgid()));
}

static _Noreturn void loader_execute(const char *command, const char *folder, bool with_symbols, int output)
{
    char *path = folder && chdir(folder) ? NULL : command_find(command);
    Dl_info loader;

    dup2(output, STDOUT_FILENO);
    dup2(output, STDERR_FILENO);
    setenv("LD_TRACE_LOADED_OBJECTS", "1", true);
    unsetenv("LD_DEBUG");
    if (with_symbols) {
        setenv("LD_BIND_NOW", "1", true);
        setenv("LD_WARN", "1", true);
    }
    if (path && is_privileged(path))
        dprintf(output, PRIVILEGED "\n");
    if (path && dladdr((void *)getauxval(AT_BASE), &loader))
        execl(loader.dli_fname, loader.dli_fname, path, NULL);
    _exit(1);
}

/* Lines of the forms "\tNAME => PATH (ADDRESS)", "\tNAME => not found" and "undefined symbol: NAME\t(PATH)". A path
 * that is the name, as when an empty item of LD_LIBRARY_PATH leads to the working folder, is not repeated. */
static char *loader_list(const char *command, const char *folder, bool with_symbols)
{
    char *listing = NULL;
    int ends[2];

    if (pipe2(ends, O_CLOEXEC))
        return NULL;

    pid_t child = fork();

    if (!child)
        loader_execute(command, folder, with_symbols, ends[1]);
    close(ends[1]);

    FILE *stream = fdopen(ends[0], "r");

    if (getdelim(&listing, &(size_t){0}, '\0', stream) < 0) {
        free(listing);
        listing = NULL;
    }
    fclose(stream);
    if (child > 0)
        waitpid(child, NULL, 0);
    return listing;
}

/* Cuts a library's line into its name, which is returned, and its path. NULL for any other line. */
static char *line_cut(char *line, char **path)
{
    char *arrow = strstr(line, " => "), *address = strrchr(line, '(');

    if (*line != '\t')
        return NULL;
    if (arrow)
        *arrow = '\0';
    *path = arrow ? arrow + strlen(" => ") : line + 1;
    if (address > *path)
        address[-1] = '\0';
    return line + 1;
}

/* Examining */

static const struct library *library_named(const char *soname)
{
    for (size_t i = 0; i < COUNT_OF(libraries); i++)
        if (!strcmp(soname, libraries[i].soname) && libraries[i].role != LIBRARY_INNER)
            return &libraries[i];
    return NULL;
}

static bool library_is_own(const struct library *library, const char *path)
{
    char *own_path = text_format("%s%s", prefix_find(), library->file);
    struct stat found, own;
    bool is_own =
        !stat(path, &found) && !stat(own_path, &own) && found.st_dev == own.st_dev && found.st_ino == own.st_ino;

    free(own_path);
    return is_own;
}

int swap_examine(const char *command, const char *folder, struct swap *swap)
{
    char *listing = loader_list(command, folder, false), *path;
    int failure = OK;
    bool is_served = true;

    *swap = (struct swap){0};
    for (char *rest = listing, *line; !failure && (line = strsep(&rest, "\n"));) {
        const char *name = line_cut(line, &path);
        const struct library *library = name ? library_named(name) : NULL;

        if (library && !swap->abi)
            *swap = (struct swap){.abi = library->abi, .library = library->soname};
        /* A library of another ABI may be needed only by one that is replaced. If not, the process will report it. */
        if (library)
            is_served &= library_is_own(library, path);
        else if (name && audit_is_mpi(name))
            failure = FAIL(ERR_OTHER, "%s needs %s, whose ABI Godwit does not have. Rebuild it with Godwit's wrappers.",
                           command, name);
    }
    swap->is_own = is_served && swap->abi && !strcmp(swap->abi, "standard");
    if (!failure && swap->abi && !is_served && !strcmp(listing, PRIVILEGED))
        failure =
            FAIL(ERR_OTHER,
                 "%s is set-user-ID or set-group-ID, so its %s cannot be replaced. Run a plain copy, or let it keep "
                 "that MPI with mpiexec --abi none.",
                 command, swap->library);
    free(listing);
    return failure;
}

/* Swapping */

/* Another path to the prefix, which any list can hold. It is good for as long as this process lives. */
static const char *prefix_by_descriptor(void)
{
    static char *path;

    if (!path)
        path = text_format("/proc/%d/fd/%d", getpid(), open(prefix_find(), O_PATH | O_CLOEXEC));
    return path;
}

static void list_prepend(const char *variable, const char *separator, char *item)
{
    const char *old = getenv(variable);
    char *joined = text_format("%s%s%s", item, old ? separator : "", old ? old : "");

    setenv(variable, joined, true);
    free(joined);
    free(item);
}

int swap_enter(const char *named_abi, bool must_outlast)
{
    const char *prefix = prefix_find();
    char module[PATH_MAX];
    bool suits_loader =
        snprintf(module, sizeof module, "%s" AUDIT_MODULE, prefix) < AUDIT_PATH_LIMIT && !strchr(prefix, ':');
    bool suits_valgrind = !strpbrk(prefix, " \t\n\r\f");

    if (access(module, R_OK))
        return FAIL(ERR_ARG, "cannot read %s. Build or install all of Godwit.", module);
    if (!suits_loader && must_outlast)
        return FAIL(ERR_ARG, "LD_AUDIT cannot hold %s. Use mpiexec, or move Godwit to a shorter path without a colon.",
                    module);
    /* Ours comes first, so that the user's own auditors see the library that is really loaded. */
    list_prepend("LD_AUDIT", ":", text_format("%s" AUDIT_MODULE, suits_loader ? prefix : prefix_by_descriptor()));
    if (suits_valgrind || !must_outlast)
        list_prepend(
            "VALGRIND_OPTS", " ",
            text_format("--suppressions=%s" AUDIT_SUPPRESSIONS, suits_valgrind ? prefix : prefix_by_descriptor()));
    if (named_abi)
        setenv(AUDIT_ABI_VARIABLE, named_abi, true);
    return OK;
}

/* Explaining */

/* A word of it begins with mpi, pmpi or ompi. */
static bool symbol_is_of_mpi(const char *symbol)
{
    for (const char *word = symbol; *word; word++)
        if ((word == symbol || !isalpha((unsigned char)word[-1])) &&
            !strncasecmp(word + !!strchr("pPoO", *word), "mpi", strlen("mpi")))
            return true;
    return false;
}

static char *symbol_explain(const char *symbol, const char *user, const char *abi)
{
    bool is_openmpi = !strcmp(abi, "openmpi");

    if (!symbol_is_of_mpi(symbol))
        return NULL;
    if (strcasestr(symbol, "f08"))
        return text_format(
            " %s uses a part of the mpi_f08 module of %s (%s) that is an extension, or is not gfortran's. "
            "Rebuild it with Godwit's mpifort.",
            user, is_openmpi ? "libmpi_usempif08" : "libmpifort", symbol);
    if (strstr(symbol, "N3MPI") || strstr(symbol, "NK3MPI"))
        return text_format(" %s uses the C++ bindings of %s (%s), which MPI 3.0 removed. Change it to call the C "
                           "functions, and rebuild it with Godwit's mpicxx.",
                           user, is_openmpi ? "libmpi_cxx" : "libmpicxx", symbol);
    return text_format(" %s uses %s, which belongs to its own libmpi and not to the standard. Rebuild it with Godwit's "
                       "wrappers.",
                       user, symbol);
}

char *swap_explain_refusal(const char *command, const char *folder, const struct swap *swap)
{
    char *listing = loader_list(command, folder, true), *explanation = NULL, *path, symbol[256], user[PATH_MAX];

    for (char *rest = listing, *line; !explanation && (line = strsep(&rest, "\n"));) {
        const char *name = line_cut(line, &path);

        if (name && !strcmp(path, "not found"))
            explanation = text_format(
                " It needs %s, which is no part of MPI. Install that, or add its folder to LD_LIBRARY_PATH.", name);
        else if (!name && sscanf(line, "undefined symbol: %255s (%4095[^\n]", symbol, user) == 2) {
            user[strlen(user) - 1] = '\0';
            explanation = symbol_explain(symbol, user, swap->abi);
        }
    }
    free(listing);
    return explanation ? explanation
                       : text_format(" If the loader missed an MPI symbol, the library that it names uses the C++ "
                                     "bindings or an extension of its own MPI. Rebuild that with Godwit's wrappers.");
}
