/* libdw gives every recipe as an expression. This recognises the common ones, so that they can be applied faster. */
#pragma once

#include <elfutils/libdw.h>

#include "collector/unwind/rule.h"
#include "common/arena.h"

/* The rule does not depend on `frame` afterwards. NULL if it cannot be read. */
const struct unwind_rule *cfi_translate(Dwarf_Frame *frame, struct arena *arena);
