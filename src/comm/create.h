/* Making communicators. Each call is collective over `parent`, unless it says otherwise. The result has one handle
 * and the parent's error handler; it is NULL on a process that is not a member. */
#pragma once

#include "comm/comm.h"

struct request;

enum { NO_COLOR = -1 };

int comm_dup(struct comm *parent, struct comm **result);

/* The result exists at once, but carries no message until the request is complete. */
int comm_idup(struct comm *parent, struct comm **result, struct request **request);

int comm_split(struct comm *parent, int color, int key, struct comm **result);

/* Processes of an intracommunicator may give different groups, if those are disjoint. */
int comm_create(struct comm *parent, struct group *group, struct comm **result);

/* Collective over `group` alone. */
int comm_create_group(struct comm *parent, struct group *group, int tag, struct comm **result);

/* Makes an intracommunicator of both groups of `parent`. */
int comm_merge(struct comm *parent, bool high, struct comm **result);

/* A communicator that is made without any message, for processes that share none yet. Its context is a hash of the tag
 * and the members, so it serves only to make a real one, in blocking calls. */
struct comm *comm_temporary(struct group *local, struct group *remote, const char *tag, struct errhandler *errhandler);
