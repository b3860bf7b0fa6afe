/* A word in shared memory to sleep on. It is a futex, unless the sleeper must watch a network too: then a ring is a
 * datagram, to a Unix socket that has no file. A stranger could send one, which would only make the sleeper look. */
#pragma once

#include "base/atomic.h"
#include "base/compiler.h"

struct doorbell {
    atomic_uint word;
    char socket_name[8]; /* empty for a futex */
};

/* Gives one of this process's doorbells a socket, which polls readable once it is rung. */
int doorbell_open(struct doorbell *doorbell, int *end);

/* After changing the word. `end` is any socket of the ringer's own, or -1 if it has none. */
void doorbell_ring(struct doorbell *doorbell, int end);

/* Forgets past rings. Look at the word afterwards. */
void doorbell_clear(int end);
