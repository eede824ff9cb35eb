/* One section of call-frame information, interpreted by libdw. */
#pragma once

#include "collector/unwind/fde_index.h"
#include "collector/unwind/rule.h"
#include "common/elf_file.h"

struct cfi;

/* NULL if the file has no such section that can be used. `file` must outlive it. */
struct cfi *cfi_open_eh_frame(const struct elf_file *file);
struct cfi *cfi_open_debug_frame(const struct elf_file *file);
void cfi_close(struct cfi *cfi);

/* The rule at `address`, as linked. It takes microseconds, so keep the result. */
bool cfi_draft_rule(struct cfi *cfi, uint64_t address, struct unwind_draft *draft);
const struct fde_index *cfi_functions(const struct cfi *cfi);
size_t cfi_bytes(const struct cfi *cfi);
