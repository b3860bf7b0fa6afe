/* What all ranks of a job must have alike. Rank 0 publishes its own, and each of the others compares. */
#pragma once

#include "boot/boot.h"

/* Before and after the job's first fence. The second also gives every rank the job's id. */
int agreement_publish(void);
int agreement_check(void);

/* Jobs that meet compare too. The check cuts the text up. */
void agreement_write(char value[BOOT_VALUE_LIMIT]);
int agreement_check_other_job(char *value);
