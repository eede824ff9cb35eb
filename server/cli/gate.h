/* Reads a /diff answer's changes, and decides which of them fail `stackwell diff --fail-over`. */
#pragma once

#include <cjson/cJSON.h>

#include "common/error.h"

enum cost_kind {
    COST_SELF,
    COST_TOTAL,
    COST_KINDS,
};

/* One cost of one function. The values are normalised. */
struct cost_change {
    const char *name; /* "self" or "total" */
    double base;
    double target;
    double by;
    bool is_significant;
};

struct cost_change cost_change_of(const cJSON *answer, const cJSON *function, enum cost_kind kind);

struct gate {
    double allowed;     /* Growth, as a part of the function's own base cost. */
    double least_share; /* Growth that is ignored, as a part of the base's whole cost. */

    /* From the answer. */
    double base_total; /* Normalised. */
    bool is_judged;    /* If not, size alone decides. */
};

/* "5%", or "5". */
bool gate_parse_percentage(const char *text, double *part, struct error *err);
/* Fails unless both sides have something to compare: a gate that saw nothing must not pass. */
bool gate_prepare(struct gate *gate, const cJSON *answer, struct error *err);
bool gate_is_failed_by(const struct gate *gate, const struct cost_change *change);
