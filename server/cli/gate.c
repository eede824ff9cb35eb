#include "server/cli/gate.h"

#include <stdlib.h>
#include <string.h>

#include "server/cli/reading.h"
#include "server/cli/text.h"

/* Growth of exactly the allowed size passes, however its last bit was rounded. */
#define ROUNDING 1e-9

struct cost_change cost_change_of(const cJSON *answer, const cJSON *function, enum cost_kind kind)
{
    static const struct {
        const char *cost, *change, *significance;
    } fields[] = {
        [COST_SELF] = {"self", "self_change", "self_significant"},
        [COST_TOTAL] = {"total", "total_change", "total_significant"},
    };
    const char *name = fields[kind].cost;

    return (struct cost_change){
        .name = name,
        .base = read_number(read_field(function, "base"), name) * read_number(read_field(answer, "base"), "scale"),
        .target =
            read_number(read_field(function, "target"), name) * read_number(read_field(answer, "target"), "scale"),
        .by = read_number(function, fields[kind].change),
        .is_significant = read_flag(function, fields[kind].significance),
    };
}

bool gate_parse_percentage(const char *text, double *part, struct error *err)
{
    const char *rest = text + strspn(text, "0123456789.");
    char *end;

    *part = strtod(text, &end) / 100;
    if (end > text && end == rest && (!*rest || strcmp(rest, "%") == 0))
        return true;
    return error_set(err, ERROR_INVALID, "\"%.64s\" is not a percentage, such as 5%%", text);
}

static bool check_side(const cJSON *answer, const char *name, struct error *err)
{
    const cJSON *side = read_field(answer, name);

    if (read_number(side, "total") > 0 && read_number(side, "scale") > 0)
        return true;
    return error_set(err, ERROR_NOT_FOUND, "the %s has no samples from %s to %s, so there is nothing to judge", name,
                     format_time(read_number(side, "from")).text, format_time(read_number(side, "until")).text);
}

bool gate_prepare(struct gate *gate, const cJSON *answer, struct error *err)
{
    const cJSON *base = read_field(answer, "base");

    gate->base_total = read_number(base, "total") * read_number(base, "scale");
    gate->is_judged = read_flag(read_field(answer, "noise"), "judged");
    return check_side(answer, "base", err) && check_side(answer, "target", err);
}

bool gate_is_failed_by(const struct gate *gate, const struct cost_change *change)
{
    bool is_large = change->by > change->base * (gate->allowed + ROUNDING) &&
                    change->by > gate->base_total * gate->least_share * (1 + ROUNDING);

    return is_large && (change->is_significant || !gate->is_judged);
}
