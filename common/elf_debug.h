/* Finds what was stripped from a file, in the places where GDB looks. Each gives NULL if there is nothing usable. */
#pragma once

#include "common/elf_file.h"

/* Folders laid out like /usr/lib/debug. */
struct elf_debug_dirs {
    const char *const *items;
    size_t count;
};

/* The separate debug file, by build id and then by .gnu_debuglink. `path` is where `file` itself lies. */
struct elf_file *elf_debug_open_separate(const struct elf_file *file, const char *path, struct elf_debug_dirs dirs);
/* MiniDebugInfo: a compressed ELF file in .gnu_debugdata, with the functions that .dynsym lacks. */
struct elf_file *elf_debug_open_embedded(const struct elf_file *file);
