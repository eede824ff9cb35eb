#include "server/query/noise.h"

#include <math.h>

#include "common/memory.h"

/* One cell's part of the G statistic, with the count moved half a sample toward what was expected. */
static double deviance(double observed, double expected)
{
    double corrected = observed + fmax(-0.5, fmin(0.5, expected - observed));

    return corrected > 0 && expected > 0 ? 2 * corrected * log(corrected / expected) : 0;
}

/* The tail of the chi-squared distribution with one degree of freedom. */
static double probability_of(double statistic)
{
    return erfc(sqrt(fmax(statistic, 0) / 2));
}

double noise_test_shares(double a, double a_all, double b, double b_all)
{
    double pooled = (a + b) / (a_all + b_all);

    return probability_of(deviance(a, a_all * pooled) + deviance(a_all - a, a_all * (1 - pooled)) +
                          deviance(b, b_all * pooled) + deviance(b_all - b, b_all * (1 - pooled)));
}

double noise_test_rates(double a, double b, double b_expected)
{
    return probability_of(deviance(a, (a + b) * (1 - b_expected)) + deviance(b, (a + b) * b_expected));
}

static int compare_tests(const void *a, const void *b)
{
    return COMPARE(((const struct noise_test *)a)->probability, ((const struct noise_test *)b)->probability);
}

void noise_judge(struct noise_test *tests, size_t count, double alpha)
{
    if (count > 1)
        qsort(tests, count, sizeof *tests, compare_tests);
    for (size_t i = 0; i < count && tests[i].probability <= alpha / (double)(count - i); i++)
        *tests[i].is_significant = true;
}
