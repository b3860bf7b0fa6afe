#pragma once

/* A CPU that this rank's polling thread can have to itself, or -1. */
int spare_core(void);
