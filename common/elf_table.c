#include "common/elf_table.h"

#include "common/memory.h"

#define WINDOW_ROWS 1024

struct elf_table elf_table_of_symbols(const struct elf_file *file, const struct elf_section *section)
{
    size_t row_bytes = elf_file_headers(file)->is_64_bit ? sizeof(Elf64_Sym) : sizeof(Elf32_Sym);

    return (struct elf_table){.file = file, .section = section, .row_bytes = row_bytes};
}

void elf_table_fini(struct elf_table *table)
{
    buffer_fini(&table->window);
}

bool elf_table_row(struct elf_table *table, uint64_t index, struct cursor *row)
{
    uint64_t first_row = index - index % WINDOW_ROWS;

    if (table->window.len == 0 || first_row != table->first_row ||
        (index - first_row) * table->row_bytes >= table->window.len) {
        uint64_t row_count = table->section->size / table->row_bytes;

        if (index >= row_count)
            return false;

        uint64_t offset = table->section->offset + first_row * table->row_bytes;
        uint64_t size = MIN(row_count - first_row, WINDOW_ROWS) * table->row_bytes;
        if (!elf_file_read(table->file, offset, size, &table->window))
            return false;
        table->first_row = first_row;
    }

    *row = cursor_of(span_of(table->window.data + (index - first_row) * table->row_bytes, table->row_bytes));
    return true;
}

bool elf_table_symbol(struct elf_table *table, uint64_t index, struct elf_table_symbol *symbol)
{
    bool is_64_bit = table->row_bytes == sizeof(Elf64_Sym);
    struct cursor row;

    if (!elf_table_row(table, index, &row))
        return false;

    symbol->name = (uint32_t)cursor_fixed(&row, 4);
    if (!is_64_bit) {
        symbol->address = cursor_fixed(&row, 4);
        symbol->size = cursor_fixed(&row, 4);
    }

    uint8_t info = (uint8_t)cursor_fixed(&row, 1);
    cursor_take(&row, 1); /* Visibility. */
    symbol->type = ELF64_ST_TYPE(info);
    symbol->binding = ELF64_ST_BIND(info);
    symbol->section = (uint16_t)cursor_fixed(&row, 2);

    if (is_64_bit) {
        symbol->address = cursor_fixed(&row, 8);
        symbol->size = cursor_fixed(&row, 8);
    }
    return true;
}
