/* Learns the shapes of other hosts, for the mappings that cannot number the ranks without them. */
#pragma once

#include "cmd/mpiexec/mapping.h"

#define SURVEY_OPTION "--survey"

/* Waits until each of the `count` hosts has answered. */
int survey_take(char *const names[], int count, struct shape shapes[]);

/* What mpiexec does in place of a job when its first argument is SURVEY_OPTION. It gets the others. */
int survey_answer(char **arguments);
