#include <criterion/criterion.h>
#include <string.h>

#include <deskd/memory.h>

#include "../../../src/session/call.h"

#define ROOT "[0,\"desktop\",\"\",null,0,null,null]\n"

static bool is_parsed(const char *text)
{
    json_auto_t *tree = accessibility_parse(text, strlen(text));
    return tree != NULL;
}

/* Each under the one before, or all under the root. */
static bool has_room_for(int count, bool is_chain)
{
    AUTO_FREE char *text = NULL;
    FILE *stream = open_memstream(&text, &(size_t){0});
    for (int i = 0; i < count; i++)
        fprintf(stream, "[%d,\"a\",\"\",null,0,null,null]\n", is_chain ? i - 1 : 0);
    fputs("false\n", stream);
    fclose(stream);
    return is_parsed(text);
}

Test(accessibility, rows_become_a_tree_with_named_states)
{
    static const char text[] = ROOT "[0,\"entry\",\"a\",\"b\",8796093022210,[1,2,3,4],{\"id\":\"c\"}]\ntrue\n";
    json_auto_t *tree = accessibility_parse(text, strlen(text));
    AUTO_FREE char *child = json_dumps(json_array_get(json_object_get(tree, "children"), 0), JSON_COMPACT);
    cr_assert(json_is_true(json_object_get(tree, "truncated")));
    cr_assert_str_eq(child, "{\"role\":\"entry\",\"name\":\"a\",\"value\":\"b\",\"states\":[\"active\",\"read_only\"],"
                            "\"bounds\":{\"x\":1,\"y\":2,\"width\":3,\"height\":4},\"attributes\":{\"id\":\"c\"},"
                            "\"children\":[]}");
}

Test(accessibility, a_malformed_or_unfinished_tree_is_refused)
{
    static const char *const texts[] = {
        "",
        "false\n",
        ROOT,
        ROOT "false",
        ROOT "[1,\"a\",\"\",null,0,null,null]\nfalse\n",
        ROOT "[-1,\"a\",\"\",null,0,null,null]\nfalse\n",
        ROOT "[0,\"a\",\"\",[],0,null,null]\nfalse\n",
        ROOT "[0,\"a\",\"\",null,0,[1,2,3],null]\nfalse\n",
        ROOT "[0,\"a\",\"\",null,0,null,{\"a\":{}}]\nfalse\n",
    };
    for (size_t i = 0; i < ARRAY_LENGTH(texts); i++)
        cr_assert_not(is_parsed(texts[i]), "%s", texts[i]);
}

Test(accessibility, size_and_depth_are_bounded)
{
    cr_assert(has_room_for(WIRE_TREE_NODES_MAX, false) && !has_room_for(WIRE_TREE_NODES_MAX + 1, false));
    cr_assert(has_room_for(WIRE_TREE_DEPTH_MAX + 1, true) && !has_room_for(WIRE_TREE_DEPTH_MAX + 2, true));
}
