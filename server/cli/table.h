/* A table of functions: columns of right-aligned numbers, then the module and the function. */
#pragma once

#include "common/buffer.h"
#include "common/memory.h"

#define TABLE_MAX_NUMBERS 8

/* Set `number_count`, and add the heading as the first row. */
struct table {
    size_t number_count;
    ARRAY(char *) cells;
};

void table_add_row(struct table *table, const char *const *numbers, const char *module, const char *function);
/* Names are shortened so that lines fit in `width` columns, as far as they can and stay legible. 0 is no bound. */
void table_put(const struct table *table, size_t width, struct buffer *out);
void table_fini(struct table *table);
