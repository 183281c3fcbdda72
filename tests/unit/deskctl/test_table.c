#include <criterion/criterion.h>

#include <deskd/memory.h>

#include "output/table.h"

static void expect_printed(Table table, const char *const *cells, size_t count, const char *expected)
{
    for (size_t i = 0; i < count; i++)
        table_add(&table, "%s", cells[i]);
    AUTO_FREE char *text = NULL;
    size_t size;
    FILE *stream = open_memstream(&text, &size);
    table_finish(&table, stream);
    fclose(stream);
    cr_expect_str_eq(text, expected, "got:\n%s", text);
}

Test(table, aligns_by_display_width)
{
    const char *cells[] = {"NAME", "N", "日本語", "10", "e\u0301", "200"};
    expect_printed((Table){.columns = 2, .right_aligned = {false, true}}, cells, ARRAY_LENGTH(cells),
                   "NAME      N\n"
                   "日本語   10\n"
                   "e\u0301       200\n");
}

Test(table, leaves_no_spaces_at_the_end_of_a_line)
{
    const char *cells[] = {"a", "long", "b", "", "", "c"};
    expect_printed((Table){.columns = 2}, cells, ARRAY_LENGTH(cells), "a  long\nb\n   c\n");
}

Test(table, a_cell_cannot_forge_a_row_or_command_the_terminal)
{
    const char *cells[] = {"a\nb", "\x1b[2J\r\x7f", "\xc2\x9b", "\xff%s"};
    expect_printed((Table){.columns = 2}, cells, ARRAY_LENGTH(cells),
                   "a\\nb    \\x1b[2J\\x0d\\x7f\n"
                   "\\u009b  \uFFFD%s\n");
}

Test(table, text_cannot_reverse_what_follows_it)
{
    AUTO_FREE char *text = terminal_safe((const char[]){'a', '\xe2', '\x80', '\xae', 'b', '\0'});
    cr_expect_str_eq(text, "a\\u202eb");
}
