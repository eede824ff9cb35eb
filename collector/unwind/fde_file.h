/*
 * Wraps one function's call-frame entry in a tiny ELF file for libdw.
 *
 * Given the real file, libdw would hold its whole section in memory, and every entry that it has ever been asked
 * about: megabytes for a big program. It would also allocate whatever a damaged entry told it to.
 */
#pragma once

#include "collector/unwind/fde_index.h"
#include "common/buffer.h"

/* Replaces the contents of `out`. False if the instructions are malformed, or name registers that no processor has. */
bool fde_file_write(const struct fde_common *common, const struct fde_range *range, struct span instructions,
                    struct buffer *out);
