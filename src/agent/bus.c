#include "bus.h"

#include <deskd/memory.h>
#include <deskd/text.h>

#include "loop.h"

bool bus_open(Bus *bus, const char *address)
{
    *bus = (Bus){.connection = address && *address ? dbus_connection_open_private(address, NULL) : NULL};
    TAILQ_INIT(&bus->unsent);
    TAILQ_INIT(&bus->deferred);
    TAILQ_INIT(&bus->sent);
    if (bus->connection)
        bus_ask(bus, (BusObject){DBUS_SERVICE_DBUS, DBUS_PATH_DBUS}, DBUS_INTERFACE_DBUS, "Hello", NULL, NULL,
                DBUS_TYPE_INVALID);
    return bus->connection != NULL;
}

void bus_ask(Bus *bus, BusObject object, const char *interface, const char *method, BusAnswer answer, void *context,
             int first_type, ...)
{
    BusQuestion *question = NEW(BusQuestion);
    question->message = memory_checked(dbus_message_new_method_call(object.owner, object.path, interface, method));
    question->answer = answer;
    question->context = context;
    va_list arguments;
    va_start(arguments, first_type);
    dbus_message_append_args_valist(question->message, first_type, arguments);
    va_end(arguments);
    TAILQ_INSERT_TAIL(&bus->unsent, question, link);
}

void bus_ask_property(Bus *bus, BusObject object, const char *interface, const char *name, BusAnswer answer,
                      void *context)
{
    bus_ask(bus, object, DBUS_INTERFACE_PROPERTIES, "Get", answer, context, DBUS_TYPE_STRING, &interface,
            DBUS_TYPE_STRING, &name, DBUS_TYPE_INVALID);
}

void bus_defer_latest(Bus *bus)
{
    BusQuestion *question = TAILQ_LAST(&bus->unsent, BusQuestions);
    TAILQ_REMOVE(&bus->unsent, question, link);
    TAILQ_INSERT_TAIL(&bus->deferred, question, link);
}

bool bus_has_sent_all(const Bus *bus)
{
    return TAILQ_EMPTY(&bus->unsent) && TAILQ_EMPTY(&bus->deferred);
}

/* In lots, so that each process that a question passes through wakes once for many. */
static void send_questions(Bus *bus)
{
    if (bus->sent_count > BUS_WINDOW / 2)
        return;
    while (bus->sent_count < BUS_WINDOW && !bus_has_sent_all(bus)) {
        struct BusQuestions *queue = TAILQ_EMPTY(&bus->unsent) ? &bus->deferred : &bus->unsent;
        BusQuestion *question = TAILQ_FIRST(queue);
        TAILQ_REMOVE(queue, question, link);
        dbus_connection_send(bus->connection, question->message, NULL);
        TAILQ_INSERT_TAIL(&bus->sent, question, link);
        bus->sent_count++;
    }
}

/* Returns whether it answered a question. */
static bool take_reply(Bus *bus, DBusMessage *reply)
{
    BusQuestion *question;
    TAILQ_FOREACH (question, &bus->sent, link)
        if (dbus_message_get_serial(question->message) == dbus_message_get_reply_serial(reply))
            break;
    if (!question)
        return false;
    TAILQ_REMOVE(&bus->sent, question, link);
    bus->sent_count--;

    DBusMessageIter value;
    DBusMessageIter inside;
    if (question->answer && dbus_message_get_type(reply) == DBUS_MESSAGE_TYPE_METHOD_RETURN &&
        dbus_message_iter_init(reply, &value)) {
        bool is_wrapped = dbus_message_iter_get_arg_type(&value) == DBUS_TYPE_VARIANT && bus_enter(&value, &inside);
        question->answer(question->context, is_wrapped ? &inside : &value);
    }
    dbus_message_unref(question->message);
    free(question);
    return true;
}

bool bus_advance(Bus *bus, int64_t due_at_ms)
{
    send_questions(bus);
    for (int64_t left_ms; bus->sent_count > 0 && (left_ms = due_at_ms - loop_now_ms()) > 0;) {
        DBusMessage *reply = dbus_connection_pop_message(bus->connection);
        if (!reply && !dbus_connection_read_write(bus->connection, (int)left_ms))
            return false;
        bool is_answer = reply && take_reply(bus, reply);
        if (reply)
            dbus_message_unref(reply);
        if (is_answer)
            return true;
    }
    return false;
}

bool bus_is_idle(const Bus *bus)
{
    return bus->sent_count == 0 && bus_has_sent_all(bus);
}

/* Returns its type. */
static int take_basic(DBusMessageIter *value, DBusBasicValue *basic)
{
    int type = dbus_message_iter_get_arg_type(value);
    if (type != DBUS_TYPE_INVALID && dbus_type_is_basic(type))
        dbus_message_iter_get_basic(value, basic);
    dbus_message_iter_next(value);
    return type;
}

const char *bus_text(DBusMessageIter *value)
{
    DBusBasicValue basic = {0};
    int type = take_basic(value, &basic);
    return type == DBUS_TYPE_STRING || type == DBUS_TYPE_OBJECT_PATH ? basic.str : "";
}

double bus_number(DBusMessageIter *value)
{
    DBusBasicValue basic = {0};
    int type = take_basic(value, &basic);
    return type == DBUS_TYPE_DOUBLE   ? basic.dbl
           : type == DBUS_TYPE_INT32  ? basic.i32
           : type == DBUS_TYPE_UINT32 ? (double)basic.u32
                                      : 0;
}

bool bus_enter(DBusMessageIter *value, DBusMessageIter *inside)
{
    int type = dbus_message_iter_get_arg_type(value);
    if (type == DBUS_TYPE_INVALID || !dbus_type_is_container(type))
        return false;
    dbus_message_iter_recurse(value, inside);
    dbus_message_iter_next(value);
    return true;
}

bool bus_object(DBusMessageIter *value, BusObject *object)
{
    DBusMessageIter pair;
    if (!bus_enter(value, &pair))
        return false;
    const char *owner = bus_text(&pair);
    const char *path = bus_text(&pair);
    /* libdbus aborts on a question to a malformed one. */
    bool is_valid = dbus_validate_bus_name(owner, NULL) && dbus_validate_path(path, NULL);
    *object = is_valid ? (BusObject){text_new("%s", owner), text_new("%s", path)} : (BusObject){0};
    return true;
}
