#include "server/cli/table.h"

#include "server/cli/text.h"

#define GAP 2
#define LEAST_MODULE_WIDTH 6
#define LEAST_FUNCTION_WIDTH 12

void table_add_row(struct table *table, const char *const *numbers, const char *module, const char *function)
{
    for (size_t i = 0; i < table->number_count; i++)
        *array_push(&table->cells) = memory_copy_text(numbers[i]);
    *array_push(&table->cells) = memory_copy_text(*module ? module : "-");
    *array_push(&table->cells) = memory_copy_text(function);
}

/* The module gives way first, down to a quarter of the room that the numbers leave. */
static void fit_names(size_t *widths, size_t number_count, size_t line_width)
{
    size_t *module = &widths[number_count];
    size_t *function = module + 1;
    size_t used = GAP;

    for (size_t i = 0; i < number_count; i++)
        used += widths[i] + GAP;

    size_t room = MAX(line_width - MIN(used, line_width), LEAST_MODULE_WIDTH + LEAST_FUNCTION_WIDTH);
    size_t least_module = MAX(room / 4, LEAST_MODULE_WIDTH);
    size_t spare = room - MIN(*function, room);

    *module = MIN(*module, MAX(spare, least_module));
    *function = MIN(*function, room - *module);
}

void table_put(const struct table *table, size_t width, struct buffer *out)
{
    size_t widths[TABLE_MAX_NUMBERS + 2] = {0};
    size_t column_count = table->number_count + 2;
    struct buffer cell = {0};

    for (size_t i = 0; i < table->cells.count; i++) {
        size_t wanted = text_width(span_of_text(table->cells.items[i]));

        widths[i % column_count] = MAX(widths[i % column_count], wanted);
    }
    if (width > 0)
        fit_names(widths, table->number_count, width);

    for (size_t i = 0; i < table->cells.count; i++) {
        size_t column = i % column_count;

        cell.len = 0;
        text_put_fitted(&cell, span_of_text(table->cells.items[i]), widths[column]);

        int padding = (int)(widths[column] - text_width(buffer_span(&cell)));
        if (column < table->number_count)
            buffer_printf(out, "%*s%s%*s", padding, "", buffer_text(&cell), GAP, "");
        else if (column == table->number_count)
            buffer_printf(out, "%s%*s", buffer_text(&cell), padding + GAP, "");
        else
            buffer_printf(out, "%s\n", buffer_text(&cell));
    }
    buffer_fini(&cell);
}

void table_fini(struct table *table)
{
    for (size_t i = 0; i < table->cells.count; i++)
        free(table->cells.items[i]);
    array_fini(&table->cells);
}
