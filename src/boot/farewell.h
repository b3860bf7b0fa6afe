/* A PMI-1 launcher takes a process that leaves without "cmd=finalize" for a failure, and answers nothing after it.
 * Yet MPI may be opened again once it has closed, and the process may leave at any time, by _exit or exec too. */
#pragma once

#include "boot/boot.h"

/* After MPI_Finalize the launcher is told at once. A later session finds its peers' values in an archive, which a
 * node's ranks share and fill together. `memory` is zeroed, and has archive_bytes(). */
size_t archive_bytes(void);
void archive_open(void *memory, const char *key);
void archive_fill(int (*get)(int rank, const char *key, char value[BOOT_VALUE_LIMIT]));
int archive_get(int rank, const char *key, char value[BOOT_VALUE_LIMIT]);

/* Every node would fetch every rank's value, so a larger job keeps the connection, as between sessions. */
enum { ARCHIVED_RANKS_MOST = 1024 };

/* Between sessions the connection is kept, since the launcher must hear of a failure in the next one. A deputy holds
 * it too, and says the farewell on `socket` if this process leaves while that is due. False if there is no deputy. */
bool deputy_instruct(int socket, bool farewell_is_due);
