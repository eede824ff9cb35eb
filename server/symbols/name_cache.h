/*
 * What symbols have demangled to, for all threads and all queries. A symbol's name never changes, so nothing here goes
 * out of date. It takes a few megabytes at most, and starts again when it is full.
 */
#pragma once

#include "common/buffer.h"

/* Appends the name, which is empty for a symbol that did not demangle. False if the symbol is not known. */
bool name_cache_find(struct span symbol, struct buffer *out);
void name_cache_add(struct span symbol, struct span name);
