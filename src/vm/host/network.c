#include "network.h"

#include <errno.h>
#include <sys/param.h>
#include <sys/socket.h>

#include <deskd/log.h>
#include <deskd/memory.h>
#include <deskd/timestamp.h>

#include "machine.h"
#include "vm/qemu/gateway.h"

enum {
    FIRST_RETRY_MS = 100,
    LAST_RETRY_MS = 10 * SECOND_MS,
    /* Of one gateway, so that it cannot keep the loop busy. */
    RINGS_MAX = 20,
    RINGS_PERIOD_US = 100 * 1000,
};

/* If there is no room for it, the gateway has yet to hear an earlier one. */
static void ring(const Machine *machine, const char *byte)
{
    if (machine->gateway.gate)
        send(sd_event_source_get_io_fd(machine->gateway.gate), byte, 1, MSG_NOSIGNAL);
}

static void start(Machine *machine);

static int on_retry(sd_event_source *source, uint64_t now_us, void *context)
{
    start(context);
    return 0;
}

static void start_again(Machine *machine)
{
    Gateway *gateway = &machine->gateway;
    if (clock_ms(CLOCK_MONOTONIC) - gateway->started_at_ms > LAST_RETRY_MS)
        gateway->retry_ms = 0;
    sd_event_add_time_relative(machine->host->event, &gateway->retry, CLOCK_MONOTONIC,
                               (uint64_t)gateway->retry_ms * 1000, 1000, on_retry, machine);
    gateway->retry_ms = MIN(MAX(2 * gateway->retry_ms, FIRST_RETRY_MS), LAST_RETRY_MS);
}

static int on_gate(sd_event_source *source, int fd, uint32_t events, void *context)
{
    Machine *machine = context;
    Hypervisor *hypervisor = &machine->host->hypervisor;
    if (recv(fd, &(char){0}, 1, 0) <= 0) {
        gateway_leave(&machine->gateway);
        if (process_has_ended(&machine->qemu.process, 0))
            return 0;
        log_message(LOG_WARNING, "the gateway of %s has ended; starting another", machine->id);
        start_again(machine);
    }
    if (hypervisor->on_network_used)
        hypervisor->on_network_used(hypervisor->listener, machine->id);
    return 0;
}

/* Takes `fd`. The ring is for all that was written to the board while there was no gate. */
static void watch(Machine *machine, int fd)
{
    Gateway *gateway = &machine->gateway;
    sd_event_add_io(machine->host->event, &gateway->gate, fd, EPOLLIN, on_gate, machine);
    sd_event_source_set_io_fd_own(memory_checked(gateway->gate), true);
    sd_event_source_set_ratelimit(gateway->gate, RINGS_PERIOD_US, RINGS_MAX);
    ring(machine, RING_LOOK);
}

typedef struct Attempt {
    Machine *machine;
    int gate_fd;
    Error error;
} Attempt;

static void attempt(void *job)
{
    Attempt *self = job;
    self->gate_fd = gateway_start(&self->machine->qemu, &self->error);
}

static void note_outcome(Machine *machine, const Error *error)
{
    if (error->code && !machine->gateway.failure.code)
        log_message(LOG_WARNING, "%s cannot have a network: %s", machine->id, error->message);
    machine->gateway.failure = *error;
}

static void on_attempted(void *job)
{
    AUTO_FREE Attempt *self = job;
    AUTO_CLOSE int gate_fd = self->gate_fd;
    Machine *machine = self->machine;
    machine->gateway.is_starting = false;
    machine->gateway.started_at_ms = clock_ms(CLOCK_MONOTONIC);
    if (machine->status != MACHINE_ENDED) {
        note_outcome(machine, &self->error);
        if (gate_fd < 0 || (self->error.code && machine->gateway.is_needed))
            start_again(machine);
        if (gate_fd >= 0)
            watch(machine, take_fd(&gate_fd));
    }
    if (machine->gateway.on_attempted)
        machine->gateway.on_attempted(machine);
    machine_unref(machine);
}

/* On the machine's own worker, so that it makes no socket in a folder that is being removed. */
static void start(Machine *machine)
{
    ring(machine, RING_QUIT);
    gateway_leave(&machine->gateway);
    machine->gateway.is_starting = true;
    workers_submit(machine->worker, attempt, on_attempted,
                   memory_duplicate(&(Attempt){.machine = machine_ref(machine)}, sizeof(Attempt)));
}

void network_begin(Machine *machine, void (*report)(Machine *machine))
{
    machine->gateway.on_attempted = report;
    machine->gateway.is_wanted = true;
    board_set_settings(&machine->qemu.board, &machine->host->network_settings);
    start(machine);
}

void network_adopt(Machine *machine)
{
    Qemu *qemu = &machine->qemu;
    if (!qemu_has_link(qemu))
        return;
    Error error;
    int gate_fd = gateway_find(qemu, &error);
    qemu->board.board->released = true;
    if (gate_fd < 0) {
        log_message(LOG_WARNING, "%s gets a new gateway: %s", machine->id, error.message);
        network_begin(machine, NULL);
        return;
    }
    machine->gateway.is_wanted = true;
    board_set_settings(&qemu->board, &machine->host->network_settings);
    note_outcome(machine, &error);
    watch(machine, gate_fd);
}

int network_release(Machine *machine, Error *error)
{
    const Gateway *gateway = &machine->gateway;
    if (gateway->is_needed && gateway->failure.code)
        return error_set(error, EIO, "%s", gateway->failure.message);
    machine->qemu.board.board->released = true;
    ring(machine, RING_LOOK);
    return 0;
}

/* The host may have been mended since the last attempt. */
static void start_if_failed(Machine *machine)
{
    if (machine->gateway.failure.code && !machine->gateway.is_starting && machine->status != MACHINE_ENDED)
        start(machine);
}

void host_set_network(Hypervisor *self, const char *id, const Network *network)
{
    Machine *machine = machine_find(host_of(self), id);
    if (!machine)
        return;
    machine->gateway.is_needed = *network->rules;
    if (board_set_network(&machine->qemu.board, network))
        ring(machine, RING_LOOK);
    if (machine->gateway.is_needed)
        start_if_failed(machine);
}

void host_allow_network_bytes(Hypervisor *self, const char *id, int64_t bytes)
{
    Machine *machine = machine_find(host_of(self), id);
    if (machine && board_allow_bytes(&machine->qemu.board, bytes))
        ring(machine, RING_LOOK);
}

int64_t host_take_network_bytes(Hypervisor *self, const char *id)
{
    Machine *machine = machine_find(host_of(self), id);
    return machine ? board_take_bytes(&machine->qemu.board) : 0;
}

ConnectionRecord *host_connections(Hypervisor *self, const char *id, size_t *count)
{
    const Machine *machine = machine_find(host_of(self), id);
    *count = 0;
    return machine ? board_read_records(&machine->qemu.board, count) : NULL;
}

int host_check_network(Hypervisor *self, const char *id, Error *error)
{
    Machine *machine = machine_find(host_of(self), id);
    if (!machine || !machine->gateway.is_wanted)
        return error_set(error, ENODEV, "its machine has no network device");
    start_if_failed(machine);
    return machine->gateway.failure.code ? error_set(error, EIO, "%s", machine->gateway.failure.message) : 0;
}

void host_set_network_settings(Hypervisor *self, const NetworkSettings *settings)
{
    Host *host = host_of(self);
    host->network_settings = *settings;
    Machine *machine;
    TAILQ_FOREACH (machine, &host->machines, link)
        if (machine->gateway.is_wanted && board_set_settings(&machine->qemu.board, settings))
            ring(machine, RING_LOOK);
}
