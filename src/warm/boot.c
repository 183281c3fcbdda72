#include "boot.h"

#include <ctype.h>
#include <errno.h>
#include <signal.h>
#include <stdio.h>
#include <string.h>
#include <sys/param.h>

#include <deskd/guest.h>
#include <deskd/memory.h>
#include <deskd/timestamp.h>

#include "vm/files/files.h"
#include "vm/qemu/domain_xml.h"
#include "vm/qemu/snapshot.h"

#define BOOT_TIMEOUT_MS (10 * MINUTE_MS)

enum {
    CONSOLE_TAIL_BYTES = 4096
};

typedef struct Wait {
    bool over;
    int result;
    Error *error;
} Wait;

static void finish(Wait *wait, int code, const char *message)
{
    if (!wait->over && code != 0)
        wait->result = error_set(wait->error, code, "%s", message);
    wait->over = true;
}

static void on_desktop(void *context, const Error *error)
{
    AUTO_FREE char *message = text_new("the desktop did not come up: %s", error ? error->message : "");
    finish(context, error ? error->code : 0, message);
}

static int on_qemu_exit(sd_event_source *source, int fd, uint32_t events, void *context)
{
    finish(context, EIO, "the machine stopped before its desktop came up");
    return 0;
}

static int on_signal(sd_event_source *source, const struct signalfd_siginfo *signal, void *context)
{
    finish(context, EINTR, "interrupted");
    return 0;
}

/* Leaves the machine paused, with the channel still connected, as every copy will find it. */
static int await_desktop(Qemu *qemu, sd_event *event, Wait *wait, Guest **guest)
{
    static const int signals[] = {SIGINT, SIGTERM, SIGHUP};
    Error *error = wait->error;
    int result = sd_event_add_io(event, NULL, qemu->process.pidfd, EPOLLIN, on_qemu_exit, wait);
    for (size_t i = 0; result >= 0 && i < ARRAY_LENGTH(signals); i++)
        result = sd_event_add_signal(event, NULL, signals[i], on_signal, wait);
    if (result < 0)
        return error_set(error, -result, "cannot watch the machine: %s", strerror(-result));

    int fd = qemu_connect_agent(qemu, error);
    if (fd < 0 || guest_new(event, fd, guest, error) < 0 || monitor_set_running(qemu->domain, true, error) < 0)
        return -error->code;
    guest_await_desktop(*guest, BOOT_TIMEOUT_MS, on_desktop, wait);
    while (!wait->over)
        if (sd_event_run(event, UINT64_MAX) < 0)
            finish(wait, EIO, "the event loop failed");
    return wait->result < 0 ? wait->result : monitor_set_running(qemu->domain, false, error);
}

static void show_console(const Qemu *qemu)
{
    Error ignored;
    AUTO_CLOSE int fd = file_open(qemu->folder, MACHINE_CONSOLE, &ignored);
    if (fd < 0)
        return;
    char tail[CONSOLE_TAIL_BYTES];
    off_t end = lseek(fd, 0, SEEK_END);
    ssize_t size = pread(fd, tail, sizeof(tail), MAX(0, end - CONSOLE_TAIL_BYTES));
    fputs(size > 0 ? "The guest's console ends with:\n" : "The guest wrote nothing to its console, ttyS0.", stderr);
    /* The guest may not drive the user's terminal. */
    for (ssize_t i = 0; i < size; i++)
        if (isprint((unsigned char)tail[i]) || tail[i] == '\n')
            fputc(tail[i], stderr);
    fputc('\n', stderr);
}

static int save_devices(Qemu *qemu, const char *folder, Error *error)
{
    AUTO_OUTPUT_FILE OutputFile devices = OUTPUT_FILE_NONE;
    if (output_file_open(qemu->domain, &devices, error) < 0 || monitor_save_devices(&devices, error) < 0)
        return -error->code;
    return snapshot_keep_devices(&devices, folder, error);
}

int boot_and_capture(Qemu *qemu, const char *folder, Manifest *manifest, Error *error)
{
    __attribute__((cleanup(sd_event_unrefp))) sd_event *event = NULL;
    int result = sd_event_new(&event);
    if (result < 0)
        return error_set(error, -result, "cannot make an event loop: %s", strerror(-result));
    if (qemu_prepare_to_boot(qemu, error) < 0 || qemu_launch(qemu, &(Contents){folder, manifest}, true, error) < 0 ||
        monitor_machine_type(qemu->domain, manifest->platform.machine_type, error) < 0)
        return -error->code;

    Wait wait = {.error = error};
    Guest *guest = NULL;
    result = await_desktop(qemu, event, &wait, &guest);
    if (result == 0)
        result = save_devices(qemu, folder, error);
    else if (result != -EINTR)
        show_console(qemu);
    wait.over = true;
    if (guest)
        guest_free(guest);
    return result;
}
