/* A terminal, `timeout` or a scheduler signals the ranks along with mpiexec. Passing that signal on would deliver it
 * twice, which kills a rank whose handler serves once, and the commands that a script's trap has just started.
 *
 * No process can tell who else got a signal. So an idle shell in the ranks' process group shows it by dying. It is
 * another program than mpiexec, so that pidof, killall and pkill -f do not take it for one. */
#pragma once

#include "base/compiler.h"

void canary_start(void);

/* Tells the loop what it waits for. */
void canary_watch(void);

/* For a signal that is known to have reached the group. */
void canary_tell(int signal_number);

/* Whether that signal has just killed it. */
bool canary_has_seen(int signal_number);

void canary_stop(void);
