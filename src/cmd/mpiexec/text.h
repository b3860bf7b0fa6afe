/* Bytes that grow at the back and are taken from the front. */
#pragma once

#include "base/memory.h"

#include <stdarg.h>
#include <stdio.h>
#include <string.h>

struct text {
    char *bytes; /* followed by a terminator, once anything has been appended */
    size_t length, capacity;
};

static inline void text_append(struct text *text, const void *bytes, size_t length)
{
    if (!text->bytes || text->length + length >= text->capacity) {
        text->capacity = MAX(2 * text->capacity, text->length + length + 1);
        text->bytes = memory_resize(text->bytes, text->capacity, 1);
    }
    memcpy(text->bytes + text->length, bytes, length);
    text->bytes[text->length += length] = '\0';
}

/* Appends at most a line's worth. */
static inline PRINTF(2, 3) void text_print(struct text *text, const char *format, ...)
{
    char piece[256];
    va_list arguments;

    va_start(arguments, format);
    vsnprintf(piece, sizeof piece, format, arguments);
    va_end(arguments);
    text_append(text, piece, strlen(piece));
}

static inline void text_drop(struct text *text, size_t length)
{
    if (length)
        memmove(text->bytes, text->bytes + length, (text->length -= length) + 1);
}
