/* Names come from other people's binaries, so any of them may hold control characters or invalid UTF-8. */
#pragma once

#include "common/buffer.h"

#define UTF8_REPLACEMENT "\xef\xbf\xbd"

/* The length of the character that starts `text`, which is not empty, or 0 if it is not valid UTF-8. */
size_t utf8_character_len(struct span text);
bool utf8_is_valid(struct span text);
/* At most `max_bytes` of `text`, cut between characters. */
struct span utf8_prefix(struct span text, size_t max_bytes);
/* Appends `text` with U+FFFD for whatever a terminal or a line-based format could take for something else. */
void utf8_put_printable(struct buffer *out, struct span text);
