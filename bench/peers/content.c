/* The same bytes as ../src/content.rs. */
#include "peer.h"

#include <string.h>

static char pattern[2 * PERIOD];

void make_content(void) {
    uint32_t state = 1;
    for (int i = 0; i < PERIOD; i++) {
        pattern[i] = pattern[PERIOD + i] = (char)(state >> 24);
        state = state * 1664525u + 1013904223u;
    }
}

const char *content_at(uint64_t offset) { return pattern + offset % PERIOD; }

void verify(uint64_t offset, const char *received, int size) {
    if (memcmp(received, content_at(offset), (size_t)size) != 0) fail_as_corrupt();
}
