#include "collector/unwind/expression.h"

#include <dwarf.h>

#define STACK_SLOTS 16
/* Branches can loop. */
#define MAX_STEPS 256

/* Failure sticks, as in a cursor. */
struct evaluation {
    uint64_t slots[STACK_SLOTS];
    size_t depth;
    enum expression_outcome outcome;
};

static uint64_t fail(struct evaluation *state, enum expression_outcome outcome)
{
    if (state->outcome == EXPRESSION_VALUE)
        state->outcome = outcome;
    return 0;
}

static void push(struct evaluation *state, uint64_t value)
{
    if (state->depth < STACK_SLOTS)
        state->slots[state->depth++] = value;
    else
        fail(state, EXPRESSION_INVALID);
}

static uint64_t pop(struct evaluation *state)
{
    return state->depth > 0 ? state->slots[--state->depth] : fail(state, EXPRESSION_INVALID);
}

static uint64_t peek(struct evaluation *state, uint64_t below_top)
{
    return below_top < state->depth ? state->slots[state->depth - 1 - below_top] : fail(state, EXPRESSION_INVALID);
}

static uint64_t load(struct evaluation *state, const struct expression_scope *scope, uint64_t size)
{
    uint64_t value;

    if (!unwind_input_read(scope->input, pop(state), &value))
        return fail(state, EXPRESSION_NO_MEMORY);
    return size < sizeof value ? value & ((UINT64_C(1) << size * 8) - 1) : value;
}

static uint64_t read_register(struct evaluation *state, const struct registers *registers, unsigned number)
{
    if (number >= REGISTER_COUNT || !(registers->known & REGISTER_BIT(number)))
        return fail(state, EXPRESSION_INVALID);
    return registers->values[number];
}

static uint64_t combine(struct evaluation *state, uint8_t code)
{
    uint64_t b = pop(state);
    uint64_t a = pop(state);

    switch (code) {
    case DW_OP_plus:
        return a + b;
    case DW_OP_minus:
        return a - b;
    case DW_OP_mul:
        return a * b;
    case DW_OP_and:
        return a & b;
    case DW_OP_or:
        return a | b;
    case DW_OP_xor:
        return a ^ b;
    case DW_OP_shl:
        return b < 64 ? a << b : 0;
    case DW_OP_shr:
        return b < 64 ? a >> b : 0;
    case DW_OP_shra:
        return (uint64_t)((int64_t)a >> (b < 64 ? b : 63));
    case DW_OP_eq:
        return a == b;
    case DW_OP_ne:
        return a != b;
    case DW_OP_lt:
        return (int64_t)a < (int64_t)b;
    case DW_OP_le:
        return (int64_t)a <= (int64_t)b;
    case DW_OP_gt:
        return (int64_t)a > (int64_t)b;
    case DW_OP_ge:
        return (int64_t)a >= (int64_t)b;
    default:
        return fail(state, EXPRESSION_INVALID);
    }
}

/* Moves the top of the stack down, below the `count` entries under it. */
static void bury_top(struct evaluation *state, size_t count)
{
    if (count >= state->depth) {
        fail(state, EXPRESSION_INVALID);
        return;
    }

    uint64_t *lowest = &state->slots[state->depth - 1 - count];
    uint64_t top = lowest[count];

    memmove(lowest + 1, lowest, count * sizeof *lowest);
    *lowest = top;
}

/* What an operation pushes, after taking its arguments. */
static uint64_t result_of(struct evaluation *state, struct unwind_op op, const struct expression_scope *scope)
{
    switch (op.code) {
    case DW_OP_lit0 ... DW_OP_lit31:
        return op.code - DW_OP_lit0;
    case DW_OP_const1u ... DW_OP_consts:
        return op.operand;
    case DW_OP_breg0 ... DW_OP_breg31:
        return read_register(state, scope->registers, op.code - DW_OP_breg0) + op.operand;
    case DW_OP_call_frame_cfa:
        return scope->cfa;
    case DW_OP_deref:
        return load(state, scope, sizeof(uint64_t));
    case DW_OP_deref_size:
        return load(state, scope, op.operand);
    case DW_OP_dup:
        return peek(state, 0);
    case DW_OP_over:
        return peek(state, 1);
    case DW_OP_pick:
        return peek(state, op.operand);
    case DW_OP_plus_uconst:
        return pop(state) + op.operand;
    case DW_OP_neg:
        return -pop(state);
    case DW_OP_not:
        return ~pop(state);
    default:
        return combine(state, op.code);
    }
}

enum expression_outcome expression_evaluate(const struct unwind_op *ops, size_t count,
                                            const struct expression_scope *scope, uint64_t *value)
{
    struct evaluation state = {.outcome = EXPRESSION_VALUE};

    for (size_t next = 0, steps = 0; next < count && state.outcome == EXPRESSION_VALUE; steps++) {
        struct unwind_op op = ops[next++];

        if (steps == MAX_STEPS)
            return EXPRESSION_INVALID;

        switch (op.code) {
        case DW_OP_nop:
            break;
        case DW_OP_drop:
            pop(&state);
            break;
        case DW_OP_swap:
            bury_top(&state, 1);
            break;
        case DW_OP_rot:
            bury_top(&state, 2);
            break;
        case DW_OP_skip:
            next = op.operand;
            break;
        case DW_OP_bra:
            next = pop(&state) ? op.operand : next;
            break;
        default:
            push(&state, result_of(&state, op, scope));
        }
    }

    *value = pop(&state);
    return state.outcome;
}
