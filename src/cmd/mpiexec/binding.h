/* Which CPUs each rank of this machine gets. Loading the topology changes the environment. */
#pragma once

/* How many CPUs this process may use. */
int binding_cpu_count(void);

/* Fills the `cpus` of this node's places, and prints them if asked to. */
int binding_make(void);
