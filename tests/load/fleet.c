#include "tests/load/fleet.h"

#include <math.h>
#include <stdio.h>

#include "common/clock.h"
#include "common/hash.h"
#include "common/json.h"

#define ZIPF_EXPONENT 1.05
#define GUIDE_BITS 14

static void tabulate_zipf(struct fleet *fleet)
{
    size_t ranks = (size_t)fleet->config.stacks;
    double total = 0;
    double sum = 0;

    fleet->zipf_bounds = memory_new(ranks, sizeof *fleet->zipf_bounds);
    fleet->zipf_guide = memory_new(1 << GUIDE_BITS, sizeof *fleet->zipf_guide);

    for (size_t rank = 0; rank < ranks; rank++)
        total += pow((double)rank + 1, -ZIPF_EXPONENT);
    for (size_t rank = 0; rank < ranks; rank++) {
        sum += pow((double)rank + 1, -ZIPF_EXPONENT);
        fleet->zipf_bounds[rank] = (uint32_t)(sum / total * UINT32_MAX);
    }

    for (uint32_t top = 0, rank = 0; top < 1 << GUIDE_BITS; top++) {
        while (fleet->zipf_bounds[rank] < top << (32 - GUIDE_BITS))
            rank++;
        fleet->zipf_guide[top] = rank;
    }
}

uint32_t fleet_draw_rank(const struct fleet *fleet, uint32_t uniform)
{
    uint32_t rank = fleet->zipf_guide[uniform >> (32 - GUIDE_BITS)];

    while (fleet->zipf_bounds[rank] < uniform)
        rank++;
    return rank;
}

void fleet_init(struct fleet *fleet)
{
    for (int i = 0; i < fleet->config.services; i++) {
        struct service *service = &fleet->services[i];

        snprintf(service->name, sizeof service->name, "service-%d", i);
        program_init(&service->program, service->name, (size_t)fleet->config.stacks,
                     hash_mix((uint64_t)fleet->config.seed, (uint64_t)i));
    }
    tabulate_zipf(fleet);
}

void fleet_fini(struct fleet *fleet)
{
    for (int i = 0; i < fleet->config.services; i++)
        program_fini(&fleet->services[i].program);
    free(fleet->zipf_bounds);
    free(fleet->zipf_guide);
}

static void report_service(const struct service *service, struct buffer *out)
{
    struct definition_counts counts = dictionary_counts(service->program.dictionary);

    json_begin_object(out, service->name);
    json_integer(out, "samples", service->stored.samples);
    json_integer(out, "checksum", service->stored.checksum);
    json_integer(out, "nodes", counts.nodes);
    json_integer(out, "locations", counts.locations);
    json_end_object(out);
}

void fleet_report(const struct fleet *fleet, struct buffer *out)
{
    uint64_t samples = 0;

    json_begin_object(out, "services");
    for (int i = 0; i < fleet->config.services; i++) {
        report_service(&fleet->services[i], out);
        samples += fleet->services[i].stored.samples;
    }
    json_end_object(out);

    json_integer(out, "samples", samples);
    json_integer(out, "refused_samples", fleet->refused_samples);
    json_integer(out, "batches", fleet->batches);
    json_integer(out, "fresh_batches", fleet->fresh_batches);
    json_integer(out, "resent_batches", fleet->resent_batches);
    json_integer(out, "retry_answers", fleet->retry_answers);
    json_integer(out, "connections", fleet->connections);
    json_integer(out, "definitions", fleet->definitions);
    json_integer(out, "sent_bytes", fleet->sent_bytes);
    json_number(out, "longest_answer_seconds", (double)fleet->longest_answer_us / US_PER_SECOND);
}
