/* The real Hypervisor: QEMU through libvirt. */
#pragma once

#include <systemd/sd-event.h>

#include <deskd/hypervisor.h>

typedef enum Accel {
    ACCEL_AUTO,
    ACCEL_KVM,
    ACCEL_TCG,
} Accel;

/* Paths are absolute. The strings are copied. */
typedef struct VmOptions {
    bool embedded;          /* libvirt's embedded driver, kept under `data_dir`, in place of qemu:///system */
    const char *data_dir;   /* exists; machines and snapshots go in folders under it */
    const char *images_dir; /* may be shared with other daemons, or not exist yet */
    const char *instance;   /* marks this daemon's domains, so that it touches no others */
    Accel accel;
    int64_t spares;                /* QEMU processes to keep ready */
    int64_t translation_cache_mib; /* of each emulated machine */
} VmOptions;

/* Fails with the reason unless KVM really works here. Needs no libvirt: the dependency `vm_platform` has it. */
int vm_check_kvm(Error *error);

/* Process-wide set-up. Call it once, before any thread starts; `instance` may still be NULL. */
int vm_prepare_process(const VmOptions *options, Error *error);

/* Succeeds while libvirtd is down, and connects when it is back. */
int vm_open(sd_event *event, const VmOptions *options, Hypervisor **hypervisor, Error *error);

/* Finishes the work in flight and frees. Running machines are left running. The callbacks of that work run in here, so
 * whoever is freed first must have waited for its own. */
void vm_close(Hypervisor *hypervisor);
