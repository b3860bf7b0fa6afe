/* Neighborhood collectives, whose `args` have a `neighborhood`. */
#pragma once

#include "coll/coll.h"

/* Appends the steps that need no set-up and no scratch: short edges to one peer share a message. */
void neighbor_build(struct sched *s, const struct coll_args *args);

/* Plans a persistent call into an empty schedule. Unlike a builder it communicates, so all ranks call it together.
 * With `show`, this rank describes its part on standard error. */
void neighbor_plan(struct sched *s, const struct coll_args *args, bool show);
