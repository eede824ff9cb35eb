/*
 * Gives services, types and series their numbers in a segment, within the budgets for each. What is over a budget is
 * merged under a name that says so, and never dropped. Database failures are left in the segment's `aggregates`.
 */
#pragma once

#include "server/store/store_state.h"

struct series_number {
    uint32_t id;
    uint32_t family;
};

uint32_t names_add_service(struct segment *segment, struct span name);

/* Fails with ERROR_LIMIT for a series that cannot be kept at all, and otherwise if the catalogue cannot be written. */
bool names_add_series(struct store *store, struct segment *segment, struct loaded_service *service,
                      const struct series *series, struct series_number *number, struct error *err);

/* Packs as much of `labels` as the budget admits. False if that is not all. */
bool names_pack_labels(struct label_set labels, struct buffer *packed);
/* Makes queries of the family warn. `budgets` holds OVER_BUDGET_* bits. */
void names_note_over_budget(struct segment *segment, uint32_t family, unsigned budgets);
