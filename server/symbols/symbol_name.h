/* From what a linker calls a function or a library to what a person does. */
#pragma once

#include "common/span.h"

/* Without what differs between builds of one function: `.constprop.0`, `.cold`, `.llvm.123`, `@@GLIBC_2.34`. */
struct span symbol_without_suffixes(struct span symbol);

/* "libc.so.6" for "/usr/lib/libc.so.6". */
struct span module_file_name(struct span path);
/* "libc" for "libc.so.6" and for "libc-2.31.so". */
struct span module_without_version(struct span file_name);
