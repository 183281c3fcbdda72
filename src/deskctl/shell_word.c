#include "shell_word.h"

#include <ctype.h>
#include <string.h>

#include <deskd/memory.h>
#include <deskd/text.h>

#include "table.h"

static bool needs_quotes(const char *word)
{
    for (const char *at = word; *at; at++)
        if (!isalnum((unsigned char)*at) && !strchr("_-+=./:,@", *at))
            return true;
    return !*word;
}

static void print_with_escapes(const char *word, FILE *stream)
{
    fputs("$'", stream);
    for (const unsigned char *at = (const unsigned char *)word; *at; at++)
        fprintf(stream, isprint(*at) && !strchr("'\\", *at) ? "%c" : "\\%03o", *at);
    fputc('\'', stream);
}

static void print_in_quotes(const char *word, FILE *stream)
{
    fputc('\'', stream);
    for (const char *at = word; *at; at++)
        fprintf(stream, *at == '\'' ? "'\\%c'" : "%c", *at);
    fputc('\'', stream);
}

void shell_word_print(const char *word, FILE *stream)
{
    AUTO_FREE char *shown = terminal_safe(word);
    if (!text_equal(shown, word))
        print_with_escapes(word, stream);
    else if (needs_quotes(word))
        print_in_quotes(word, stream);
    else
        fputs(word, stream);
}
