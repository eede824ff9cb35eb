/* libdw gives every recipe as an expression. This recognises the common ones, so that they can be applied faster. */
#pragma once

#include <elfutils/libdw.h>

#include "collector/unwind/rule.h"

/* The draft does not depend on `frame` afterwards. */
bool cfi_translate(Dwarf_Frame *frame, struct unwind_draft *draft);
