/* Passing an open file from a node's first rank to its others, under any launcher. */
#pragma once

/* Collective over the job. The first rank of each node brings `*file`, and the others get it. */
int handover_file(int *file);
