#include "base/audit.h"

#include "base/error.h"
#include "base/text.h"

#include <dlfcn.h>
#include <link.h>
#include <string.h>

/* Drops the items of a list that end so. */
static void items_drop(const char *variable, const char *separator, const char *ending)
{
    const char *old = getenv(variable);

    if (!old || !strstr(old, ending))
        return;

    char *items = memory_string(old);
    struct text kept = {0};

    for (char *rest = items, *item; (item = strsep(&rest, separator));)
        if (strlen(item) < strlen(ending) || strcmp(item + strlen(item) - strlen(ending), ending) != 0)
            text_print(&kept, "%s%s", separator, item);
    if (kept.bytes)
        setenv(variable, kept.bytes + 1, true);
    else
        unsetenv(variable);
    free(items);
    free(kept.bytes);
}

void audit_withdraw(void)
{
    items_drop("LD_AUDIT", ":", AUDIT_MODULE);
    items_drop("VALGRIND_OPTS", " ", AUDIT_SUPPRESSIONS);
}

bool audit_is_mpi(const char *name)
{
    static const char *const stems[] = {AUDIT_MPI_STEMS};

    for (size_t i = 0; i < COUNT_OF(stems); i++)
        if (text_begins_with(name, stems[i]))
            return true;
    return false;
}

static int library_check(struct dl_phdr_info *library, size_t size, void *own_path)
{
    (void)size;
    if (!audit_is_mpi(basename(library->dlpi_name)) || !strcmp(library->dlpi_name, own_path))
        return OK;
    return FAIL(
        ERR_OTHER,
        "this process holds two MPI libraries, %s and Godwit's %s. Build all of the program's parts with one MPI.",
        library->dlpi_name, (const char *)own_path);
}

int audit_check_alone(void)
{
    Dl_info own;

    dladdr((void *)library_check, &own);
    return dl_iterate_phdr(library_check, (void *)own.dli_fname);
}
