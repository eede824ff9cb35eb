/* The lines about a profile as a whole, from the fields that most answers share. */
#pragma once

#include <cjson/cJSON.h>

#include "common/buffer.h"

/* "12.3 s of cpu in 1,218 samples" */
void summary_put_total(struct buffer *out, const cJSON *summary);
/* The total and the range, as one line. */
void summary_put(struct buffer *out, const cJSON *summary);
/* A line of the transforms, if there are any. */
void summary_put_transforms(struct buffer *out, const cJSON *answer);
/* A line that starts with `label`, of the lost, truncated and unnamed shares. */
void summary_put_quality(struct buffer *out, const char *label, const cJSON *summary);

/* Logs the server's warnings, each after `prefix`. */
void summary_log_warnings(const char *prefix, const cJSON *summary);
/* Warns, with the way out, if nothing matched. */
void summary_log_if_empty(const cJSON *summary);
