/* Passing an open file from a node's first rank to its others, under any launcher. */
#pragma once

/* Before the job's first fence; and before another, if the node has lost ranks. */
int handover_prepare(void);

/* After it. The first rank of each node brings `*file`, and the others get it. */
int handover_file(int *file);

/* The same in steps, for any processes that can tell each other a name. Each opens an end, and closes it afterwards.
 * Giving blocks only until all takers have connected, and taking until the file has been given. */
enum { HANDOVER_NAME_BYTES = 16 };

int handover_open(int *end);
int handover_listen(int end, int takers, char name[HANDOVER_NAME_BYTES]);
int handover_connect(int end, const char *name);
int handover_give(int listener, int takers, int file);
int handover_take(int end, int *file);
