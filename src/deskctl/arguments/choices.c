/* A choice is a route and a body. It is turned back into a command line through the options of that route's verb, so a
 * new option needs no change here. */
#include "arguments.h"

#include <ctype.h>
#include <errno.h>
#include <string.h>

#include "values/network.h"

static bool needs_quotes(const char *word)
{
    for (const char *at = word; *at; at++)
        if (!isalnum((unsigned char)*at) && !strchr("_-+=./:,@", *at))
            return true;
    return !*word;
}

static void print_with_escapes(const char *word)
{
    fputs("$'", stderr);
    for (const unsigned char *at = (const unsigned char *)word; *at; at++)
        fprintf(stderr, isprint(*at) && !strchr("'\\", *at) ? "%c" : "\\%03o", *at);
    fputc('\'', stderr);
}

static void print_in_quotes(const char *word)
{
    fputc('\'', stderr);
    for (const char *at = word; *at; at++)
        fprintf(stderr, *at == '\'' ? "'\\%c'" : "%c", *at);
    fputc('\'', stderr);
}

/* Writes `word` so that a shell reads it back as it is, and a terminal obeys none of it. */
static void add_word(const char *word)
{
    AUTO_FREE char *shown = terminal_safe(word);
    fputc(' ', stderr);
    if (!text_equal(shown, word))
        print_with_escapes(word);
    else if (needs_quotes(word))
        print_in_quotes(word);
    else
        fputs(word, stderr);
}

static void add_options(const Option *option, const json_t *request, const json_t *settings)
{
    for (; option->name; option++) {
        const json_t *values = option->local ? settings : request;
        json_t *value = json_object_get(values, option_field(option));
        if (option->type == VALUE_PAIRS) {
            const char *name;
            json_t *text;
            json_object_foreach (value, name, text) {
                AUTO_FREE char *pair = text_new("%s=%s", name, json_string_value(text));
                fprintf(stderr, " --%s", option->name);
                add_word(pair);
            }
        } else if (option->type == VALUE_LIST) {
            for (size_t i = 0; i < json_array_size(value); i++) {
                fprintf(stderr, " --%s", option->name);
                add_word(json_string_value(json_array_get(value, i)));
            }
        } else if (value && !json_is_false(value)) {
            Cell *cell = option->type == VALUE_DURATION ? cell_duration : cell_plain;
            AUTO_FREE char *text = cell(values, option_field(option));
            fprintf(stderr, " --%s", option->name);
            if (option->type != VALUE_FLAG)
                add_word(text ? text : "");
        }
    }
}

/* Where a choice shortens a run's tasks, it cuts them all to one ttl. */
static void note_shorter_tasks(const json_t *asked, const json_t *offered, json_t *settings)
{
    for (size_t i = 0; i < json_array_size(offered); i++) {
        int64_t ttl = field_integer(json_array_get(offered, i), "ttl");
        if (ttl != field_integer(json_array_get(asked, i), "ttl"))
            json_object_set_new(settings, "max-ttl", json_integer(ttl));
    }
}

static void print_choice(const Command *command, const json_t *choice)
{
    const char *path = field_text(choice, "path");
    json_auto_t *request = json_copy(json_object_get(choice, "request"));
    network_split_options(request);
    const json_t *tasks = json_object_get(request, "tasks");
    json_auto_t *settings = json_copy(command->settings);
    json_object_del(settings, "quote");
    note_shorter_tasks(json_object_get(command->fields, "tasks"), tasks, settings);

    char source[NAME_SIZE];
    bool forks = sscanf(path, "/v1/%*[^/]/%63[^/]", source) == 1;
    const Verb *verb = tasks ? command->verb : verb_find(forks ? "fork" : "create");
    fputc(' ', stderr);
    add_word(program_invocation_name);
    add_options(GLOBAL_OPTIONS, NULL, settings);
    add_word(verb->name);
    if (forks)
        add_word(source);
    add_options(verb->options, request, settings);
    if (tasks && *command->operands[0] == '-')
        add_word("--");
    if (tasks)
        add_word(command->operands[0]);

    AUTO_FREE char *estimate = cell_micros(choice, "estimate_micros");
    fprintf(stderr, "  # up to %s\n", estimate);
}

void choices_print(const Command *command)
{
    if (json_array_size(command->choices) > 0)
        notice("what would pass now, with its " COST_NOTICE ":");
    for (size_t i = 0; i < json_array_size(command->choices); i++)
        print_choice(command, json_array_get(command->choices, i));
}
