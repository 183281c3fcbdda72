#include "steer.h"

#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <stdio.h>

#include <deskd/memory.h>
#include <deskd/timestamp.h>

#include "vm/files/files.h"
#include "vm/files/picture.h"

#define NO_LIMIT_MS (7 * DAY_MS)

enum {
    CHUNK_BYTES = 64 * 1024
};

/* The request that is being served. */
typedef struct Order {
    Booting *booting;
    GuestCall *call;
    int fd; /* of the host's file */
    bool has_sent_all;
    const Error *fault; /* of the host's, for which it is to be given up */
    GuestExit exit;
} Order;

static void say(json_t *json)
{
    json_dumpf(json, stdout, JSON_COMPACT);
    json_decref(json);
    putchar('\n');
    fflush(stdout);
}

static int open_file(Order *order, const char *path, int flags, Error *error)
{
    order->fd = open(path, flags | O_CLOEXEC, 0644);
    return order->fd < 0 ? error_from_errno(error, "cannot open %s", path) : 0;
}

static void on_done(void *context, const Error *error)
{
    Order *order = context;
    order->call = NULL;
    booting_finish_call(order->booting, error);
}

static void on_output(void *context, GuestStream stream, const void *bytes, size_t size)
{
    static const Error unwritten = {ENOSPC, "the host could not write the command's output"};
    Order *order = context;
    if (write(order->fd, bytes, size) == (ssize_t)size)
        guest_acknowledge(order->call, size);
    else
        order->fault = &unwritten;
}

static int begin_command(Order *order, const json_t *request, Error *error)
{
    static const GuestHandlers handlers = {.data = on_output, .done = on_done};
    const json_t *words = json_object_get(request, "run");
    AUTO_FREE const char **argv = memory_zeroed(json_array_size(words) + 1, sizeof(char *));
    for (size_t i = 0; i < json_array_size(words); i++)
        argv[i] = json_string_value(json_array_get(words, i));
    if (open_file(order, json_string_value(json_object_get(request, "output")), O_WRONLY | O_CREAT | O_APPEND, error) <
        0)
        return -error->code;
    GuestCommand command = {
        .argv = argv, .user = json_string_value(json_object_get(request, "user")), .timeout_ms = NO_LIMIT_MS};
    order->call = guest_exec(order->booting->guest, &command, &order->exit, &handlers, order);
    return 0;
}

static void send_more(void *context)
{
    Order *order = context;
    static const Error unread = {EIO, "the host could not read the file"};
    static char chunk[CHUNK_BYTES];
    for (bool has_room = !order->has_sent_all; has_room;) {
        ssize_t size = read(order->fd, chunk, sizeof(chunk));
        order->has_sent_all = size <= 0;
        has_room = size > 0 && guest_send(order->call, chunk, (size_t)size);
        if (size == 0)
            guest_send_end(order->call);
        else if (size < 0)
            order->fault = &unread;
    }
}

static void on_opened(void *context, const GuestOpening *opening)
{
    send_more(context);
}

static int begin_copy(Order *order, const json_t *request, Error *error)
{
    static const GuestHandlers handlers = {.opened = on_opened, .drained = send_more, .done = on_done};
    if (open_file(order, json_string_value(json_object_get(request, "put")), O_RDONLY, error) < 0)
        return -error->code;
    GuestFile file = {.path = json_string_value(json_object_get(request, "to")), .user = "root", .mode = 0600};
    order->call = guest_write_file(order->booting->guest, &file, &handlers, order);
    return 0;
}

static int take_picture(Order *order, const char *path, Error *error)
{
    Qemu *qemu = order->booting->qemu;
    Picture picture = {0};
    if (open_file(order, path, O_WRONLY | O_CREAT | O_TRUNC, error) < 0 ||
        output_file_open(&qemu->monitor, &qemu->output, error) < 0)
        return -error->code;
    int result = monitor_dump_screen(&qemu->output, error);
    if (result == 0)
        result = picture_encode(qemu->output.fd, &(Shot){.format = PICTURE_PNG}, &picture, error);
    if (result == 0 && file_write_at(order->fd, picture.bytes, picture.size, 0) < 0)
        result = error_from_errno(error, "cannot write %s", path);
    output_file_empty(&qemu->output);
    free(picture.bytes);
    return result;
}

static int begin(Order *order, const json_t *request, Error *error)
{
    if (json_object_get(request, "run"))
        return begin_command(order, request, error);
    if (json_object_get(request, "put"))
        return begin_copy(order, request, error);
    if (json_object_get(request, "picture"))
        return take_picture(order, json_string_value(json_object_get(request, "picture")), error);
    order->call = guest_await_desktop(order->booting->guest, NO_LIMIT_MS, on_done, order);
    return 0;
}

static bool has_request(void)
{
    return poll(&(struct pollfd){STDIN_FILENO, POLLIN, 0}, 1, 0) > 0;
}

static int finish(Order *order, Error *error)
{
    Booting *booting = order->booting;
    while (!booting_wait_briefly(booting)) {
        virDomainBlockStatsStruct disk = {0};
        virDomainBlockStats(booting->qemu->monitor.domain, "vda", &disk, sizeof(disk));
        virDomainInfo info = {0};
        virDomainGetInfo(booting->qemu->monitor.domain, &info);
        say(json_pack("{sb sI sI}", "waiting", true, "disk_bytes", (json_int_t)(disk.rd_bytes + disk.wr_bytes),
                      "cpu_seconds", (json_int_t)(info.cpuTime / 1000000000)));
        if (order->fault || has_request()) {
            booting->failure = order->fault ? *order->fault : (Error){ECANCELED, "it was given up"};
            break;
        }
    }
    guest_cancel(order->call);
    *error = booting->failure;
    return -error->code;
}

int steer(Booting *booting, const char *id, Error *error)
{
    /* So that a request that has arrived is never hidden in a buffer. */
    setvbuf(stdin, NULL, _IONBF, 0);
    say(json_pack("{ss}", "id", id));
    AUTO_FREE char *line = NULL;
    size_t capacity = 0;
    while (getline(&line, &capacity, stdin) > 0) {
        json_auto_t *request = json_loads(line, 0, NULL);
        if (json_object_get(request, "keep"))
            return 0;
        Order order = {.booting = booting, .fd = -1};
        int result = request ? begin(&order, request, error) : error_set(error, EINVAL, "the request is not JSON");
        if (order.call)
            result = finish(&order, error);
        cleanup_close(&order.fd);
        if (booting->ending.code) {
            *error = booting->ending;
            return -error->code;
        }
        say(result < 0 ? json_pack("{so}", "error", json_string_nocheck(error->message))
                       : json_pack("{si}", "code", order.exit.code));
    }
    return error_set(error, EINTR, "the machine was not kept");
}
