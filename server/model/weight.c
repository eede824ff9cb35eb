#include "server/model/weight.h"

#include "common/json.h"

#define ONE ((weight_t)1 << WEIGHT_FRACTION_BITS)
#define MILLION 1000000

weight_t weight_of_fraction(uint64_t count, struct period period)
{
    weight_t product = (weight_t)count * period.numerator;

    return product / period.denominator * ONE + product % period.denominator * ONE / period.denominator;
}

double weight_to_double(weight_t weight)
{
    return (double)weight / (double)ONE;
}

struct decimal {
    weight_t whole;
    unsigned millionths;
};

static struct decimal round_to_millionths(weight_t weight)
{
    uint64_t millionths = (uint64_t)((weight % ONE * MILLION + ONE / 2) / ONE);

    return (struct decimal){weight / ONE + millionths / MILLION, (unsigned)(millionths % MILLION)};
}

static void put_decimals(struct buffer *out, unsigned millionths)
{
    if (millionths == 0)
        return;
    buffer_printf(out, ".%06u", millionths);
    while (out->data[out->len - 1] == '0')
        out->len--;
}

void weight_put(struct buffer *out, weight_t weight)
{
    struct decimal decimal = round_to_millionths(weight);

    json_put_digits(out, decimal.whole);
    put_decimals(out, decimal.millionths);
}

void weight_put_json(struct buffer *out, const char *key, weight_t weight)
{
    struct decimal decimal = round_to_millionths(weight);

    json_integer(out, key, (__int128)decimal.whole);
    put_decimals(out, decimal.millionths);
}
