/* libvirt's QEMU driver, embedded or the system's, and where its files are. After driver_new nothing in a Driver
 * changes, so any thread may use it. */
#pragma once

#include <libvirt/libvirt.h>
#include <pthread.h>

#include "account.h"
#include "process.h"
#include "vm/files/files.h"
#include "vm/files/platform.h"

typedef struct Driver {
    char instance[ID_SIZE]; /* marks the domains of this database in this data folder */
    IdList *disowned;       /* the machines that were found to run in a folder of which this one is a copy */
    Platform platform;
    int64_t translation_cache_mib;
    Accounts accounts;
    char *machines_dir;
    char *preload;          /* the library that QEMU loads */
    char *root;             /* the embedded driver's folder, or NULL for the system's */
    virConnectPtr embedded; /* a process can open it only once */
    pthread_t event_thread;
    _Atomic bool running;
} Driver;

/* Starts libvirt's event thread and, if it is embedded, the driver itself. Call vm_prepare_process first.
 * Afterwards the data folder holds nothing that leads to another folder's QEMU. */
int driver_new(const VmOptions *options, Driver **driver, Error *error);
/* No libvirt callback runs after this. */
void driver_free(Driver *driver);

/* A connection for the caller to close. Blocks; fails with ENOTCONN. */
int driver_connect(const Driver *driver, virConnectPtr *connection, Error *error);

/* Fails with ENOEXEC if this host's QEMU has no such machine type. Blocks. */
int driver_check_machine_type(const Driver *driver, const char *machine_type, Error *error);

/* Fills `error` from this thread's last libvirt failure, which was an attempt to `action`. */
int driver_error(virConnectPtr connection, const char *action, Error *error);

/* For the caller to free. */
char *driver_embedded_root(const char *data_dir);
char *driver_domain_name(const Driver *driver, const char *machine);
char *driver_pid_file(const Driver *driver, const char *machine);

/* These two go by libvirt's pid file. They do not wait for libvirt, and are safe beside a launch on another thread. */
int driver_find_process(const Driver *driver, const char *machine, Process *process, Error *error);
void driver_kill(const Driver *driver, const char *machine);

/* The machine that a domain's name stands for, or NULL. Points into `domain`. */
const char *driver_machine_of(const Driver *driver, virDomainPtr domain);
/* Whether a domain carries this daemon's instance id. Blocks. */
bool driver_owns(const Driver *driver, virDomainPtr domain);

/* Removes what libvirt keeps of a domain that is gone: its log and its AppArmor profile. */
void driver_forget(const Driver *driver, const char *machine);
