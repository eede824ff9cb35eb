/*
 * Fields of an answer. One that is missing, or of another type, reads as empty. Numbers pass through doubles, which is
 * enough for tables and ratios; --json keeps every digit.
 */
#pragma once

#include <cjson/cJSON.h>
#include <stdbool.h>
#include <stdint.h>

static inline const cJSON *read_field(const cJSON *object, const char *name)
{
    return cJSON_GetObjectItemCaseSensitive(object, name);
}

static inline const char *read_text(const cJSON *object, const char *name)
{
    const char *text = cJSON_GetStringValue(read_field(object, name));

    return text ? text : "";
}

static inline double read_number(const cJSON *object, const char *name)
{
    const cJSON *field = read_field(object, name);

    return cJSON_IsNumber(field) ? field->valuedouble : 0;
}

static inline int64_t read_count(const cJSON *object, const char *name)
{
    double number = read_number(object, name);

    return number > 0 && number < 0x1p63 ? (int64_t)number : 0;
}

static inline bool read_flag(const cJSON *object, const char *name)
{
    return cJSON_IsTrue(read_field(object, name));
}

/* The first item of an array, from which `next` leads on, or NULL. */
static inline const cJSON *read_first(const cJSON *object, const char *name)
{
    const cJSON *field = read_field(object, name);

    return cJSON_IsArray(field) ? field->child : NULL;
}
