/* The part of DWARF's stack machine (DWARF 5, section 2.5) that call-frame information uses. */
#pragma once

#include "collector/unwind/rule.h"

enum expression_outcome {
    EXPRESSION_VALUE,
    EXPRESSION_NO_MEMORY, /* It read outside the copy of the stack. */
    EXPRESSION_INVALID,
};

struct expression_scope {
    const struct unwind_input *input;
    const struct registers *registers;
    uint64_t cfa;
};

enum expression_outcome expression_evaluate(const struct unwind_op *ops, size_t count,
                                            const struct expression_scope *scope, uint64_t *value);
