/* Demangling of symbols that anybody may have made up, in bounded time and space. It takes SIGVTALRM for itself. */
#pragma once

#include "common/buffer.h"

/* Appends the readable form of a C++ or Rust symbol. False, with nothing appended, for any other name. */
bool symbol_demangle(struct span symbol, struct buffer *out);
