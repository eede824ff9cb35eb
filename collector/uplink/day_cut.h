/* Cuts a batch at UTC midnight, and moves it in time. */
#pragma once

#include "schema/batch.h"

struct day_cut {
    const struct batch *batch;
    int64_t shift_us; /* Added to every time, before the cut. */
    int64_t from_us;  /* Samples before this have been given out. */
    struct arena arena;
};

/* Counted from the Unix epoch. */
int64_t day_of(int64_t time_us);

void day_cut_init(struct day_cut *cut, const struct batch *batch, int64_t shift_us);
void day_cut_fini(struct day_cut *cut);

/* The next day that has samples, with all of the batch's definitions. Valid until the next call. */
bool day_cut_next(struct day_cut *cut, struct batch *piece);
