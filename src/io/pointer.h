/* The shared file pointer, in etypes. */
#pragma once

#include "io/file.h"

/* It starts where the individual pointer does. Close it only after a barrier. */
void pointer_open(struct file *file);
void pointer_close(struct file *file);

/* Moves it on by `step`. The request gives where it was; it is NULL if the answer is there already. */
struct request *pointer_ask(struct file *file, int64_t step, int64_t *before);

int64_t pointer_get(struct file *file);

/* On the rank that keeps it, where it is; else NULL. It may be changed between two barriers. */
int64_t *pointer_kept(struct file *file);

/* Collective, after a barrier. Sets it to 0, and returns where it was. */
int64_t pointer_restart(struct file *file);

/* Collective. Moves it on by the steps of all ranks, and returns where this rank's begins. */
int64_t pointer_advance_in_order(struct file *file, int64_t step);
