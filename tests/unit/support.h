#pragma once

#include <criterion/criterion.h>
#include <stdint.h>

int64_t at(const char *timestamp);
/* A seeded generator. */
int64_t pick(uint64_t *seed, int64_t min, int64_t max);

/* Writes a file in a folder that lasts until remove_scratch, and returns its path, which lasts until the next call. */
const char *scratch_file(const char *name, const char *text);
void remove_scratch(void);
