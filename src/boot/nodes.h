/* Lists of each rank's node. */
#pragma once

/* Launchers may skip node numbers. The new ones have no gaps, and go in the order of each node's lowest rank. Returns
 * how many there are. */
int nodes_renumber(int nodes[], int ranks);

/* As a PMI_process_mapping, which pmi_mapping_parse reads. Free it. */
char *nodes_format(const int nodes[], int ranks);
