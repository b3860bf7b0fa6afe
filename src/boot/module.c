#include "boot/module.h"

#include "base/error.h"

#include <dlfcn.h>
#include <errno.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

int module_load(const char *name, void **entry)
{
    char folder[PATH_MAX], path[2 * PATH_MAX], symbol[NAME_MAX];
    Dl_info library;

    dladdr((void *)module_load, &library);
    if (!realpath(library.dli_fname, folder))
        return FAIL(ERR_OTHER, "%s: %s", library.dli_fname, strerror(errno));
    *strrchr(folder, '/') = '\0';
    /* The native library is in lib/, and those of the other ABIs are in lib/godwit/ABI/. */
    snprintf(path, sizeof path, "%s/%s/%s.so", folder, strcmp(basename(folder), "lib") ? ".." : "godwit", name);
    snprintf(symbol, sizeof symbol, "godwit_%s", name);

    void *module = dlopen(path, RTLD_NOW | RTLD_LOCAL);

    *entry = module ? dlsym(module, symbol) : NULL;
    return *entry ? OK : FAIL(ERR_OTHER, "%s", dlerror());
}
