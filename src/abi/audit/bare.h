/* The little of a C library that the module needs. The real one would be loaded a second time in every process, and
 * would have to suit the loader of whichever container the process is in. */
#pragma once

#include "base/compiler.h"

/* How the process was started. The auxiliary vector follows the variables. */
extern char **start_arguments, **start_variables;

/* A negative result is a failure. */
long bare_call(long number, long first, long second, long third, long fourth);
int bare_open(const char *path);
void bare_close(int fd);

/* The value of a variable, or NULL. */
const char *bare_variable(const char *name);

size_t bare_length(const char *text);
bool bare_equal(const char *text, const char *other);

/* What follows `start` in a text that begins with it, or else NULL. */
const char *bare_after(const char *text, const char *start);

/* What follows the first `part` in a text, or NULL. */
const char *bare_find(const char *text, const char *part);

/* What follows a path's last slash. */
const char *bare_base_name(const char *path);

/* The decimal or 0x number that a text begins with, or 0. */
unsigned long bare_number(const char *text);

/* Puts the first `length` bytes of `start`, and then `rest`, in `room` bytes. False if they do not fit. */
bool bare_join(char *joined, size_t room, const char *start, size_t length, const char *rest);
