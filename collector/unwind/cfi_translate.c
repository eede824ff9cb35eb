#include "collector/unwind/cfi_translate.h"

#include <dwarf.h>

static bool fits_offset(Dwarf_Word offset)
{
    return (int64_t)offset >= INT32_MIN && (int64_t)offset <= INT32_MAX;
}

static size_t branch_target(const Dwarf_Op *ops, size_t count, const Dwarf_Op *branch)
{
    const Dwarf_Word branch_bytes = 3;
    Dwarf_Word offset = branch->offset + branch_bytes + (Dwarf_Word)(int16_t)branch->number;
    size_t index = 0;

    while (index < count && ops[index].offset != offset)
        index++;
    return index;
}

static bool draft_expression(struct unwind_draft *draft, const Dwarf_Op *ops, size_t count,
                             struct unwind_recipe *recipe)
{
    if (count + draft->rule.op_count > UNWIND_MAX_OPS)
        return false;

    recipe->offset = (int32_t)draft->rule.op_count;
    recipe->op_count = (uint8_t)count;
    for (size_t i = 0; i < count; i++) {
        struct unwind_op op = {.code = ops[i].atom, .operand = ops[i].number};

        if (op.code == DW_OP_skip || op.code == DW_OP_bra)
            op.operand = branch_target(ops, count, &ops[i]);
        else if (op.code == DW_OP_bregx && ops[i].number < REGISTER_COUNT)
            op = (struct unwind_op){.code = (uint8_t)(DW_OP_breg0 + ops[i].number), .operand = ops[i].number2};
        draft->ops[draft->rule.op_count++] = op;
    }
    return true;
}

static bool draft_cfa(struct unwind_draft *draft, Dwarf_Frame *frame)
{
    struct unwind_recipe *recipe = &draft->rule.cfa;
    Dwarf_Op *ops;
    size_t count;

    if (dwarf_frame_cfa(frame, &ops, &count) != 0 || count == 0)
        return false;

    if (count == 1 && ops->atom == DW_OP_bregx && ops->number < REGISTER_COUNT && fits_offset(ops->number2)) {
        recipe->method = UNWIND_FROM_REGISTER;
        recipe->base = (uint8_t)ops->number;
        recipe->offset = (int32_t)ops->number2;
        return true;
    }
    recipe->method = UNWIND_FROM_EXPRESSION;
    return draft_expression(draft, ops, count, recipe);
}

static bool is_cfa_plus_offset(const Dwarf_Op *ops, size_t count)
{
    return count == 2 && ops[0].atom == DW_OP_call_frame_cfa && ops[1].atom == DW_OP_plus_uconst &&
           fits_offset(ops[1].number);
}

static bool draft_register(struct unwind_draft *draft, Dwarf_Frame *frame, int column, uint8_t target)
{
    struct unwind_recipe recipe = {.target = target};
    Dwarf_Op room[3], *ops;
    size_t count;

    if (dwarf_frame_register(frame, column, room, &ops, &count) != 0)
        return false;

    /* Unchanged or undefined. libdw's defaults for these are not the ABI's, so only the return address is believed. */
    if (count == 0) {
        draft->rule.is_outermost |= target == REGISTER_PC && ops != NULL;
        return true;
    }

    bool is_value = ops[count - 1].atom == DW_OP_stack_value;
    if (target == REGISTER_SP && is_value && count == 2 && ops->atom == DW_OP_call_frame_cfa)
        return true;

    if (is_cfa_plus_offset(ops, count)) {
        recipe.method = UNWIND_AT_CFA;
        recipe.offset = (int32_t)ops[1].number;
    } else if (count == 1 && ops->atom == DW_OP_regx && ops->number < REGISTER_COUNT) {
        recipe.method = UNWIND_FROM_REGISTER;
        recipe.base = (uint8_t)ops->number;
    } else {
        recipe.method = is_value ? UNWIND_FROM_EXPRESSION : UNWIND_AT_EXPRESSION;
        if (!draft_expression(draft, ops, count - is_value, &recipe))
            return false;
    }
    draft->recipes[draft->rule.recipe_count++] = recipe;
    return true;
}

bool cfi_translate(Dwarf_Frame *frame, struct unwind_draft *draft)
{
    draft->rule = (struct unwind_rule){.recipes = draft->recipes, .ops = draft->ops};

    int return_column = dwarf_frame_info(frame, NULL, NULL, &draft->rule.is_signal_frame);
    bool ok = return_column >= 0 && draft_cfa(draft, frame);

    for (uint8_t target = 0; ok && target < REGISTER_COUNT; target++)
        ok = draft_register(draft, frame, target == REGISTER_PC ? return_column : target, target);
    return ok;
}
