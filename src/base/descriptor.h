/* A program may close its standard descriptors at any time, and go on writing to them. If one of Godwit's had taken
 * such a number, that text would enter a connection or a file. */
#pragma once

#include "base/compiler.h"

/* Closes it unless it is -1, and makes it so. It does not change errno. */
void descriptor_close(int *fd);

/* Fills each closed standard descriptor with one that can be neither read nor written, until the matching release.
 * Any thread may call these, and they nest. Neither changes errno. */
void stdio_reserve(void);
void stdio_release(void);

/* The value of `call`, which may make any number of descriptors. It must not block for long, since the program
 * cannot reopen a reserved number meanwhile. */
#define AVOIDING_STDIO(call) \
    __extension__({ \
        stdio_reserve(); \
        __typeof__(call) made_ = (call); \
        stdio_release(); \
        made_; \
    })
