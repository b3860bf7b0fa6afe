/* A call whose buffers need more than their addresses. */
#pragma once

#include "api/section.h"
#include "fortran/descriptor.h"

struct call {
    const struct call_shape *shape;
    procedure *entry;
    void *arguments[1 + MOST_ARGUMENTS]; /* by place, so the first is NULL */
};

/* Every argument is a word, and an entry point ignores those past its own. */
static inline void call_make(const struct call *call)
{
    typedef void *word;
    typedef void widest(word, word, word, word, word, word, word, word, word, word, word, word, word, word);
    const word *a = call->arguments;

    ((widest *)call->entry)(a[1], a[2], a[3], a[4], a[5], a[6], a[7], a[8], a[9], a[10], a[11], a[12], a[13], a[14]);
}

/* The buffers are C descriptors, and the entry point takes addresses. */
void call_with_sections(struct call *call);
