#include "tests/unit/unit.h"

#include <math.h>

#include "common/memory.h"
#include "server/query/noise.h"

static double binomial_chance(int n, int k, double p)
{
    return exp(lgamma(n + 1) - lgamma(k + 1) - lgamma(n - k + 1) + k * log(p) + (n - k) * log(1 - p));
}

/* Exactly, over every outcome, and as far into the tail as thousands of functions push the threshold. */
static void rates_raise_no_more_false_alarms_than_they_claim(void **state)
{
    static const double shares[] = {0.5, 0.2, 0.02, 0.001};
    static const int sizes[] = {8, 20, 100, 1000};

    (void)state;
    for (size_t i = 0; i < COUNT_OF(shares) * COUNT_OF(sizes); i++) {
        double share = shares[i % COUNT_OF(shares)];
        int n = sizes[i / COUNT_OF(shares)];

        for (int digits = 2; digits <= 6; digits++) {
            double threshold = pow(10, -digits);
            double false_alarms = 0;

            for (int k = 0; k <= n; k++)
                false_alarms += noise_test_rates(n - k, k, share) <= threshold ? binomial_chance(n, k, share) : 0;
            assert_true(false_alarms <= threshold * 1.25);
        }
    }
}

static void large_counts_give_the_textbook_answer(void **state)
{
    (void)state;
    /* Two standard deviations. */
    assert_float_equal(noise_test_rates(499000, 501000, 0.5), 0.0455, 0.0003);
    assert_float_equal(noise_test_shares(100000, 1e6, 100850, 1e6), 0.0455, 0.0005);
    assert_true(noise_test_shares(2000, 20000, 2600, 20000) < 1e-18);
    assert_float_equal(noise_test_shares(50, 50, 70, 70), 1, 1e-6);
}

static void holm_stops_at_the_first_test_that_fails(void **state)
{
    bool flags[4] = {false};
    struct noise_test tests[] = {{0.04, &flags[0]}, {0.01, &flags[1]}, {0.03, &flags[2]}, {0.016, &flags[3]}};

    (void)state;
    noise_judge(tests, COUNT_OF(tests), 0.05);
    assert_memory_equal(flags, ((bool[]){false, true, false, true}), sizeof flags);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(rates_raise_no_more_false_alarms_than_they_claim),
        cmocka_unit_test(large_counts_give_the_textbook_answer),
        cmocka_unit_test(holm_stops_at_the_first_test_that_fails),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
