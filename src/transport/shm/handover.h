/* Passing shared memory from a node's first rank to its others, under any launcher. */
#pragma once

#include "transport/shm/shared_memory.h"

/* Before the job's first fence; and before another, if the node has lost ranks. */
int handover_prepare(void);

/* After it. The first rank of each node brings the memory, and the others get it. */
int handover_memory(struct shared_memory *memory);

/* The same in steps, for any processes that can tell each other a name. Each opens an end, and closes it afterwards.
 * Giving blocks only until all takers have connected, and taking until the memory has been given. */
enum { HANDOVER_NAME_BYTES = 16 };

int handover_open(int *end);
int handover_listen(int end, int takers, char name[HANDOVER_NAME_BYTES]);
int handover_connect(int end, const char *name);
int handover_give(int listener, int takers, const struct shared_memory *memory);
int handover_take(int end, struct shared_memory *memory);
