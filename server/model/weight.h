/*
 * Weights: counts times their periods, in a type's unit. They are fixed-point numbers with 96 whole bits, so whole
 * weights add up exactly and in any order, and the rare fractional period keeps nine decimals.
 */
#pragma once

#include "schema/batch.h"

#define WEIGHT_FRACTION_BITS 32

/* Aligned to 8, not 16, which makes the arrays of a large tree a quarter smaller. */
typedef unsigned __int128 weight_t __attribute__((aligned(8)));

struct amount {
    weight_t weight;
    uint64_t count;
};

weight_t weight_of_fraction(uint64_t count, struct period period);

static inline struct amount amount_of(uint64_t count, struct period period)
{
    if (period.denominator != 1)
        return (struct amount){weight_of_fraction(count, period), count};
    return (struct amount){((weight_t)count * period.numerator) << WEIGHT_FRACTION_BITS, count};
}

static inline void amount_add(struct amount *sum, struct amount more)
{
    sum->weight += more.weight;
    sum->count += more.count;
}

/* For ratios and statistics, never for sums. */
double weight_to_double(weight_t weight);
/* Decimal digits, with up to six decimals where it is not whole. */
void weight_put(struct buffer *out, weight_t weight);
void weight_put_json(struct buffer *out, const char *key, weight_t weight);
