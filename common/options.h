/*
 * Command lines, from one table that also gives the help text. `--max-disk` can be set as STACKWELL_MAX_DISK too; the
 * flag wins over the variable, and the variable over the fallback. A list's variable separates its items by commas.
 */
#pragma once

#include <stdint.h>

#include "common/error.h"
#include "common/memory.h"

/* The status of a program whose command line is wrong. */
#define EXIT_USAGE 2

enum option_kind {
    OPTION_SWITCH,   /* bool */
    OPTION_TEXT,     /* const char * */
    OPTION_INTEGER,  /* int64_t */
    OPTION_BYTES,    /* int64_t */
    OPTION_DURATION, /* int64_t, in microseconds */
    OPTION_LIST,     /* struct option_list; the flag can be repeated */
};

struct option_list {
    char **items;
    size_t count;
    size_t capacity;
};

struct option_spec {
    const char *name; /* Without the dashes. */
    char letter;      /* A short form, or 0. */
    enum option_kind kind;
    void *value;
    const char *placeholder; /* "DIR" */
    const char *fallback;    /* Parsed like a typed value. NULL leaves `value` alone. */
    int64_t min, max;        /* For numbers. A `max` of 0 is no bound. */
    const char *help;
};

struct options {
    const char *usage; /* Printed above the flags by --help. */
    const struct option_spec *specs;
    size_t spec_count;

    /* Results. */
    struct option_list operands; /* Words that are not flags. */
    char **command;              /* What follows `--`, NULL-terminated, or NULL. */
};

enum options_outcome {
    OPTIONS_RUN,
    OPTIONS_DONE, /* --help or --version was answered. */
    OPTIONS_FAILED,
};

/* `argv[0]` is skipped. Texts are borrowed from `argv` and the environment. Call options_fini() on any outcome. */
enum options_outcome options_parse(struct options *options, int argc, char **argv, struct error *err);
/* Frees the operands and every list. */
void options_fini(struct options *options);
