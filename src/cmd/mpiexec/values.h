/* The values that flags and variables take: counts, truths, keywords, and lists of numbers such as "0,4-7". */
#pragma once

#include "base/text.h"

enum { RANK_LIMIT = 1 << 20 };

/* A number from 1 to RANK_LIMIT. The explanation names the `things` and their `source`, such as a flag. */
int count_parse(const char *text, const char *things, const char *source, int *count);

int truth_parse(const char *text, const char *source, bool *truth);

/* The position of the entry in `list`, which ends with NULL, that has the word among its spellings, or -1. Blanks
 * separate an entry's spellings. Case does not matter, and the start of a spelling will do if no other entry has it. */
int keyword_find(const char *word, const char *const list[]);

/* Texts that may be cut up, and that last as long as the process. */
extern struct words values_kept;
#define value_format(...) words_add(&values_kept, __VA_ARGS__)
#define value_copy(text) value_format("%s", text)

bool ranges_are_good(const char *ranges);

/* The rest take only good lists. This one steps over a range, and is false at the end. */
bool ranges_next(const char **ranges, int *first, int *last);
int ranges_count(const char *ranges);
int ranges_highest(const char *ranges);
bool ranges_hold(const char *ranges, int number);

/* The number at that position, going round again after the last. */
int ranges_at(const char *ranges, int position);
