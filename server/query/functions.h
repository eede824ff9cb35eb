/* The cost of each function, over a whole tree. */
#pragma once

#include "server/query/call_tree.h"

struct function_cost {
    const struct frame *frame;
    struct amount self;
    struct amount total; /* A stack counts once, however often the function recurs in it. */
};

enum function_order {
    BY_SELF,
    BY_TOTAL,
};

/* Both give one for each frame, by the frame's index. The caller frees them. */
struct function_cost *functions_new(const struct frames *frames);
struct function_cost *functions_measure(const struct call_tree *tree);
/* Sorts the costliest first, and gives how many cost anything. */
size_t functions_rank(struct function_cost *costs, size_t count, enum function_order order);
