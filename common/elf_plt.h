/* The stubs through which x86-64 code calls other files. They have no symbols, but their relocations have. */
#pragma once

#include "common/elf_file.h"
#include "common/memory.h"

struct elf_plt_stub {
    uint64_t address;
    uint64_t slot; /* In the global offset table. */
    uint32_t size;
    uint32_t name;     /* An offset into .dynstr, or 0. */
    uint64_t resolver; /* For an indirect function of this same file, the address of its symbol; else 0. */
};

struct elf_plt {
    ARRAY(struct elf_plt_stub) stubs;
};

struct elf_plt elf_plt_read(const struct elf_file *file);
void elf_plt_fini(struct elf_plt *plt);
