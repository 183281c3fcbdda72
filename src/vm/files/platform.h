/* What captured contents depend on besides their files. */
#pragma once

#include <deskd/text.h>
#include <deskd/vm.h>

enum {
    CPUID_WORD_COUNT = 14
};

typedef struct Platform {
    char accel[8];                    /* "kvm" or "tcg" */
    char cpu[NAME_SIZE];              /* under KVM the host's own model, otherwise a fixed one */
    char machine_type[NAME_SIZE];     /* QEMU's; versioned once a machine has run on it */
    uint32_t cpuid[CPUID_WORD_COUNT]; /* the features that KVM gives a guest; zeros if emulated or not recorded */
} Platform;

/* What new machines get on this host. With ACCEL_AUTO, logs why KVM is not used. */
int platform_detect(Accel accel, Platform *platform, Error *error);

/* Fails with ENOEXEC unless what was made on `made` can run on `host`: the same accelerator and CPU model, and no
 * feature missing. libvirt judges the machine type. */
int platform_check(const Platform *made, const Platform *host, Error *error);

bool platform_uses_kvm(const Platform *platform);
