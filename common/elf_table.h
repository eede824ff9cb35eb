/* Reads the rows of a symbol or relocation table through a small window, since a table can be tens of megabytes. */
#pragma once

#include "common/cursor.h"
#include "common/elf_file.h"

struct elf_table {
    const struct elf_file *file;
    const struct elf_section *section;
    size_t row_bytes;
    struct buffer window;
    uint64_t first_row; /* In the window. */
};

/* An Elf32_Sym or an Elf64_Sym. */
struct elf_table_symbol {
    uint64_t address;
    uint64_t size;
    uint32_t name;
    uint16_t section;
    uint8_t type;
    uint8_t binding;
};

struct elf_table elf_table_of_symbols(const struct elf_file *file, const struct elf_section *section);
void elf_table_fini(struct elf_table *table);

/* Both are false past the end, and where the file cannot be read. */
bool elf_table_row(struct elf_table *table, uint64_t index, struct cursor *row);
bool elf_table_symbol(struct elf_table *table, uint64_t index, struct elf_table_symbol *symbol);
