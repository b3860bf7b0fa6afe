/* What all ranks of a job must have alike. Rank 0 publishes its own, and each of the others compares. */
#pragma once

/* Before and after the job's first fence. */
int agreement_offer(void);
int agreement_check(void);
