/* The connection to libvirt that carries its events. It is made again whenever it is lost. */
#pragma once

#include <deskd/workers.h>

#include "vm/files/files.h"
#include "vm/qemu/driver.h"

typedef struct Connection Connection;

/* All run on the event loop's thread. */
typedef struct ConnectionHandlers {
    /* After each connection and each connection_list_machines: the machines that have a domain with our instance id.
     * Events from while the connection was down are lost. */
    void (*listed)(void *context, const IdList *machines);
    /* libvirt says that a machine is ending, and why: ESHUTDOWN for a power-off. It may be another daemon's. */
    void (*ending)(void *context, const char *machine, const Error *cause);
    /* QEMU is stopping a machine, since the host could not do one of its writes. It too may be another daemon's. */
    void (*write_failed)(void *context, const char *machine);
} ConnectionHandlers;

/* Waits a while for the first attempt to connect, and succeeds even if that fails or hangs. */
int connection_new(sd_event *event, const Driver *driver, const ConnectionHandlers *handlers, void *context,
                   Connection **connection, Error *error);

bool connection_is_up(const Connection *connection);
void connection_list_machines(Connection *connection);

/* No handler runs after this. Free the connection only after the driver, whose thread may be in a callback. */
void connection_stop(Connection *connection);
void connection_free(Connection *connection);
