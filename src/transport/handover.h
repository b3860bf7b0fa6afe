/* Passing an open file from a node's first rank to its others, under any launcher. */
#pragma once

/* Before the job's first fence. */
int handover_prepare(void);

/* After it. The first rank of each node brings `*file`, and the others get it. */
int handover_file(int *file);
