#include "boot/module.h"

#include "base/error.h"

#include <dlfcn.h>
#include <errno.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

int prefix_path(const char *relative, char path[PATH_MAX])
{
    Dl_info library;

    dladdr((void *)module_load, &library);
    /* In one of Godwit's commands that name is only the word that started it. */
    if (library.dli_fname == program_invocation_name)
        library.dli_fname = "/proc/self/exe";
    if (!realpath(library.dli_fname, path))
        return FAIL(ERR_OTHER, "%s: %s", library.dli_fname, strerror(errno));
    *strrchr(path, '/') = '\0';
    /* Commands are in bin/, the native library is in lib/, and those of the other ABIs are in lib/godwit/ABI/. */
    for (int depth = strcmp(basename(path), "lib") && strcmp(basename(path), "bin") ? 3 : 1; depth && *path; depth--)
        *strrchr(path, '/') = '\0';

    size_t length = strlen(path);

    snprintf(path + length, PATH_MAX - length, "/%s", relative);
    return OK;
}

int module_load(const char *name, void **entry)
{
    char file[NAME_MAX], path[PATH_MAX], symbol[NAME_MAX];

    snprintf(file, sizeof file, "lib/godwit/%s.so", name);
    TRY(prefix_path(file, path));
    snprintf(symbol, sizeof symbol, "godwit_%s", name);

    void *module = dlopen(path, RTLD_NOW | RTLD_LOCAL);

    *entry = module ? dlsym(module, symbol) : NULL;
    return *entry ? OK : FAIL(ERR_OTHER, "%s", dlerror());
}
