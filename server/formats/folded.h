/* Folded stacks: a line for each, with its functions from the root, separated by semicolons, and then its weight. */
#pragma once

#include "server/query/profile.h"

/* Writes the stacks with a frame that is `wanted`, or all if that is NULL. Fails with ERROR_LIMIT past `max_bytes`. */
bool folded_write(const struct profile *profile, const bool *wanted, size_t max_bytes, struct buffer *out,
                  struct error *err);
