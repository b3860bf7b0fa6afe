#pragma once

#include "boot/inquiry.h"

/* Takes an answer for each rank, or NULL where its host gave none. */
void hang_report_print(struct answer *const answers[]);
