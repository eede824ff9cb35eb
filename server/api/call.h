/* One call of the API, apart from the socket that brought it: parameters in, an answer or an error out. */
#pragma once

#include "server/ingest/ingest.h"
#include "server/query/query.h"

/* What calls may use. Only `store` may be touched off the loop's thread. */
struct api_context {
    struct store *store;
    struct writer *writer;
    struct ingest *ingest;
    const struct store_config *store_config;
    const char *ingest_address;
    int64_t max_memory_bytes;
    int64_t query_timeout_us;
    size_t query_bytes;
    int64_t started_us;
};

struct call;

/* Writes `body`, or fails with `err`, where it can by way of call_reject(). */
typedef bool call_handler(struct call *call);

struct call {
    const struct api_context *context;
    struct buffer parameters;
    char *path_argument; /* What stood for a route's `*`, or NULL. */
    struct deadline deadline;
    struct query query; /* After call_parse_query(). */

    int status;
    const char *content_type;
    const char *file_name; /* Makes the answer a download. */
    struct buffer body;

    struct error err;
    const char *bad_parameter;
    int64_t bad_position; /* In that parameter's text, or -1. */
};

struct call *call_new(const struct api_context *context, struct span parameters);
void call_free(struct call *call);

/* Runs the handler, and leaves an answer in `status` and `body` whatever happens. */
void call_run(struct call *call, call_handler *handler);
/* Turns `err` into the answer. */
void call_answer_error(struct call *call);

/* NULL if it is absent or empty. */
const char *call_text(const struct call *call, const char *name);
/* Blames `err` on a parameter, which makes it a 400. Gives false. */
bool call_reject(struct call *call, const char *name);

/* These leave `value` alone if the parameter is absent. */
bool call_integer(struct call *call, const char *name, int64_t min, int64_t max, int64_t *value);
bool call_switch(struct call *call, const char *name, bool *value);
/* Gives the index of the word among `choices`, which ends with NULL. */
bool call_choice(struct call *call, const char *name, const char *const *choices, int *value);

/* Reads `query`, `type`, `from`, `until` and `exact`. */
bool call_parse_query(struct call *call);
/* After a failed read, blames the parameter that was at fault, if any was. Gives false. */
bool call_read_failed(struct call *call);
