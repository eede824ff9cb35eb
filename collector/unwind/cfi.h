/* One section of call-frame information, read by libdw. */
#pragma once

#include "collector/unwind/fde_index.h"
#include "collector/unwind/rule.h"
#include "common/arena.h"
#include "common/elf_file.h"

struct cfi;

/* NULL if the file has no such section that can be used. It is read at once, and `file` must outlive it. */
struct cfi *cfi_open_eh_frame(const struct elf_file *file);
struct cfi *cfi_open_debug_frame(const struct elf_file *file);
void cfi_close(struct cfi *cfi);

/* The rule at `address`, as linked, or NULL. It takes microseconds, so keep the result. */
const struct unwind_rule *cfi_make_rule(struct cfi *cfi, uint64_t address, struct arena *arena);
const struct fde_index *cfi_functions(const struct cfi *cfi);
size_t cfi_bytes(const struct cfi *cfi);
