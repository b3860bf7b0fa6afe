/* Checking a frame of a byte stream before anything acts on it, so that no damaged one can reach outside a buffer. */
#pragma once

#include "transport/frame.h"

/* The `admit` of a frame_sink. */
bool admit_frame(int process, const uint8_t *header, size_t header_bytes, size_t body_bytes, void **place);

/* That, receive_frame and loss_hear. */
extern const struct frame_sink frame_sink;
