/* Modules hold the code that needs a large library, so that only the jobs which use it pay for loading it. */
#pragma once

/* Loads the prefix's lib/godwit/NAME.so, for good, and finds its symbol godwit_NAME.
 * On failure the explanation holds only the cause, for the caller to add a remedy to. */
int module_load(const char *name, void **entry);
