/* Keeps a gateway running for each machine with a network device, and passes the supervisor's calls on to its board. */
#pragma once

#include "host.h"

/* Part of a Machine. It starts as zeros. */
typedef struct Gateway {
    bool is_wanted; /* the machine has a network device */
    bool is_needed; /* and a network other than "none" */
    bool is_starting;
    void (*on_attempted)(Machine *machine); /* after each attempt to start it; may be NULL */
    sd_event_source *gate;                  /* while it runs */
    sd_event_source *retry;
    int64_t started_at_ms;
    int64_t retry_ms;
    Error failure; /* why the last attempt gave none, or one that can only refuse; else the code is 0 */
} Gateway;

/* Leaves the gateway alone from now on. It ends with QEMU. */
static inline void gateway_leave(Gateway *gateway)
{
    gateway->gate = sd_event_source_disable_unref(gateway->gate);
    gateway->retry = sd_event_source_disable_unref(gateway->retry);
}

/* For a machine with a network device that has just been launched. Its start waits while `is_starting`, and
 * `report` becomes `on_attempted`. */
void network_begin(Machine *machine, void (*report)(Machine *machine));
/* At start-up, for any machine. */
void network_adopt(Machine *machine);
/* Lets the guest's frames through, once the machine is a desktop's. Fails if it needs a gateway and has none. */
int network_release(Machine *machine, Error *error);

void host_set_network(Hypervisor *self, const char *id, const Network *network);
void host_allow_network_bytes(Hypervisor *self, const char *id, int64_t bytes);
int64_t host_take_network_bytes(Hypervisor *self, const char *id);
ConnectionRecord *host_connections(Hypervisor *self, const char *id, size_t *count);
int host_check_network(Hypervisor *self, const char *id, Error *error);
void host_set_network_settings(Hypervisor *self, const NetworkSettings *settings);
