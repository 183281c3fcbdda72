#include "arguments.h"

static void print_entry(const char *left, const char *right)
{
    printf("  %-32s  %s\n", left, right);
}

static void print_options(const Option *option)
{
    for (; option->name; option++) {
        char letter[] = {'-', option->letter, ',', '\0'};
        AUTO_FREE char *left =
            text_new("%3s --%s %s", option->letter ? letter : "", option->name, option->value ? option->value : "");
        AUTO_FREE char *right = text_new("%s%s", option->help, option->required ? " (required)" : "");
        print_entry(left, right);
    }
}

static void print_summary(const Verb *verb)
{
    AUTO_FREE char *left = text_new("%s %s", verb->name, verb->operands ? verb->operands : "");
    print_entry(left, verb->summary);
}

static void print_verbs_under(const char *noun)
{
    printf("\nVerbs:\n");
    for (const VerbGroup *group = VERB_GROUPS; group->title; group++)
        for (const Verb *const *verb = group->verbs; *verb; verb++)
            if (verb_is_under(*verb, noun))
                print_summary(*verb);
}

static void print_global_options(void)
{
    printf("\nGlobal options, before or after the verb:\n");
    print_options(GLOBAL_OPTIONS);
}

static void print_verb(const Verb *verb)
{
    printf("Usage: deskctl %s [OPTION...]%s%s\n\n%s.\n", verb->name, verb->operands ? " " : "",
           verb->operands ? verb->operands : "", verb->summary);
    if (verb->details)
        printf("%s\n", verb->details);
    if (verb_is_noun(verb->name))
        print_verbs_under(verb->name);
    if (verb->options[0].name)
        printf("\nOptions:\n");
    print_options(verb->options);
    print_global_options();
    printf("\nExample:\n  %s\n", verb->example);
}

static void print_overview(void)
{
    printf("Usage: deskctl [OPTION...] VERB [ARGUMENT...]\n\nLease, fork, close and meter Linux desktops.\n");
    for (const VerbGroup *group = VERB_GROUPS; group->title; group++) {
        printf("\n%s:\n", group->title);
        for (const Verb *const *verb = group->verbs; *verb; verb++)
            print_summary(*verb);
    }
    print_global_options();
    printf("\nExample:\n"
           "  id=$(deskctl create --ttl 30m) && deskctl fork \"$id\" --count 3\n\n"
           "Everyone but the operator sets DESKD_KEY to their key.\n"
           "Exit status: 0 done, 1 failed, 2 bad usage, 3 refused by a limit, 4 no capacity, 5 desktop gone.\n"
           "See also: deskctl VERB --help, deskctl(1)\n");
}

void help_print(const Command *command)
{
    if (command->verb) {
        print_verb(command->verb);
    } else if (*command->words) {
        printf("Usage: deskctl %s VERB [ARGUMENT...]\n", command->words);
        print_verbs_under(command->words);
    } else {
        print_overview();
    }
}
