/* What other chapters need of buffered sends. Each waits until the buffer's messages have left, and detaches it. */
#pragma once

struct comm;

int buffered_detach_comm(struct comm *comm);
int buffered_at_finalize(void);
