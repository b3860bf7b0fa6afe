/* Rendezvous by RDMA: the receiver reads the message from the buffer that the RTS names, and then sends the FIN. The
 * sender's CPU has no part in it. Where the read is refused, the receiver sends a CTS after all. */
#pragma once

#include "p2p/core/request.h"
#include "p2p/wire/link.h"

/* Sets the send's exposure, which is empty if its receiver could not read it. */
void remote_read_offer(struct request *send);

/* For a receive that has matched an RTS. False if it is no case for this protocol. */
bool remote_read_begin(struct request *receive, const struct control *rts);

/* Starts the reads that have had to wait. False if none could. */
bool remote_reads_retry(void);
bool remote_reads_wait(void);
