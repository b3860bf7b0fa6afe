/* What the chapters of the tool interface share. Their bodies return MPI_T's own codes, and explain nothing. */
#pragma once

#include "api/args.h"

/* A handle is a number from 0, placed past the null handle and MPI_T_PVAR_ALL_HANDLES of every ABI. */
#define TOOL_HANDLE(type, number) ((type)((uintptr_t)(number) + 2))
#define TOOL_NUMBER(handle) ((uintptr_t)(handle)-2)

/* The caller may pass NULL for any result of a call that describes something. */
#define TOOL_GIVE(result, value) ((result) ? (void)(*(result) = (value)) : (void)0)

/* For the calls that have one result, which must have a place. */
static inline int tool_answer(int *result, int value)
{
    TOOL_GIVE(result, value);
    return result ? MPI_SUCCESS : MPI_T_ERR_INVALID;
}

static inline int tool_index(int index, int count)
{
    return index >= 0 && index < count ? MPI_SUCCESS : MPI_T_ERR_INVALID_INDEX;
}

/* As much as fits in `*length` bytes; `*length` then counts the final zero. With no room it is what would be needed. */
void tool_give_text(const char *text, char *buffer, int *length);

/* A new info object with no hints. */
void tool_give_info(MPI_Info *info);

/* Finds which of `count` items has that name. */
int tool_find(const char *name, int count, const char *(*name_of)(int index), int *index);

/* An enumeration's items are a list like "a, b, c", and their values count from 0. The texts must last. */
MPI_T_enum tool_enum(const char *name, const char *items);

/* For the last MPI_T_finalize. They free every handle. */
void tool_variables_close(void);
void tool_events_close(void);
