/*
 * Whether a difference in counts of samples is more than chance. Each test gives the probability of a difference at
 * least as large, in either direction, if nothing had changed.
 *
 * They are likelihood-ratio tests with a continuity correction. The correction for thousands of functions looks far
 * into the tail, where the usual normal approximation raises false alarms for small counts and unequal sides.
 */
#pragma once

#include <stdbool.h>
#include <stddef.h>

/* `a` of `a_all` samples on one side, and `b` of `b_all` on the other. */
double noise_test_shares(double a, double a_all, double b, double b_all);
/* `a` and `b` samples, where `b_expected` of all would be on b's side if nothing had changed. */
double noise_test_rates(double a, double b, double b_expected);

struct noise_test {
    double probability;
    bool *is_significant;
};

/* Holm's method: sets the flags so that the chance of any false one is at most `alpha`. Reorders the tests. */
void noise_judge(struct noise_test *tests, size_t count, double alpha);
