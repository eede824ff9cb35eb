/* Where a command's result goes. */
#pragma once

#include "common/error.h"
#include "common/span.h"

/*
 * To standard output if `path` is NULL or "-". A file appears whole or not at all, and an earlier one stays until
 * then. Only a terminal gets anything but the very bytes: there, control characters other than newlines are replaced.
 */
bool output_write(const char *path, struct span bytes, struct error *err);

/* The columns of standard output, or 0 if it is not a terminal. */
size_t output_width(void);
