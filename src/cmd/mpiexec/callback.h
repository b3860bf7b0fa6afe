/* An agent's connection to its parent over TCP, for launchers that do not carry its standard streams faithfully.
 *
 * The agent's command line has a ticket: the parent's business card, as in docs/wire.md, and the agent's number. The
 * parent shows the business card's name, and the agent answers with its secret. Other users can read a command line, so
 * the agent also proves that it is part of the job, with a variable that the scheduler passes on. */
#pragma once

#include "base/compiler.h"

/* Listens for the agents numbered from 0 to `count` - 1. `take` gets each one's socket, once. */
int callback_open(int count, bool passes_variables, void (*take)(int number, int socket));

/* The ticket of an agent that is to call. The caller frees it. */
char *callback_expect(int number);

/* The NAME=VALUE that its launcher must pass on. */
char *callback_variable(void);

/* Tells the loop what it waits for. */
void callback_watch(void);

/* In the agent. The ticket is cut up, and the socket stays open until exit. */
int callback_dial(char *ticket, int *socket);
