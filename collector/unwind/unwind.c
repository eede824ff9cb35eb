#include "collector/unwind/unwind.h"

#include "collector/unwind/expression.h"
#include "common/memory.h"

static const struct unwind_recipe standard_recipes[] = {
    {.target = REGISTER_PC, .method = UNWIND_AT_CFA, .offset = MACHINE_RETURN_ADDRESS_OFFSET},
    {.target = REGISTER_FP, .method = UNWIND_AT_CFA, .offset = MACHINE_SAVED_FP_OFFSET},
};

static const struct unwind_rule frame_pointer_rule = {
    .cfa = {.method = UNWIND_FROM_REGISTER, .base = REGISTER_FP, .offset = -MACHINE_SAVED_FP_OFFSET},
    .recipes = standard_recipes,
    .recipe_count = 2,
};

/* For a function that has pushed nothing, and for one that has pushed one word. */
static const struct unwind_rule frameless_rules[] = {
    {.cfa = {.method = UNWIND_FROM_REGISTER, .base = REGISTER_SP, .offset = 8},
     .recipes = standard_recipes,
     .recipe_count = 1},
    {.cfa = {.method = UNWIND_FROM_REGISTER, .base = REGISTER_SP, .offset = 16},
     .recipes = standard_recipes,
     .recipe_count = 1},
};

static bool is_known(const struct registers *registers, unsigned number)
{
    return registers->known & REGISTER_BIT(number);
}

static enum expression_outcome follow(const struct unwind_rule *rule, struct unwind_recipe recipe,
                                      const struct expression_scope *scope, uint64_t *value)
{
    const struct registers *registers = scope->registers;
    uint64_t address = scope->cfa + (uint64_t)(int64_t)recipe.offset;

    if (recipe.method == UNWIND_FROM_REGISTER) {
        *value = registers->values[recipe.base] + (uint64_t)(int64_t)recipe.offset;
        return is_known(registers, recipe.base) ? EXPRESSION_VALUE : EXPRESSION_INVALID;
    }

    if (recipe.method != UNWIND_AT_CFA) {
        enum expression_outcome outcome = expression_evaluate(rule->ops + recipe.offset, recipe.op_count, scope, value);

        if (outcome != EXPRESSION_VALUE || recipe.method == UNWIND_FROM_EXPRESSION)
            return outcome;
        address = *value;
    }

    /* Compilers do not note the pops of an epilogue. A slot below the stack pointer has been restored already. */
    if (recipe.method == UNWIND_AT_CFA && address < registers->values[REGISTER_SP] && recipe.target != REGISTER_PC) {
        *value = registers->values[recipe.target];
        return is_known(registers, recipe.target) ? EXPRESSION_VALUE : EXPRESSION_INVALID;
    }
    return unwind_input_read(scope->input, address, value) ? EXPRESSION_VALUE : EXPRESSION_NO_MEMORY;
}

/* Turns a frame's registers into its caller's. Any but the return address may be lost: few are ever needed. */
static enum expression_outcome step(const struct unwind_input *input, const struct unwind_rule *rule,
                                    struct registers *registers)
{
    const struct registers callee = *registers;
    struct expression_scope scope = {.input = input, .registers = &callee};
    uint64_t cfa = 0;
    enum expression_outcome outcome = follow(rule, rule->cfa, &scope, &cfa);

    if (outcome != EXPRESSION_VALUE)
        return outcome;

    scope.cfa = cfa;
    registers->values[REGISTER_SP] = cfa;
    registers->known = (callee.known & REGISTERS_PRESERVED) | REGISTER_BIT(REGISTER_SP);

    for (size_t i = 0; i < rule->recipe_count; i++) {
        struct unwind_recipe recipe = rule->recipes[i];

        outcome = follow(rule, recipe, &scope, &registers->values[recipe.target]);
        if (outcome == EXPRESSION_VALUE)
            registers->known |= REGISTER_BIT(recipe.target);
        else if (recipe.target == REGISTER_PC || recipe.target == REGISTER_SP)
            return outcome;
        else
            registers->known &= ~REGISTER_BIT(recipe.target);
    }

    /* Only a signal handler may be on another stack. Equal pointers are legal: vfork() pops its return address. */
    uint64_t old_sp = callee.values[REGISTER_SP], new_sp = registers->values[REGISTER_SP];
    bool has_moved =
        new_sp > old_sp || (new_sp == old_sp && registers->values[REGISTER_PC] != callee.values[REGISTER_PC]);

    return is_known(registers, REGISTER_PC) && (has_moved || rule->is_signal_frame) ? EXPRESSION_VALUE
                                                                                    : EXPRESSION_INVALID;
}

static bool has_frame_pointer(const struct registers *registers)
{
    uint64_t fp = registers->values[REGISTER_FP];

    return is_known(registers, REGISTER_FP) && fp >= registers->values[REGISTER_SP] && fp % sizeof fp == 0;
}

static uint64_t leaf_address(const struct registers *registers)
{
    return registers->values[REGISTER_PC] - (registers->in_syscall ? MACHINE_SYSCALL_BYTES : 0);
}

/* `guess`, unless NULL, is tried as the leaf's rule. */
static enum unwind_stop walk(const struct unwind_input *input, struct unwind_rules rules,
                             const struct unwind_rule *guess, struct unwind_result *result)
{
    struct registers registers = input->registers;
    struct unwind_frame frame = {.address = leaf_address(&registers)};

    for (result->depth = 0;;) {
        const struct unwind_rule *rule = NULL;

        /* A call can be its function's last instruction, so look at the call and not at what follows it. */
        if (rules.find(rules.context, frame.address - frame.is_return_address, &rule) == UNWIND_CODE_NONE)
            return UNWIND_UNKNOWN_CODE;
        if (result->depth == UNWIND_MAX_DEPTH)
            return UNWIND_TOO_DEEP;

        /* A handler "returns" to the first instruction of the trampoline, which never called it. */
        if (rule && rule->is_signal_frame)
            frame.is_return_address = false;
        result->frames[result->depth++] = frame;

        /* A frame pointer would lead on from anywhere, so it cannot confirm a guess. */
        if (guess && result->depth == 1)
            rule = guess;
        else if (!rule && !guess && has_frame_pointer(&registers))
            rule = &frame_pointer_rule;

        if (!rule)
            return UNWIND_NO_RULE;
        if (rule->is_outermost)
            return UNWIND_COMPLETE;

        enum expression_outcome outcome = step(input, rule, &registers);
        if (outcome != EXPRESSION_VALUE)
            return outcome == EXPRESSION_NO_MEMORY ? UNWIND_STACK_ENDED : UNWIND_BAD_RULE;
        frame = (struct unwind_frame){registers.values[REGISTER_PC], !rule->is_signal_frame};
    }
}

void unwind_stack(const struct unwind_input *input, struct unwind_rules rules, struct unwind_result *result)
{
    const struct unwind_rule *rule = NULL;
    enum unwind_code code = rules.find(rules.context, leaf_address(&input->registers), &rule);

    /*
     * Every file has a few small functions with neither a rule nor a frame pointer: _init, _fini and their helpers,
     * which take the file's first page faults, and the end of glibc's clone(). A guess at their frame is believed
     * only if real rules lead from it all the way to the thread's entry.
     */
    for (size_t i = 0; code == UNWIND_CODE_FILE && !rule && i < COUNT_OF(frameless_rules); i++) {
        result->stop = walk(input, rules, &frameless_rules[i], result);
        if (result->stop == UNWIND_COMPLETE)
            return;
    }
    result->stop = walk(input, rules, NULL, result);
}
