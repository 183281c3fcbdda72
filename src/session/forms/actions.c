/* Tells the vendors' forms apart. */
#include "draft.h"

#include <string.h>

#include <deskd/text.h>

/* Gemini's, or Qwen's with its name. An API that copies OpenAI's gives the arguments as the text of their JSON. */
static void read_function_call(Draft *draft)
{
    DRAFT_IGNORE(draft, "type", "id", "call_id", "signature");
    if (field_json(draft->fields, "partial_args") || json_is_true(field_json(draft->fields, "will_continue")))
        field_refuse(draft->fields, "args", "must be whole, not a part of a stream");
    const char *name = field_is_given(draft->fields, "arguments") ? "arguments" : "args";
    json_t *given = field_json(draft->fields, name);
    const char *text = json_plain_text(given);
    bool is_small = text && json_count_values(text, strlen(text)) <= ACTIONS_MAX;
    json_auto_t *parsed = is_small ? json_loads(text, 0, NULL) : NULL;
    json_t *arguments = parsed ? parsed : given;
    if (text_equal(field_text(draft->fields, "name", KEYS_SIZE, ""), "computer_use"))
        draft_read_object(draft, name, arguments, &(Form){.read = anthropic_read_input});
    else
        gemini_read_call(draft, name, arguments);
}

static bool is_one_of(const json_t *name, const char *const *names)
{
    return json_is_string(name) && text_index(names, json_string_value(name)) >= 0;
}

static bool is_computer_call(const json_t *item)
{
    return is_one_of(json_object_get(item, "type"), (const char *const[]){"computer_call", NULL});
}

static void read_item(Draft *draft, const Form *unused)
{
    if (is_computer_call(draft->fields->object))
        openai_read_call(draft);
    else if (field_is_given(draft->fields, "action"))
        anthropic_read_input(draft, NULL);
    else if (field_is_given(draft->fields, "input"))
        anthropic_read_block(draft);
    else if (field_is_given(draft->fields, "name"))
        read_function_call(draft);
    else if (field_is_given(draft->fields, "type"))
        openai_read(draft, NULL);
    else
        field_refuse(draft->fields, "action",
                     "is required in Anthropic's and Qwen's forms, or \"type\" in OpenAI's, or \"name\" in Gemini's");
}

void action_read(Script *script, const Scale *scale, const char *name, json_t *item, Refusal *refusal)
{
    Draft draft = {&(Fields){.refusal = refusal}, *scale, script};
    script_add(script);
    if (json_is_string(item))
        pyautogui_read(&draft, name, item);
    else if (json_is_object(item))
        draft_read_object(&draft, name, item, &(Form){.read = read_item});
    else
        field_refuse(draft.fields, name, "must be an object, or a string of pyautogui calls");
}

bool action_needs_screen(const json_t *item)
{
    static const char *const openai_types[] = {"click", "double_click", "drag", "move", "scroll", NULL};
    static const char *const anthropic_names[] = {"zoom", "cursor_position", NULL};
    if (json_is_string(item) || is_computer_call(item))
        return true;
    const json_t *input = json_object_get(item, "action") ? item : json_object_get(item, "input");
    if (!input)
        return json_object_get(item, "name") || is_one_of(json_object_get(item, "type"), openai_types);
    const json_t *action = json_object_get(input, "action");
    return json_object_get(input, "coordinate") || json_object_get(input, "start_coordinate") ||
           is_one_of(action ? action : json_object_get(item, "name"), anthropic_names);
}
