/* A verb is a row: its name, options, help and route. The parser turns its options into the fields of a request, so a
 * new field is one new Option, and most verbs need no code but to show the answer.
 *
 * To add one, define it in a file of this folder and list it in table.c. A function that fails reports it and ends
 * deskctl, unless it says otherwise. Each int is an exit status. */
#pragma once

#include <deskd/memory.h>
#include <deskd/text.h>

#include "client/api.h"
#include "output/output.h"
#include "values/value.h"

#define DEFAULT_SOCKET "/run/deskd.sock"

/* Where the service keeps its images, for the verbs that work without a daemon to ask. */
#define DEFAULT_IMAGES_DIR "/var/lib/deskd/images"

enum {
    MAX_OPTIONS = 20,
    MAX_COLUMNS = 20,
};

typedef struct Option {
    const char *name;
    ValueType type;
    const char *value; /* what help calls its value */
    char letter;
    const char *field;    /* its name in Command.fields, if that is not `name` */
    bool local;           /* not sent: it goes to Command.settings, for deskctl to act on */
    LimitOwner limits_of; /* if set, its list of NAME=VALUE is sent as an object of limits */
    bool required;
    const char *help;
} Option;

/* Options that verbs in several files share. */
/* clang-format off */
#define LABEL_OPTION \
    {"label", VALUE_PAIRS, "NAME=VALUE", .letter = 'l', .field = "labels", .help = "Give it a label; may be repeated"}
#define IDEMPOTENCY_OPTION \
    {"idempotency-key", VALUE_TEXT, "KEY", .local = true, \
     .help = "A repeat with the same key gives the first result again"}
#define RUN_FILTER_OPTION {"run", VALUE_TEXT, "RUN", .help = "Only those of this run"}
#define WAIT_OPTION {"wait", VALUE_DURATION, "DURATION", .help = "Queue for room this long before giving up"}
#define PRIORITY_OPTION {"priority", VALUE_TEXT, "interactive|batch", .help = "Its weight in the queue (interactive)"}
#define RECORD_OPTION {"record", VALUE_FLAG, .help = "Keep each step and picture, to replay or export"}
#define READY_OPTION(is_required) \
    {"ready", VALUE_INTEGER, "N", .required = (is_required), \
     .help = "Keep this many restored copies waiting, for faster starts"}
#define NETWORK_OPTIONS \
    {"network", VALUE_TEXT, "none|public", .help = "Reach nothing, or any public address"}, \
    {"allow", VALUE_LIST, "RULE,...", .help = "Reach these, such as example.com or *.example.com; may be repeated"}, \
    {"deny", VALUE_LIST, "RULE,...", .help = "Never reach these, whatever is allowed; may be repeated"}
#define REASON_OPTION(is_required) \
    {"reason", VALUE_TEXT, "TEXT", .required = (is_required), .help = "Why, for the audit"}
#define IMAGES_DIR_OPTION \
    {"images-dir", VALUE_PATH, "DIR", .help = "Where images are kept (the daemon's, or " DEFAULT_IMAGES_DIR ")"}
/* clang-format on */

typedef struct Route {
    const char *method;
    int kinds; /* if set, the first operand names one of these, and `path` follows its route */
    const char *path;
} Route;

/* Shows a successful answer to people. */
typedef void Printer(Command *command, const json_t *answer);

typedef struct Verb {
    const char *name;            /* one word, or a noun and a word */
    const char *operands;        /* as help shows them and the parser counts them: "DESKTOP [TEXT]", "KEY..." */
    int options_end_after;       /* this many operands; what follows belongs to another program. 0: they never end */
    Option options[MAX_OPTIONS]; /* an empty one ends them */
    const char *summary;
    const char *details;
    const char *example;
    ExitStatus failure_status; /* if set, stands for every failure of deskctl's own */

    /* The request. */
    Route route;
    const char *defaults; /* a JSON object: fields to send unless an option sets them */
    Option operands_to;   /* the `type`, `value` and `field` of the operands that are sent, not in the route */
    bool needs_a_change;  /* one of its options that are sent, and not required, must be given */
    Patience patience;
    int (*run)(Command *command); /* in place of verb_send */

    /* The answer. With --json it is printed as it is. Otherwise `columns` are shown, then `print` is called. */
    Column columns[MAX_COLUMNS]; /* for a table of the answer's `items`; an empty one ends them */
    bool one_record;             /* the columns are those of the answer itself, shown one to a line */
    Printer *print;
} Verb;

/* The name under which the option's value is kept, and the object that keeps it. */
const char *option_field(const Option *option);
json_t *option_object(const Command *command, const Option *option);

/* Completes the command's fields as its verb's row says, then runs the verb. */
int verb_run(Command *command);

/* The route's path, for the caller to free. */
char *verb_path(Command *command, Route route);

/* Sends the command's fields and returns the answer, for the caller to free. A list is followed to its end. */
json_t *verb_fetch(Command *command, Route route);

/* Shows an answer as the verb's row says. */
void verb_print(Command *command, const json_t *answer);

/* verb_fetch and verb_print in one, for the verb's own route or another. */
int verb_send(Command *command);
int verb_send_to(Command *command, Route route);

/* Sends the verb's request for each operand, if all are well formed. Goes on past a failure and returns the first
 * one's status. */
int verb_send_each(Command *command);

/* Reads the record of the desktop or state in the first operand, without postponing its idle close. The second is like
 * api_try_transfer. */
json_t *verb_peek(Command *command);
bool verb_try_peek(Command *command, Response *response);

/* Reads standard input, for the caller to free. `purpose` ends the sentence "the most that ...". */
char *verb_read_input(Command *command, size_t max_kib, const char *purpose, size_t *size);

Printer print_id;
Printer print_path;
Printer print_item_ids;
Printer print_stops;
Printer print_money_note;
