/* Modules hold the code that needs a large library, so that only the jobs which use it pay for loading it. */
#pragma once

#include <limits.h>

/* Where a file of the prefix that holds this library is. */
int prefix_path(const char *relative, char path[PATH_MAX]);

/* Loads the prefix's lib/godwit/NAME.so, for good, and finds its symbol godwit_NAME.
 * On failure the explanation holds only the cause, for the caller to add a remedy to. */
int module_load(const char *name, void **entry);
