/* What other chapters need of buffered sends. Each waits until the buffer's messages have left, and detaches it. */
#pragma once

struct send_buffer;

void buffered_detach(struct send_buffer **place);
int buffered_at_finalize(void);
