/* Chooses a host for each rank. Only mpiexec itself does this; agents are told the outcome. */
#pragma once

/* Fills each program's `ranks`, and the part of `placement` that all hosts share. It changes the environment. */
int hosts_assign(void);
