#include "booting.h"

#include <errno.h>
#include <signal.h>
#include <string.h>

#include <deskd/memory.h>
#include <deskd/timestamp.h>

enum {
    BRIEF_MS = 500
};

static const int stop_signals[] = {SIGINT, SIGTERM, SIGHUP};

void booting_block_signals(void)
{
    sigset_t signals;
    sigemptyset(&signals);
    for (size_t i = 0; i < ARRAY_LENGTH(stop_signals); i++)
        sigaddset(&signals, stop_signals[i]);
    sigprocmask(SIG_BLOCK, &signals, NULL);
}

static int end(Booting *booting, int code, const char *message)
{
    if (!booting->ending.code)
        error_set(&booting->ending, code, "%s", message);
    return 0;
}

static int on_qemu_exit(sd_event_source *source, int fd, uint32_t events, void *context)
{
    sd_event_source_set_enabled(source, SD_EVENT_OFF);
    return end(context, EIO, "the machine stopped before its desktop came up");
}

static int on_signal(sd_event_source *source, const struct signalfd_siginfo *signal, void *context)
{
    return end(context, EINTR, "interrupted");
}

int booting_begin(Qemu *qemu, Booting **booting, Error *error)
{
    Booting *self = *booting = NEW(Booting);
    self->qemu = qemu;
    int result = sd_event_new(&self->event);
    if (result >= 0)
        result = sd_event_add_io(self->event, NULL, qemu->process.pidfd, EPOLLIN, on_qemu_exit, self);
    for (size_t i = 0; result >= 0 && i < ARRAY_LENGTH(stop_signals); i++)
        result = sd_event_add_signal(self->event, NULL, stop_signals[i], on_signal, self);
    if (result < 0)
        return error_set(error, -result, "cannot watch the machine: %s", strerror(-result));

    int fd = qemu_connect_agent(qemu, error);
    if (fd < 0 || guest_new(self->event, fd, &self->guest, error) < 0)
        return -error->code;
    return monitor_set_running(&qemu->monitor, true, error);
}

void booting_free(Booting *booting)
{
    if (!booting)
        return;
    guest_free(booting->guest);
    sd_event_unref(booting->event);
    free(booting);
}

void booting_finish_call(void *context, const Error *error)
{
    Booting *booting = context;
    booting->is_done = true;
    booting->failure = error ? *error : (Error){0};
}

bool booting_wait_briefly(Booting *booting)
{
    int64_t until_ms = clock_ms(CLOCK_MONOTONIC) + BRIEF_MS;
    for (int64_t left_ms = BRIEF_MS; left_ms > 0; left_ms = until_ms - clock_ms(CLOCK_MONOTONIC)) {
        if (sd_event_run(booting->event, (uint64_t)left_ms * 1000) < 0)
            end(booting, EIO, "the event loop failed");
        if (booting->is_done || booting->ending.code) {
            booting->is_done = false;
            return true;
        }
    }
    char status[NAME_SIZE];
    Error ignored;
    if (monitor_status(&booting->qemu->monitor, status, &ignored) == 0 && text_equal(status, "io-error"))
        end(booting, EIO, "the host could not write the guest's disk");
    return booting->ending.code;
}

int booting_await_desktop(Booting *booting, int64_t timeout_ms, Error *error)
{
    guest_await_desktop(booting->guest, timeout_ms, booting_finish_call, booting);
    while (!booting_wait_briefly(booting))
        continue;
    if (booting->ending.code)
        *error = booting->ending;
    else if (booting->failure.code)
        error_set(error, booting->failure.code, "the desktop did not come up: %s", booting->failure.message);
    return booting->ending.code || booting->failure.code ? -error->code : 0;
}
