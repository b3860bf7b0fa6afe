/* Open MPI's --mca parameters, as far as Godwit has something that they could mean. */
#pragma once

/* Turns one parameter into `options`, or remembers that it is ignored. */
int mca_take(const char *name, const char *value);

/* Prints the notes about the fabric and about ignored parameters, and fails if the placed ranks have no way left to
 * each other. */
int mca_check(void);
