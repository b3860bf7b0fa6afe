/* A job's key-value store. It lives in mpiexec, or in the process itself when that is the whole job. */
#pragma once

struct store {
    void *tree;
};

/* Copies both texts, and replaces an earlier value. */
void store_put(struct store *store, const char *key, const char *value);

/* NULL if the key was never put. */
const char *store_get(const struct store *store, const char *key);

void store_clear(struct store *store);
