/* The bytes of an answer. */
#pragma once

#include "server/http/request.h"

/* How every answer starts, whatever its status. */
#define HTTP_ANSWER_START "HTTP/1.1 "

/* Appends the status line and the headers. Returns whether the body is to follow them. */
bool http_answer_put_head(struct buffer *out, const struct http_request *request, int status, const char *content_type,
                          size_t body_bytes);
/* `parameter` may be NULL or empty. */
void http_answer_put_error(struct buffer *out, const char *code, const char *message, const char *parameter);
