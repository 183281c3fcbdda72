#pragma once

#include <stdio.h>

/* Writes `word` so that a shell reads it back as it is, and a terminal obeys none of it. */
void shell_word_print(const char *word, FILE *stream);
