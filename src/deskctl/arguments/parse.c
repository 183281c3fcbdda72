#include "arguments.h"

#include <assert.h>
#include <ctype.h>
#include <errno.h>
#include <getopt.h>
#include <string.h>

const Option GLOBAL_OPTIONS[] = {
    {"socket", VALUE_PATH, "PATH", .local = true, .help = "The daemon's socket ($DESKD_SOCKET, or " DEFAULT_SOCKET ")"},
    {"workspace", VALUE_TEXT, "NAME", .local = true,
     .help = "The workspace that the operator acts in ($DESKD_WORKSPACE)"},
    {"json", VALUE_FLAG, .local = true, .help = "Print the API's answer, or its error, as JSON"},
    {"help", VALUE_FLAG, .letter = 'h', .local = true, .help = "Show help"},
    {"version", VALUE_FLAG, .local = true, .help = "Show the version"},
    {0},
};

enum {
    SYNTAX_SIZE = MAX_OPTIONS + ARRAY_LENGTH(GLOBAL_OPTIONS),
    OPERAND = 1,       /* what getopt returns for one */
    FIRST_LONG = 0x100 /* above every letter */
};

/* The options that apply so far, in getopt's terms. A verb's own join once it is known. */
typedef struct Syntax {
    const Option *options[SYNTAX_SIZE];
    struct option longs[SYNTAX_SIZE];
    char letters[2 * SYNTAX_SIZE + 3];
    int count;
} Syntax;

static void syntax_add(Syntax *syntax, const Option *option)
{
    for (; option->name; option++) {
        bool takes_value = option->type != VALUE_FLAG;
        syntax->options[syntax->count] = option;
        syntax->longs[syntax->count] = (struct option){
            .name = option->name,
            .has_arg = takes_value ? required_argument : no_argument,
            .val = FIRST_LONG + syntax->count,
        };
        syntax->count++;
        if (option->letter)
            text_format(strchr(syntax->letters, '\0'), 3, "%c%s", option->letter, takes_value ? ":" : "");
    }
}

static Syntax syntax_of(const Verb *verb)
{
    Syntax syntax = {.letters = "-:"}; /* operands come in order, and getopt prints nothing */
    syntax_add(&syntax, GLOBAL_OPTIONS);
    assert(!verb || (!verb->options[MAX_OPTIONS - 1].name && !verb->columns[MAX_COLUMNS - 1].title));
    if (verb)
        syntax_add(&syntax, verb->options);
    return syntax;
}

/* Abbreviations are refused: one that works today would stop when an option is added. */
static const Option *syntax_find(const Syntax *syntax, int code, const char *word)
{
    for (int i = 0; i < syntax->count; i++) {
        const Option *option = syntax->options[i];
        if (code == FIRST_LONG + i)
            return strcspn(word + 2, "=") == strlen(option->name) ? option : NULL;
        if (code && code == option->letter)
            return option;
    }
    return NULL;
}

static int take_option(Command *command, const Syntax *syntax, int code, const char *word, Error *error)
{
    bool refused = code == '?' || code == ':';
    const Option *option = syntax_find(syntax, refused ? optopt : code, word);
    if (!option)
        return error_set(error, EINVAL, "unknown option %.*s", (int)strcspn(word, "="), word);
    if (refused)
        return error_set(error, EINVAL, "--%s %s", option->name, code == ':' ? "needs a value" : "takes no value");

    if (value_store(option_object(command, option), option_field(option), option->type, optarg ? optarg : "", error) <
        0)
        return error_set(error, EINVAL, "--%s: %s", option->name, error->message);
    return 0;
}

/* After a verb that takes operands and is a noun too, such as "run", any word that makes no verb is an operand. */
static bool continues_verb(const Command *command, const char *word)
{
    if (command->operand_count > 0 || !verb_is_noun(command->words))
        return false;
    AUTO_FREE char *longer = text_new("%s %s", command->words, word);
    return !command->verb || !command->verb->operands || verb_find(longer);
}

static void take_word(Command *command, char *word)
{
    if (!*command->words && text_equal(word, "help")) {
        json_object_set_new(command->settings, "help", json_true());
    } else if (!*command->words || continues_verb(command, word)) {
        AUTO_FREE char *words = text_new("%s%s%s", command->words, *command->words ? " " : "", *word ? word : "''");
        command->verb = verb_find(TEXT_COPY(command->words, words));
    } else {
        command->operands[command->operand_count++] = word;
    }
}

static bool verb_is_unknown(const Command *command)
{
    return *command->words && !command->verb && !verb_is_noun(command->words);
}

static bool options_ended(const Command *command)
{
    int count = command->verb ? command->verb->options_end_after : 0;
    return count > 0 && command->operand_count >= count;
}

