/* The tree that joins a job's hosts. mpiexec is its root, and each other node has an agent: another mpiexec, which
 * runs the same loop for its own ranks and may have agents below it. On one host the tree is empty. */
#pragma once

#include "cmd/mpiexec/connection.h"

/* In an agent, before anything else: waits for the plan, and applies it. It may have a `ticket` of callback.h. */
int tree_join(char *ticket);

/* In an agent that cannot start: tells its parent, and exits. */
_Noreturn void tree_refuse(int status, const char *reason);

bool tree_is_root(void);

/* How many agents are directly below this process. */
int tree_child_count(void);

/* In mpiexec: the plan to hand down. */
void tree_set_plan(struct text text);

/* Before tree_start: gets ready for agents that call back. */
int tree_listen(void);

/* Opens the output and starts the agents below. `input` is mpiexec's standard input if rank 0 is on another host or
 * `readers` need copies, or in that host's agent the pipe to rank 0, or else -1. `handle` gets every message that is
 * not the tree's own business after it has been passed on, and a MESSAGE_FAILED for an agent that is lost. */
void tree_start(int input, void (*handle)(const struct message *));

/* Sends a message from this process, wherever its kind goes. */
void tree_send(struct message message);

/* Handles what has arrived, and what is due. */
void tree_advance(void);

/* Tells the loop what it waits for. */
void tree_watch(void);

/* Whether no agent is left below, and all their output has been taken. */
bool tree_is_empty(void);

/* Whether the connection to an agent directly below has broken. */
bool tree_has_lost_agent(void);

/* Called when all else is finished, until it returns true. */
bool tree_leave(void);
