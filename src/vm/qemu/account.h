/* The users that QEMU runs as, and their access to its files.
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

typedef int (*AccessStep)(void *context, Error *error);

/* The length of the shortest ancestor of the real path `folder` that a member of `group` cannot enter, or 0. */
size_t accounts_find_barrier(const char *folder, gid_t group);

/* Runs `step` where QEMU can enter `folders`, which are up to 4 real paths ending with NULL, and where a /dev/kvm that
 * is closed to QEMU does not work. If that is so already, this is a plain call. Otherwise it takes root: `step` gets a
 * thread with a mount namespace of its own, which QEMU inherits. There a tmpfs covers each ancestor that bars the way,
 * such as a private home, and the folders are bound back at the same paths. */
int accounts_run_with_access(const char *const *folders, const Accounts *accounts, AccessStep step, void *context,
                             Error *error);
