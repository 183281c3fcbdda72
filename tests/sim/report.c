#include "world.h"

#include <inttypes.h>
#include <stdio.h>

bool is_tracing;
static json_t *counters;

static void fail_with_replay(const char *rule)
{
    fprintf(stderr, "To replay it: simulate --seed %" PRIu64 " --worlds 1 --trace\n", world.seed);
    _exit(EXIT_FAILURE);
}

void (*on_violation)(const char *rule) = fail_with_replay;

static void print_moment(void)
{
    char time[TIMESTAMP_SIZE];
    int64_t now_ms = world.supervisor ? supervisor_now_ms(world.supervisor) : world.now_ns / MILLISECOND_NS;
    fprintf(stderr, "seed %" PRIu64 ", step %" PRId64 ", %s: ", world.seed, world.steps,
            timestamp_format(now_ms, time));
}

void happened(const char *format, ...)
{
    char what[128];
    va_list list;
    va_start(list, format);
    text_vformat(what, sizeof(what), format, list);
    va_end(list);

    counters = counters ? counters : json_object();
    json_t *counter = json_object_get(counters, what);
    if (counter)
        json_integer_set(counter, json_integer_value(counter) + 1);
    else
        json_object_set_new(counters, what, json_integer(1));
    if (is_tracing) {
        print_moment();
        fprintf(stderr, "%s\n", what);
    }
}

int64_t times_happened(const char *what)
{
    return json_integer_value(json_object_get(counters, what));
}

void print_what_happened(void)
{
    json_dumpf(counters, stdout, JSON_INDENT(2) | JSON_SORT_KEYS);
    putchar('\n');
}

void violate(const char *rule, const char *format, ...)
{
    print_moment();
    fprintf(stderr, "it is not true that %s: ", rule);
    va_list list;
    va_start(list, format);
    vfprintf(stderr, format, list);
    va_end(list);
    fputc('\n', stderr);
    on_violation(rule);
    abort();
}
