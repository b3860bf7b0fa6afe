/* The shared-memory transport, as transport.c and its own two halves see it. */
#pragma once

#include "transport/route.h"

/* A body up to this long is fetched all at once by the reader, and its writer makes ready for another like it. */
enum { MEDIUM_BODY = 8 << 10 };

/* The route of the last medium body sent, until this process has had a moment to spare. */
extern struct route *route_to_make_ready;
void route_make_ready(void);

void shm_route_open(struct route *route, int process);
void shm_open_inlets(void);
bool shm_poll(frame_handler *deliver);

/* This process has not polled since it last began a batch of cells. */
extern bool shm_in_burst;

/* Lets the job's other ranks make single copies where Yama confines them. */
void single_copies_admit(void);
