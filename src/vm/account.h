/* The users that QEMU runs as.
 *
 * Each machine gets a uid of its own, which needs no entry in the user database, so that one QEMU can neither open
 * another's disk nor trace it. All share the group libvirt-qemu, which can read the images. */
#pragma once

#include <stdbool.h>
#include <sys/types.h>

#include <deskd/error.h>

#define KVM_DEVICE "/dev/kvm"
#define QEMU_ACCOUNT "libvirt-qemu"

typedef struct Accounts {
    bool separate;    /* false when an ordinary user embeds libvirt: then QEMU is that user */
    bool per_machine; /* false if such uids cannot work on this host: then every QEMU is `shared_uid` */
    bool kvm_closed;  /* /dev/kvm exists, and `shared_uid` may not open it */
    uid_t shared_uid;
    gid_t group;
} Accounts;

int accounts_detect(bool embedded, bool kvm, Accounts *accounts, Error *error);

uid_t accounts_machine_uid(const Accounts *accounts, const char *machine);

/* Makes a folder that stays ours and that `user` can enter. Without ACLs, every user can. */
int accounts_make_folder(const Accounts *accounts, const char *folder, uid_t user, Error *error);

/* Gives `folder`/`name` to `owner` and QEMU's group, with `mode`. */
int accounts_grant(const Accounts *accounts, const char *folder, const char *name, uid_t owner, mode_t mode,
                   Error *error);
