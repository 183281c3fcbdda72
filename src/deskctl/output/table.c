#include "table.h"

#include <string.h>
#include <unictype.h>
#include <unistr.h>
#include <uniwidth.h>

#include <deskd/memory.h>

#include "values/cell.h"

enum {
    GAP = 2
};

char *terminal_safe(const char *text)
{
    char *safe;
    size_t size;
    FILE *stream = memory_checked(open_memstream(&safe, &size));
    for (size_t left = strlen(text); left > 0;) {
        ucs4_t character;
        size_t length = (size_t)u8_mbtouc(&character, (const uint8_t *)text, left);
        if (character == '\n' || character == '\t')
            fputs(character == '\n' ? "\\n" : "\\t", stream);
        else if (uc_is_cntrl(character) || uc_is_property_bidi_control(character))
            fprintf(stream, character < 0x80 ? "\\x%02x" : "\\u%04x", character);
        else if (character == 0xfffd) /* also what u8_mbtouc makes of bytes that are not UTF-8 */
            fputs("\uFFFD", stream);
        else
            fwrite(text, 1, length, stream);
        text += length;
        left -= length;
    }
    fclose(stream);
    return memory_checked(safe);
}

static size_t display_width(const char *text)
{
    return (size_t)u8_strwidth((const uint8_t *)text, "UTF-8");
}

void table_take(Table *table, char *text)
{
    char *cell = terminal_safe(text ? text : "-");
    free(text);

    size_t width = display_width(cell);
    size_t column = table->count % table->columns;
    if (width > table->widths[column])
        table->widths[column] = width;

    table->cells = memory_grow(table->cells, table->count, sizeof(char *));
    table->cells[table->count++] = cell;
}

void table_add(Table *table, const char *format, ...)
{
    va_list list;
    va_start(list, format);
    table_take(table, format_new(format, list));
    va_end(list);
}

static void print_row(const Table *table, char *const *cells, FILE *stream)
{
    /* Spaces are owed until text follows them, so that no line ends in any. */
    size_t owed = 0;
    for (size_t column = 0; column < table->columns; column++) {
        size_t padding = table->widths[column] - display_width(cells[column]);
        size_t before = table->right_aligned[column] ? padding : 0;
        owed += before;
        if (*cells[column]) {
            fprintf(stream, "%*s%s", (int)owed, "", cells[column]);
            owed = 0;
        }
        owed += padding - before + GAP;
    }
    fputc('\n', stream);
}

void table_finish(Table *table, FILE *stream)
{
    for (size_t first = 0; first + table->columns <= table->count; first += table->columns)
        print_row(table, table->cells + first, stream);
    for (size_t i = 0; i < table->count; i++)
        free(table->cells[i]);
    free(table->cells);
}
