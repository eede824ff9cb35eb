/* The same question, put to a store and to a plain list of samples. Both answer in sorted lines of text. */
#pragma once

#include "tests/unit/store/sender.h"

/* All zero asks for every stack of all time, by service. */
struct question {
    const char *selector;
    const char *type;
    int64_t from_us;
    int64_t until_us;
    int64_t step_us;
    enum store_grain grain;
    const char *label;
    bool totals_only;
};

/* Lines such as "api cpu 1/1 main;work = 3". The caller frees them. */
char *model_answer(const struct facts *facts, struct question question);
/* NULL on failure. `notes` may be NULL. */
char *store_answer(struct store *store, struct question question, struct store_notes *notes, struct error *err);

/* Removes the facts that match. */
void model_delete(struct facts *facts, const struct selector *selector, const char *type);
