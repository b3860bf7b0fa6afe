/* mpiexec's side of boot/rejoin.h. */
#pragma once

/* Before the keeper starts. */
void rejoining_open(void);

/* For REJOIN_VARIABLE. */
const char *rejoining_name(void);

/* Tells the loop what it waits for. It comes before server_watch. */
void rejoining_watch(void);
