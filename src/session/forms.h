/* The vendors' forms of an action. */
#pragma once

#include "draft.h"

void anthropic_read(Draft *draft);
void openai_read(Draft *draft);

/* Whether reading `item` takes the screen's size or the pointer's place. */
bool anthropic_needs_screen(const json_t *item);
bool openai_needs_screen(const json_t *item);

static inline bool is_anthropic_form(const json_t *item)
{
    return json_object_get(item, "action") || json_object_get(item, "input");
}

/* Reads the item in `draft->fields`, in either form. */
static inline void action_read(Draft *draft)
{
    if (is_anthropic_form(draft->fields->object))
        anthropic_read(draft);
    else if (field_is_given(draft->fields, "type"))
        openai_read(draft);
    else
        field_refuse(draft->fields, "action", "is required in Anthropic's form, or \"type\" in OpenAI's");
    fields_finish(draft->fields);
}
