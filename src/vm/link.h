/* The connection to libvirt that carries its events. It is made again whenever it is lost. */
#pragma once

#include <deskd/workers.h>

#include "driver.h"
#include "files.h"

typedef struct Link Link;

/* Both run on the event loop's thread. */
typedef struct LinkHandlers {
    /* After each connection and each link_survey: the machines that have a domain with our instance id. Events from
     * while the link was down are lost. */
    void (*surveyed)(void *context, const IdList *machines);
    /* libvirt says that a machine is ending, and why: ESHUTDOWN if its guest powered off.
     * It may be another daemon's. */
    void (*ending)(void *context, const char *machine, const Error *cause);
} LinkHandlers;

/* Waits a while for the first attempt to connect, and succeeds even if that fails or hangs. */
int link_new(sd_event *event, const Driver *driver, const LinkHandlers *handlers, void *context, Link **link,
             Error *error);

bool link_is_up(const Link *link);
void link_survey(Link *link);

/* Disconnects; no handler runs after this. Free the link only after the driver, whose thread may be in a callback. */
void link_stop(Link *link);
void link_free(Link *link);