static int read_words(int argc, char **argv, Command *command, Error *error)
{
    int result = 0;
    while (optind < argc && !options_ended(command)) {
        Syntax syntax = syntax_of(command->verb);
        const char *word = argv[optind];
        int code = getopt_long(argc, argv, syntax.letters, syntax.longs, NULL);
        if (code == -1)
            break;
        Error later;
        if (code == OPERAND)
            take_word(command, optarg);
        else if (take_option(command, &syntax, code, word, result < 0 ? &later : error) < 0 &&
                 !verb_is_unknown(command))
            result = -EINVAL;
    }
    for (int i = optind; i < argc; i++)
        take_word(command, argv[i]);
    return result;
}

static int count_words(const char *text, size_t length)
{
    int count = 0;
    for (size_t i = 0; i < length; i++)
        count += text[i] != ' ' && (i == 0 || text[i - 1] == ' ');
    return count;
}

/* Counts them against the verb's usage line, where a head or a tail in brackets is optional and "..." stands for any
 * number. */
static int check_operands(const Command *command, Error *error)
{
    const Verb *verb = command->verb;
    if (!verb && !*command->words)
        return error_set(error, EINVAL, "a verb is needed");
    if (!verb)
        return error_set(error, EINVAL, "\"%s\" needs a second word", command->words);

    const char *usage = verb->operands ? verb->operands : "";
    size_t length = strlen(usage);
    bool has_optional_tail = length > 0 && usage[length - 1] == ']';
    int most = count_words(usage, length);
    int least = has_optional_tail ? count_words(usage, strcspn(usage, "[")) : most - (*usage == '[');
    if (command->operand_count < least)
        return error_set(error, EINVAL, "%s needs %s", verb->name, usage);
    if (command->operand_count > most && !strstr(usage, "..."))
        return error_set(error, EINVAL, "unexpected argument \"%s\"", command->operands[most]);
    return 0;
}

static int check_required(const Command *command, Error *error)
{
    for (const Option *option = command->verb->options; option->name; option++)
        if (option->required && !json_object_get(option_object(command, option), option_field(option)))
            return error_set(error, EINVAL, "%s needs --%s %s", command->words, option->name, option->value);
    return 0;
}

static const char *from_environment(const char *variable)
{
    const char *value = getenv(variable);
    return value && *value ? value : NULL;
}

static const char *setting(const Command *command, const char *name, const char *variable)
{
    const char *value = json_string_value(json_object_get(command->settings, name));
    return value ? value : from_environment(variable);
}

static bool fits_header(const char *text)
{
    for (const char *at = text; *at; at++)
        if (!isprint((unsigned char)*at))
            return false;
    return text[strspn(text, " ")] != '\0';
}

static int configure_client(Command *command, Error *error)
{
    const char *socket = setting(command, "socket", "DESKD_SOCKET");
    Client client = {
        .socket = socket ? socket : DEFAULT_SOCKET,
        .key = from_environment("DESKD_KEY"),
        .workspace = setting(command, "workspace", "DESKD_WORKSPACE"),
        .idempotency_key = json_string_value(json_object_get(command->settings, "idempotency-key")),
    };
    if (client.key && !fits_header(client.key))
        return error_set(error, EINVAL, "DESKD_KEY holds a line break or another character that no key has");
    if (client.idempotency_key && !fits_header(client.idempotency_key))
        return error_set(error, EINVAL, "--idempotency-key: \"%s\" is not printable ASCII", client.idempotency_key);
    if (client.workspace && !text_is_name(client.workspace))
        return error_set(error, EINVAL, "--workspace: \"%s\" is not a workspace name", client.workspace);
    command->client = client;
    return 0;
}

static int read_command(int argc, char **argv, Command *command, Error *error)
{
    int result = read_words(argc, argv, command, error);
    command->json = command_has(command, "json");
    command->failure_status = command->verb ? command->verb->failure_status : STATUS_DONE;

    if (verb_is_unknown(command))
        return result < 0 ? result : error_set(error, EINVAL, "unknown verb \"%s\"", command->words);
    if (command_has(command, "help") || command_has(command, "version"))
        return 0;
    if (result < 0 || check_operands(command, error) < 0 || check_required(command, error) < 0)
        return -EINVAL;
    return configure_client(command, error);
}

void arguments_parse(int argc, char **argv, Command *command)
{
    *command = (Command){
        .operands = memory_zeroed((size_t)argc + 1, sizeof(char *)),
        .fields = memory_checked(json_object()),
        .settings = memory_checked(json_object()),
    };
    Error error;
    if (read_command(argc, argv, command, &error) == 0)
        return;
    if (!command->verb)
        *strchrnul(command->words, ' ') = '\0';
    if (command->verb || verb_is_noun(command->words))
        exit_usage(command, "%s. See deskctl %s --help", error.message, command->words);
    exit_usage(command, "%s. See deskctl --help", error.message);
}
