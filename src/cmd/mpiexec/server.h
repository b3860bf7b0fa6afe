/* The PMI-1 server. It answers the ranks and records what each has said; the supervisor judges.
 * mpiexec also learns which ranks on other hosts have opened MPI or wait in a fence. */
#pragma once

#include "boot/pmi.h"
#include "cmd/mpiexec/connection.h"

#include <sys/types.h>

struct client {
    enum { CLIENT_NEW, CLIENT_OPEN, CLIENT_CLOSED, CLIENT_ABORTED, CLIENT_GARBLED } state;
    int abort_code;
    bool in_barrier;
    bool by_session;   /* it first opened MPI so, and can do without ranks that never do */
    int64_t lost_time; /* when the process that opened MPI vanished without closing it, or 0 */

    /* For blame.c. */
    enum { TURN_UNWANTED, TURN_WANTED, TURN_ASKED_FOR } turn;
    int blamed;
    int64_t turn_time;

    int socket, process_fd;
    pid_t rank_pid, opener_pid; /* these differ if the rank is a script that runs the MPI program */
    size_t length;
    char *line; /* of PMI_LINE_LIMIT bytes */
};

/* By rank. */
extern struct client *clients;

void server_open(void);

/* Takes over the socket of a rank that has started. */
void server_add(int rank, pid_t pid, int socket);

/* Takes MESSAGE_PUT, MESSAGE_OPENED, MESSAGE_FENCING and MESSAGE_FENCED from other hosts. */
void server_handle(const struct message *message);

/* In mpiexec: lets fences pass without a rank that has ended and never opened MPI, and tells the others of it. */
void server_excuse(int rank);

/* Answers a rank that has waited for its turn to fail. */
void server_give_turn(int rank, bool has_grace);

/* Handles all that a rank has sent so far. */
void server_collect(int rank);

/* Tells the loop what it waits for. */
void server_watch(void);

/* For a rank that has ended well. If it closed its session while still in the fence, it now counts as one that never
 * opened MPI. */
void server_forget(int rank);
