/* One machine's QEMU: its folder, its libvirt domain and its process. Everything here blocks, possibly for as long as
 * QEMU hangs, unless it says otherwise; one thread at a time may use a Qemu. */
#pragma once

#include "driver.h"
#include "manifest.h"
#include "process.h"

typedef struct Qemu {
    const Driver *driver;
    char id[ID_SIZE];
    char *folder;
    Process process;          /* does not change between a launch or recall and qemu_release */
    virConnectPtr connection; /* its own, since libvirtd serves only a few calls of a connection at once */
    virDomainPtr domain;
} Qemu;

/* A folder of layers with its manifest: an image's build or a snapshot. */
typedef struct Contents {
    const char *folder;
    const Manifest *manifest;
} Contents;

/* Neither of these touches the machine. */
void qemu_init(Qemu *qemu, const Driver *driver, const char *machine);
void qemu_release(Qemu *qemu);

/* Makes the machine's folder, with a copy of the overlay of `source`, or with NULL, a file for the console. */
int qemu_prepare(Qemu *qemu, const Contents *source, Error *error);

/* Launches a paused QEMU that waits for a state of `build`; with `warming`, one that will boot and write into it. */
int qemu_launch(Qemu *qemu, const Contents *build, bool warming, Error *error);

/* Returns a socket connected to the guest's agent. Does not block, and does not need libvirt. */
int qemu_connect_agent(const Qemu *qemu, Error *error);

/* Finds the domain, connecting again if libvirtd was lost. Fails at once if QEMU could not answer. */
int qemu_attach(Qemu *qemu, Error *error);

/* These need an attached domain. */
int qemu_pause(Qemu *qemu, Error *error);
int qemu_resume(Qemu *qemu, Error *error);
bool qemu_is_paused(Qemu *qemu);

/* Kills the machine's QEMU by libvirt's pid file. Does not block, and is safe beside a launch on another thread. */
void qemu_kill_by_name(const Driver *driver, const char *machine);

/* Kills QEMU and removes the folder and the domain, whichever exist. */
void qemu_remove(Qemu *qemu);
