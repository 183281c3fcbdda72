/* One machine's QEMU: its folder, its libvirt domain and its process. Everything here blocks, possibly for as long as
 * QEMU hangs, unless it says otherwise; one thread at a time may use a Qemu. */
#pragma once

#include "board.h"
#include "driver.h"
#include "monitor.h"
#include "page_set.h"
#include "vm/files/manifest.h"

typedef struct Qemu {
    const Driver *driver;
    char id[ID_SIZE];
    char *folder;
    bool spare;
    bool resumes; /* set before a launch without a source: it waits for the devices of its build */
    Base base;    /* that it was launched on, or as its last capture found it */
    /* The numbers in the names of its overlays, lowest first. A merge leaves a gap, since QEMU knows them by name. */
    unsigned overlays[STACK_MAX + 1];
    _Atomic unsigned merge_steps; /* counts the beginnings and ends of merges; any thread may read it */
    unsigned unmapped_patches;    /* the topmost so many are known not to be mapped by QEMU */
    bool is_tracked;              /* the kernel notes its writes to memory */
    PageSet marked;               /* if so: the changes from its base that a scan no longer finds */
    Process process;              /* does not change between a launch or process_load and qemu_release */
    virConnectPtr connection;     /* its own, since libvirtd serves only a few calls of a connection at once */
    Monitor monitor;
    BoardHandle board;   /* its owner makes it, and may use it beside any call here */
    OutputFile output;   /* closed with the connection */
    int64_t reserve_mib; /* of the host's disk, which the files that are written for it must leave free */

    _Atomic bool deadline_pending; /* another thread is writing a new one, which may let a stopped QEMU go on */

    _Atomic bool frozen;      /* its guest is not to run. Any thread may set this, and then has it applied */
    pthread_mutex_t run_lock; /* held from reading `frozen` until QEMU has obeyed */
} Qemu;

/* A folder of layers with its manifest: an image's build or a snapshot. */
typedef struct Contents {
    const char *folder;
    const Manifest *manifest;
} Contents;

/* Neither of these touches the machine. */
void qemu_init(Qemu *qemu, const Driver *driver, const char *machine);
void qemu_release(Qemu *qemu);

/* Makes the machine's folder and launches a paused QEMU. It waits for a state on the base of `source`, which is `build`
 * or a snapshot on it. With `source` NULL it will boot instead, writing into `build` and a file for its console. */
int qemu_launch(Qemu *qemu, const Contents *build, const Contents *source, bool spare, Error *error);

/* Records that QEMU now runs `machine`, so that it can be taken back after a restart. */
int qemu_assign(Qemu *qemu, const char *machine, const char *image_id, Error *error);

/* Whether a launched machine has a network device. Waits for neither QEMU nor libvirt. */
bool qemu_has_link(const Qemu *qemu);

/* Returns a socket connected to the guest's agent. Waits for neither QEMU nor libvirt; safe on any thread. */
int qemu_connect_agent(const Qemu *qemu, Error *error);

/* Finds the domain, connecting again if libvirtd was lost. Fails at once if QEMU could not answer. */
int qemu_attach(Qemu *qemu, Error *error);

/* Lets a paused guest go on, unless it is frozen. */
int qemu_resume(Qemu *qemu, Error *error);
/* Stops the guest if it is frozen, and otherwise resumes it from a pause or a failed write, which sets `resumed`. */
int qemu_apply_frozen(Qemu *qemu, bool *resumed, Error *error);
/* Only stops it, if it is frozen and libvirt can. Safe beside another thread's use of the Qemu. */
void qemu_stop_if_frozen(Qemu *qemu);

/* Makes a file in its folder for QEMU to write: empty, or with the overlay of `source`. */
int qemu_make_file(const Qemu *qemu, const char *name, const Contents *source, Error *error);
/* The file of its overlay at `level`. It writes to the one above its frozen ones. */
char *qemu_overlay_name(const Qemu *qemu, unsigned level, char name[NAME_SIZE]);
/* Returns a descriptor that reads the overlay to which QEMU writes. */
int qemu_open_overlay(const Qemu *qemu, Error *error);
/* Overwrites it with the overlay of `source`. QEMU must still be waiting for its state. */
int qemu_fill_overlay(const Qemu *qemu, const Contents *source, Error *error);

/* Kills QEMU and removes the folder and the domain, whichever exist. */
void qemu_remove(Qemu *qemu);
