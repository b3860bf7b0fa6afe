/* The variables that lead from a job to those that it spawns. They never appear on a command line. */
#pragma once

/* From the spawning process: its port, and how many ranks that it spawned earlier still run. */
#define FAMILY_PORT "PMI_GODWIT_PARENT"
#define FAMILY_SIBLINGS "PMI_GODWIT_SIBLINGS"

/* From mpiexec: "UNIVERSE_SIZE SLOTS_TAKEN LAUNCHER HOSTS"; its --launcher-exec; and a process that has its CPUs. */
#define FAMILY_ESTATE "PMI_GODWIT_ESTATE"
#define FAMILY_LAUNCHER_PROGRAM "PMI_GODWIT_LAUNCHER_EXEC"
#define FAMILY_KEEPER "PMI_GODWIT_KEEPER"
