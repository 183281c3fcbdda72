#include "csv.h"

#include <ctype.h>
#include <stdbool.h>
#include <stdio.h>
#include <string.h>

#include <deskd/memory.h>

#define BYTE_ORDER_MARK "\xEF\xBB\xBF"

static void write_text(FILE *out, const char *text)
{
    /* A spreadsheet would run these as formulas; the apostrophe keeps them text. */
    bool looks_like_formula = *text && strchr("=+-@\t\r", *text);
    bool needs_quotes = looks_like_formula || strpbrk(text, "\",;\t\r\n");
    fputs(needs_quotes ? "\"" : "", out);
    fputs(looks_like_formula ? "'" : "", out);
    for (; *text; text++) {
        if (*text == '"')
            fputc('"', out);
        fputc(*text, out);
    }
    fputs(needs_quotes ? "\"" : "", out);
}

static void write_row(FILE *out, const json_t *row)
{
    for (size_t i = 0; i < json_array_size(row); i++) {
        const json_t *cell = json_array_get(row, i);
        fputs(i ? "," : "", out);
        if (json_is_string(cell))
            write_text(out, json_string_value(cell));
        else if (json_is_number(cell))
            json_dumpf(cell, out, JSON_ENCODE_ANY | JSON_REAL_PRECISION(15));
    }
    fputs("\r\n", out);
}

char *csv_from_rows(const json_t *rows, size_t *size)
{
    char *text;
    FILE *out = memory_checked(open_memstream(&text, size));
    fputs(BYTE_ORDER_MARK, out);
    for (size_t i = 0; i < json_array_size(rows); i++)
        write_row(out, json_array_get(rows, i));
    fclose(out);

    /* Excel needs the mark to read UTF-8, but it trips simple scripts, so plain ASCII goes without. */
    const char *table = text + strlen(BYTE_ORDER_MARK);
    for (const char *at = table; *at; at++)
        if (!isascii(*at))
            return text;
    *size -= strlen(BYTE_ORDER_MARK);
    return memmove(text, table, *size + 1);
}
