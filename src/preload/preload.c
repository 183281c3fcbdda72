/* deskd-preload.so, which is loaded into the QEMU of every desktop and spare. It does what QEMU has no option for:
 *
 * - It stops QEMU at its deadline. A watcher in another process could be stopped or killed along with deskd.
 * - It opens the shared memory file read-only. QEMU before 8.2 asks to write it, although it maps it privately. This
 *   forbids nothing: it lets the file have a mode that does.
 * - It has the kernel refuse QEMU any write outside its own folder, which holds where QEMUs share a uid too.
 * - It maps files over the guest's RAM, and has the kernel note writes there, when deskd asks.
 * - It lets only root and deskd connect to QEMU.
 * - It makes that folder QEMU's working one. QEMU finds its gateway by a path for each frame, and the folder may move.
 *
 * All of it is in place before QEMU's main function, and so before a guest could have broken into QEMU. */
#include <errno.h>
#include <fcntl.h>
#include <linux/landlock.h>
#include <signal.h>
#include <stdarg.h>
#include <stdbool.h>
#include <stdlib.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <deskd/preload.h>
#include <deskd/timestamp.h>

#include "library.h"

/* Linux 6.2 added this right, in version 3 of Landlock. */
#define ACCESS_TRUNCATE (UINT64_C(1) << 14)
#define ACCESS_CHANGE_FOLDER \
    (LANDLOCK_ACCESS_FS_REMOVE_DIR | LANDLOCK_ACCESS_FS_REMOVE_FILE | LANDLOCK_ACCESS_FS_MAKE_CHAR | \
     LANDLOCK_ACCESS_FS_MAKE_DIR | LANDLOCK_ACCESS_FS_MAKE_REG | LANDLOCK_ACCESS_FS_MAKE_SOCK | \
     LANDLOCK_ACCESS_FS_MAKE_FIFO | LANDLOCK_ACCESS_FS_MAKE_BLOCK | LANDLOCK_ACCESS_FS_MAKE_SYM)

static const char *memory_path;
static int deadline_fd;

/* These replace the two functions of glibc that QEMU's calls of open are compiled to. */
__attribute__((visibility("default"))) int open_with_mode(const char *path, int flags, ...) __asm__("open64");
__attribute__((visibility("default"))) int open_without_mode(const char *path, int flags) __asm__("__open64_2");

static int open_file(const char *path, int flags, mode_t mode)
{
    if (memory_path && strcmp(path, memory_path) == 0)
        flags = O_RDONLY | (flags & O_CLOEXEC);
    return openat(AT_FDCWD, path, flags, mode);
}

int open_with_mode(const char *path, int flags, ...)
{
    va_list rest;
    va_start(rest, flags);
    mode_t mode = (flags & O_CREAT) || (flags & O_TMPFILE) == O_TMPFILE ? va_arg(rest, mode_t) : 0;
    va_end(rest);
    return open_file(path, flags, mode);
}

int open_without_mode(const char *path, int flags)
{
    return open_file(path, flags, 0);
}

static void allow_writing(int rules, const char *path, uint64_t access)
{
    struct landlock_path_beneath_attr rule = {access, openat(AT_FDCWD, path, O_PATH | O_CLOEXEC)};
    if (rule.parent_fd < 0)
        return;
    require(syscall(SYS_landlock_add_rule, rules, LANDLOCK_RULE_PATH_BENEATH, &rule, 0) == 0, "add a Landlock rule");
    close(rule.parent_fd);
}

/* Landlock also keeps QEMU from tracing any other process. Where the kernel lacks it, the uids and AppArmor remain. */
static void confine_writes(void)
{
    long version = syscall(SYS_landlock_create_ruleset, NULL, 0, LANDLOCK_CREATE_RULESET_VERSION);
    if (version < 1)
        return;
    uint64_t writing = LANDLOCK_ACCESS_FS_WRITE_FILE | (version >= 3 ? ACCESS_TRUNCATE : 0);
    struct landlock_ruleset_attr refused = {.handled_access_fs = writing | ACCESS_CHANGE_FOLDER};
    int rules = (int)syscall(SYS_landlock_create_ruleset, &refused, sizeof(refused), 0);
    require(rules >= 0, "make Landlock rules");
    allow_writing(rules, ".", writing);
    allow_writing(rules, SOCKET_FOLDER, LANDLOCK_ACCESS_FS_MAKE_SOCK);
    allow_writing(rules, "/dev/kvm", writing);
    allow_writing(rules, "/dev/null", writing);
    require(prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) == 0 && syscall(SYS_landlock_restrict_self, rules, 0) == 0,
            "apply its Landlock rules");
    close(rules);
}

static bool set_lock(DeadlineLock byte, short type)
{
    return fcntl(deadline_fd, F_SETLK, &(struct flock){.l_type = type, .l_start = byte, .l_len = 1}) == 0;
}

/* A read that fails leaves the deadline as it was. */
static bool has_passed(int64_t *deadline_ms)
{
    int64_t read_ms;
    if (pread(deadline_fd, &read_ms, sizeof(read_ms), 0) == sizeof(read_ms))
        *deadline_ms = read_ms;
    return clock_ms(CLOCK_BOOTTIME) >= *deadline_ms;
}

static void *watch_deadline(void *unused)
{
    prctl(PR_SET_NAME, "deskd-deadline");
    for (int64_t deadline_ms = DEADLINE_NONE;; sleep(1)) {
        while (has_passed(&deadline_ms)) {
            /* Having written a later deadline, deskd either finds this lock, or knows that the next read sees it. */
            set_lock(DEADLINE_LOCK_STOPPING, F_RDLCK);
            /* It stops every thread, and unlike kill, is sure to stop this one before it returns. */
            if (has_passed(&deadline_ms))
                raise(SIGSTOP);
            set_lock(DEADLINE_LOCK_STOPPING, F_UNLCK);
        }
    }
    return NULL;
}

static void start_watching(void)
{
    deadline_fd = openat(AT_FDCWD, DEADLINE_FILE, O_RDONLY | O_CLOEXEC);
    require(deadline_fd >= 0, "open the machine's deadline");

    start_thread(watch_deadline);
    require(set_lock(DEADLINE_LOCK_WATCHING, F_RDLCK), "lock the machine's deadline");
}

__attribute__((constructor)) static void set_up(void)
{
    const char *folder = getenv(PRELOAD_FOLDER_VARIABLE);
    memory_path = getenv(PRELOAD_MEMORY_VARIABLE);
    errno = EINVAL;
    require(folder && memory_path, "find its settings in the environment");
    require(chdir(folder) == 0, "enter the machine's folder");
    /* First, since Landlock binds only the threads that start afterwards. */
    confine_writes();
    start_watching();
    trust_owner_of(deadline_fd);
    serve_memory();
}
