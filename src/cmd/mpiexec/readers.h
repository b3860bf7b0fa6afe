/* Standard input for other ranks than rank 0 alone, which simply inherits it. Each host copies what comes from above to
 * its own readers and to the hosts below it. */
#pragma once

#include "base/compiler.h"

bool readers_include(int rank);

/* Whether there are such readers. If not, the functions below do nothing. */
bool readers_need_copies(void);

/* Before the keeper starts: makes a pipe for each reader on this host. */
int readers_open(void);

/* In the keeper: hands over a rank's end of its pipe, or -1. */
int readers_take_end(int rank);

/* Once the keeper runs. They take over the descriptor that input comes from, and one that leads to a host below. */
void readers_start(int source);
void readers_add(int fd);

/* Tells the loop what it waits for. */
void readers_watch(void);
