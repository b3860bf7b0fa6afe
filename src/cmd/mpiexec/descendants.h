/* Reaches every process below this one, whichever group or session it has moved to.
 * The caller is a child subreaper, so orphans stay below it too. */
#pragma once

#include "base/compiler.h"

#include <sys/types.h>

#define KEEPER_NAME "godwit-keeper"

struct process {
    pid_t pid, parent, group;
    bool is_keeper, is_exiting;
    char state;
};

/* Parents come before their children. The caller frees the list. */
size_t descendants_list(struct process **list, bool stops_at_mpiexec);

/* Its letter in /proc, or 0. */
char process_state(pid_t pid);

/* Whether or not its parent has reaped it. */
bool process_has_ended(pid_t pid);

/* Its main thread has begun to exit, or it is gone. */
bool process_is_exiting(pid_t pid);

/* If it `is_gentle`, it leaves out those below another mpiexec, and continues those that are stopped. It never signals
 * the process group `spared`, which may be -1. False if /proc shows no descendant. */
bool descendants_signal(int signal_number, bool is_gentle, pid_t spared);

/* Kills and reaps them all, but for any that it may not signal. */
void descendants_kill(void);
