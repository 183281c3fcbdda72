/* Questions on a D-Bus bus, many at once, against one deadline. It blocks, so it is for a child of the agent. */
#pragma once

#include <dbus/dbus.h>
#include <stdbool.h>
#include <stdint.h>
#include <sys/queue.h>

enum {
    BUS_WINDOW = 100 /* of questions under way, which is below any bus's limit */
};

/* `value` is the first of the reply's, or what is in it if that is a variant. After an error the handler does not run.
 * Whoever answers chose every byte, so values are read only through the functions below. */
typedef void (*BusAnswer)(void *context, DBusMessageIter *value);

typedef struct BusQuestion {
    TAILQ_ENTRY(BusQuestion) link;
    DBusMessage *message;
    BusAnswer answer;
    void *context;
} BusQuestion;

typedef struct Bus {
    DBusConnection *connection;
    TAILQ_HEAD(BusQuestions, BusQuestion) unsent, deferred, sent;
    int sent_count;
} Bus;

typedef struct BusObject {
    const char *owner;
    const char *path;
} BusObject;

bool bus_open(Bus *bus, const char *address);
/* The arguments follow as for dbus_message_append_args. */
void bus_ask(Bus *bus, BusObject object, const char *interface, const char *method, BusAnswer answer, void *context,
             int first_type, ...);
void bus_ask_property(Bus *bus, BusObject object, const char *interface, const char *name, BusAnswer answer,
                      void *context);
/* Holds the latest question back until no other is unsent. */
void bus_defer_latest(Bus *bus);
/* Handles the next answer. Returns false if no question is left, or none was answered until `due_at_ms`. */
bool bus_advance(Bus *bus, int64_t due_at_ms);
bool bus_has_sent_all(const Bus *bus);
bool bus_is_idle(const Bus *bus);

/* Each reads a value and moves past it. One of another type gives "", 0 or false. */
const char *bus_text(DBusMessageIter *value);
double bus_number(DBusMessageIter *value);
bool bus_enter(DBusMessageIter *value, DBusMessageIter *inside);
/* Its texts are copies. */
bool bus_object(DBusMessageIter *value, BusObject *object);
