/* The descriptors that TCP waits on, in one epoll set. */
#pragma once

#include "base/compiler.h"

struct watch {
    int descriptor;
    void (*ready)(struct watch *watch);
};

int watches_open(void (*tick)(void));
void watches_close(void);
int watches_descriptor(void);

/* For reading, and for errors. */
void watch_add(struct watch *watch);
void watch_for_writing(struct watch *watch, bool wanted);

/* The descriptor stays open. */
void watch_remove(struct watch *watch);

/* Takes one socket out of the set, if it can, for a caller that reads it at every poll. Until it is resumed the set is
 * always readable, so that nobody who watches the set misses that socket. */
void watch_suspend(struct watch *watch);
void watch_resume(void);

/* Calls those that are ready; false if none was. */
bool watches_serve(void);

/* Has `tick` called in a quarter of a second, unless that is arranged already. */
void watches_ask_for_tick(void);
