/* Choosing the job's network. One that the settings name is used, or the job fails. Otherwise it is a fabric if every
 * node can open the same provider, and TCP if not. */
#pragma once

/* Before the job's first fence: sets `network`, and listens on it and on any other that may yet be chosen. */
int network_propose(void);

/* Part of that. It is repeated, with the fence, if the first rank of a node may have been dropped as absent. */
int network_publish_proposal(void);

/* After that fence. It makes another only if rank 0 has a fabric that nobody named. */
int network_decide(void);
