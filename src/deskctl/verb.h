/* A verb is data: its name, options and help, and the function that runs it. The parser turns its options into the
 * fields of a request, so most verbs only name a route and say how to show the answer.
 *
 * To add one, define it in a file under verbs/ and list it in verb_table.c. */
#pragma once

#include <jansson.h>
#include <limits.h>
#include <stdbool.h>

#include "client.h"
#include "exit_status.h"
#include "value.h"

enum {
    ANY_NUMBER = INT_MAX,
    OPTION_LISTS = 2,
};

/* A list of these ends with {0}. */
typedef struct Option {
    const char *name;
    char letter;
    ValueType type;
    const char *value; /* what help calls its value */
    const char *field; /* its name in Command.fields; without one it goes to Command.settings under `name` */
    const char *help;
    bool required;
} Option;

typedef struct Command Command;

typedef struct Verb {
    const char *name;     /* one word, or a noun and a word */
    const char *operands; /* as help shows them */
    int min_operands;
    int max_operands;
    int options_end_after; /* this many operands; what follows belongs to another program. 0: they never end */
    const Option *options[OPTION_LISTS];
    const char *summary;
    const char *details;
    const char *example;
    ExitStatus failure_status; /* if set, stands for every failure of deskctl's own */
    /* Returns the exit status, having reported any failure. */
    int (*run)(Command *command);
} Verb;

/* What a request waits out, where it would otherwise fail. Each includes those before it. */
typedef enum Patience {
    WAITS_FOR_NOTHING,
    WAITS_OUT_RATES,
    WAITS_OUT_RESTARTS, /* only for requests that are safe to send twice */
} Patience;

/* One run of deskctl. */
struct Command {
    const Verb *verb; /* NULL if `words` name none */
    char words[64];
    char **operands;
    int operand_count;
    json_t *fields;   /* the request's body or query */
    json_t *settings; /* options that deskctl acts on itself */
    bool json;
    Patience patience;
    Client client;
};

typedef struct VerbGroup {
    const char *title;
    const Verb *const *verbs; /* ends with NULL */
} VerbGroup;

/* In the order of help; ends with {0}. */
extern const VerbGroup VERB_GROUPS[];
extern const Option GLOBAL_OPTIONS[];

const Verb *verb_find(const char *name);

/* Whether `verb` is `noun` followed by another word, and whether any is. */
bool verb_is_under(const Verb *verb, const char *noun);
bool verb_is_noun(const char *noun);
