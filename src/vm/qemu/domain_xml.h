/* libvirt's XML for a machine, made from the hardware in its image's manifest. */
#pragma once

#include <sys/types.h>

#include "vm/files/manifest.h"

#define DOMAIN_EMULATOR "/usr/bin/qemu-system-x86_64"
#define DOMAIN_HOST_SEABIOS "/usr/share/seabios/bios-256k.bin"
#define DOMAIN_METADATA_URI "urn:deskd:machine:1"
/* The digits of the machine's id follow, so that what libvirt files under the UUID can be found again. */
#define DOMAIN_UUID_PREFIX "de5cd000-0000-4000-8000-"

/* Files in a machine's folder, beside its overlay and the links to its base. */
#define MACHINE_SPARE "spare" /* empty; marks a machine that no desktop has yet */
#define MACHINE_AGENT "agent"
#define MACHINE_CONSOLE "console"
#define MACHINE_NIC "nic"   /* QEMU's end of the link, which it makes in SOCKET_FOLDER */
#define MACHINE_LINK "link" /* the gateway's end */
#define MACHINE_GATE "gate"

typedef struct DomainSpec {
    const char *name;
    const char *instance;
    const char *folder; /* the machine's */
    const char *build_folder;
    const char *preload; /* the library's path; not for warming */
    const Manifest *image;
    Base base;
    int64_t translation_cache_mib; /* under emulation; 0 for QEMU's own, of 1 GiB */
    bool warming;  /* boots, writing into the build's own memory and disk; otherwise waits for a state */
    bool resumes;  /* is warming, and yet waits for a state */
    bool labelled; /* runs as `uid` and `gid` */
    uid_t uid;
    gid_t gid;
} DomainSpec;

/* For the caller to free. */
char *domain_xml(const DomainSpec *spec);

/* A snapshot that sends the disk's writes to the existing file `overlay`. For the caller to free. */
char *domain_freeze_xml(const char *overlay);
