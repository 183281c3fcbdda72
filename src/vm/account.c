#include "account.h"

#include <errno.h>
#include <grp.h>
#include <linux/posix_acl.h>
#include <linux/posix_acl_xattr.h>
#include <pwd.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <sys/xattr.h>
#include <xxhash.h>

#include <deskd/log.h>
#include <deskd/memory.h>
#include <deskd/text.h>

#include "files.h"

/* Above the ranges that login.defs and systemd hand out, and so wide that daemons need not agree on who has which. */
enum {
    FIRST_UID = 0x70000000,
    UID_COUNT = 0x0ff00000,
};

enum {
    MAX_GROUPS = 64
};

/* Whether a process can become `uid` with the first of `groups` as its own, and then open `device` unless that is NULL.
 * A container may map too few uids. */
static bool user_works(uid_t uid, const gid_t *groups, int group_count, const char *device)
{
    pid_t child = fork();
    if (child == 0) {
        bool works = setgroups((size_t)group_count, groups) == 0 && setgid(groups[0]) == 0 && setuid(uid) == 0 &&
                     (!device || access(device, R_OK | W_OK) == 0);
        _exit(works ? EXIT_SUCCESS : EXIT_FAILURE);
    }
    int status;
    return child > 0 && waitpid(child, &status, 0) == child && status == 0;
}

/* libvirt gives QEMU's user its login group as well, which on Debian is kvm. */
static bool kvm_is_closed(const Accounts *accounts, gid_t login_group)
{
    gid_t groups[1 + MAX_GROUPS] = {accounts->group};
    int count = MAX_GROUPS;
    return access(KVM_DEVICE, F_OK) == 0 && getgrouplist(QEMU_ACCOUNT, login_group, groups + 1, &count) > 0 &&
           !user_works(accounts->shared_uid, groups, 1 + count, KVM_DEVICE);
}

int accounts_detect(bool embedded, bool kvm, Accounts *accounts, Error *error)
{
    *accounts = (Accounts){.shared_uid = geteuid(), .group = getegid()};
    if (embedded && geteuid() != 0)
        return 0;

    const struct passwd *user = getpwnam(QEMU_ACCOUNT);
    const struct group *group = getgrnam(QEMU_ACCOUNT);
    if (!user || !group)
        return error_set(error, ENOENT, "QEMU's user " QEMU_ACCOUNT " does not exist. Install libvirt-daemon-system");
    *accounts = (Accounts){.separate = true, .shared_uid = user->pw_uid, .group = group->gr_gid};
    accounts->per_machine = user_works(FIRST_UID, &accounts->group, 1, kvm ? KVM_DEVICE : NULL);
    accounts->kvm_closed = embedded && kvm_is_closed(accounts, user->pw_gid);
    if (kvm && accounts->kvm_closed)
        return error_set(error, EACCES,
                         "QEMU's user " QEMU_ACCOUNT " may not open " KVM_DEVICE
                         ". Give it the group kvm and mode 0660, or set accel to tcg");
    if (!accounts->per_machine && !embedded)
        log_message(LOG_WARNING,
                    "every QEMU will run as " QEMU_ACCOUNT ", so only AppArmor keeps them apart. For a "
                    "user each, deskd needs CAP_SETUID and CAP_SETGID, and the group " QEMU_ACCOUNT " needs /dev/kvm");
    return 0;
}

uid_t accounts_machine_uid(const Accounts *accounts, const char *machine)
{
    if (!accounts->per_machine)
        return accounts->shared_uid;
    return FIRST_UID + (uid_t)(XXH3_64bits(machine, strlen(machine)) % UID_COUNT);
}

int accounts_make_folder(const Accounts *accounts, const char *folder, uid_t user, Error *error)
{
    const struct {
        struct posix_acl_xattr_header header;
        struct posix_acl_xattr_entry entries[5];
    } acl = {
        {POSIX_ACL_XATTR_VERSION},
        {
            {.e_tag = ACL_USER_OBJ, .e_perm = ACL_READ | ACL_WRITE | ACL_EXECUTE},
            {.e_tag = ACL_USER, .e_perm = ACL_EXECUTE, .e_id = user},
            {.e_tag = ACL_GROUP_OBJ},
            {.e_tag = ACL_MASK, .e_perm = ACL_EXECUTE},
            {.e_tag = ACL_OTHER},
        },
    };
    if (folder_make(folder, 0700, error) < 0)
        return -error->code;
    if (!accounts->separate || setxattr(folder, "system.posix_acl_access", &acl, sizeof(acl), 0) == 0)
        return 0;
    return errno == ENOTSUP ? folder_make(folder, 0711, error)
                            : error_from_errno(error, "cannot set the ACL of %s", folder);
}

int accounts_grant(const Accounts *accounts, const char *folder, const char *name, uid_t owner, mode_t mode,
                   Error *error)
{
    AUTO_FREE char *path = text_new("%s/%s", folder, name);
    if (chmod(path, accounts->separate ? mode : mode & S_IRWXU) < 0 ||
        (accounts->separate && chown(path, owner, accounts->group) < 0))
        return error_from_errno(error, "cannot give QEMU access to %s", path);
    return 0;
}
