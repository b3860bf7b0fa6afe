/* Swapping Godwit into a program that was built for another MPI. */
#pragma once

#include "base/compiler.h"

/* What a program's libraries say. */
struct swap {
    const char *abi;     /* NULL if they include no MPI */
    const char *library; /* the first that belongs to the ABI */
    bool is_own;         /* it was built for the standard ABI, and finds this Godwit without help */
};

/* A lasting copy of the name, or NULL if Godwit has no such ABI. */
const char *swap_abi_named(const char *abi);

/* Examines the program that `command` names in this environment and in `folder`, which may be NULL. Whatever the loader
 * cannot read, such as a script, includes no MPI. Fails if the program needs an MPI that Godwit cannot replace. */
int swap_examine(const char *command, const char *folder, struct swap *swap);

/* Changes this process's environment so that the programs it starts get Godwit. `named_abi` is the user's, or NULL.
 * Unless the environment `must_outlast` this process, any prefix will do. */
int swap_enter(const char *named_abi, bool must_outlast);

/* Why the loader may have refused a program in this environment, and what to do: sentences, each after a space. */
char *swap_explain_refusal(const char *command, const char *folder, const struct swap *swap);
