#include "process.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <jansson.h>
#include <limits.h>
#include <poll.h>
#include <signal.h>
#include <string.h>
#include <sys/pidfd.h>
#include <sys/stat.h>

#include <deskd/log.h>
#include <deskd/memory.h>
#include <deskd/text.h>

#include "vm/files/files.h"

#define RECORD_FILE "process.json"
#define BOOT_ID_FILE "/proc/sys/kernel/random/boot_id"

enum {
    RECORD_FORMAT = 1,
    STAT_STATE = 3, /* fields of /proc/PID/stat, as proc(5) numbers them */
    STAT_START_TIME = 22,
};

/* The first line of a small file, or "" if it cannot be read. */
static char *read_line(const char *path, char *line, size_t size)
{
    AUTO_CLOSE int fd = open(path, O_RDONLY | O_CLOEXEC);
    ssize_t length = fd < 0 ? 0 : read(fd, line, size - 1);
    line[length > 0 ? length : 0] = '\0';
    line[strcspn(line, "\n")] = '\0';
    return line;
}

static char *read_stat_field(pid_t pid, int number, char field[NAME_SIZE])
{
    char path[NAME_SIZE];
    char line[1024];
    /* The second field is a name in parentheses, which may hold anything. */
    const char *space = strrchr(read_line(TEXT_FORMAT(path, "/proc/%d/stat", pid), line, sizeof(line)), ')');
    for (int i = 2; space && i < number; i++)
        space = strchr(space + 1, ' ');
    const char *start = space ? space + 1 : "";
    return text_format(field, NAME_SIZE, "%.*s", (int)strcspn(start, " "), start);
}

static bool open_pid(pid_t pid, Process *process)
{
    char field[NAME_SIZE];
    *process = (Process){.pidfd = pidfd_open(pid, 0), .pid = pid};
    return process->pidfd >= 0 &&
           text_to_integer(read_stat_field(pid, STAT_START_TIME, field), 0, INT64_MAX, &process->start_ticks) &&
           !process_has_ended(process, 0);
}

static bool runs_domain(const Process *process, const char *domain_name)
{
    Error ignored;
    char arguments[512];
    AUTO_CLOSE int fd = process_open(process, "cmdline", O_RDONLY, &ignored);
    ssize_t size = fd < 0 ? 0 : read(fd, arguments, sizeof(arguments));
    AUTO_FREE char *mark = text_new("guest=%s,", domain_name);
    return size > 0 && memmem(arguments, (size_t)size, mark, strlen(mark));
}

int process_find(const char *pid_file, const char *domain_name, Process *process, Error *error)
{
    char line[NAME_SIZE];
    int64_t pid;
    *process = PROCESS_NONE;
    if (text_to_integer(read_line(pid_file, line, sizeof(line)), 1, INT32_MAX, &pid) && open_pid((pid_t)pid, process) &&
        runs_domain(process, domain_name))
        return 0;
    process_close(process);
    return error_set(error, ESRCH, "%s names no running QEMU", pid_file);
}

void process_close(Process *process)
{
    cleanup_close(&process->pidfd);
    *process = PROCESS_NONE;
}

int process_save(const Process *process, const char *folder, const char *machine, const char *image_id, Error *error)
{
    char boot_id[NAME_SIZE];
    json_auto_t *json =
        json_pack("{si si sI ss ss ss}", "format", RECORD_FORMAT, "pid", process->pid, "start_ticks",
                  (json_int_t)process->start_ticks, "boot_id", read_line(BOOT_ID_FILE, boot_id, sizeof(boot_id)),
                  "machine", machine, "image_id", image_id);
    AUTO_FREE char *text = memory_checked(json_dumps(json, 0));
    /* Not flushed: the process does not outlive the page cache. */
    return file_create_text(folder, RECORD_FILE, text, 0600, error);
}

int process_load(const char *folder, Process *process, Assignment *assignment, Error *error)
{
    AUTO_FREE char *path = text_new("%s/" RECORD_FILE, folder);
    json_auto_t *json = json_load_file(path, 0, NULL);
    *process = PROCESS_NONE;
    *assignment = (Assignment){0};
    if (json_integer_value(json_object_get(json, "format")) > RECORD_FORMAT)
        return error_set(error, ENOEXEC, "a newer deskd started it");

    int pid;
    json_int_t start_ticks;
    const char *boot_id;
    const char *machine;
    const char *image;
    if (json_unpack(json, "{si sI ss ss ss}", "pid", &pid, "start_ticks", &start_ticks, "boot_id", &boot_id, "machine",
                    &machine, "image_id", &image) < 0)
        return error_set(error, ESRCH, "it has no record of a process");
    TEXT_COPY(assignment->machine, machine);
    TEXT_COPY(assignment->image_id, image);
    char line[NAME_SIZE];
    if (!text_equal(boot_id, read_line(BOOT_ID_FILE, line, sizeof(line))))
        return error_set(error, ESRCH, "the host has rebooted");
    if (!open_pid(pid, process) || process->start_ticks != start_ticks) {
        process_close(process);
        return error_set(error, ESRCH, "its QEMU has ended");
    }
    return 0;
}

static Home home_of_descriptor(int descriptors_fd, const char *number, const char *folder)
{
    char target[PATH_MAX] = "";
    struct stat open_file;
    if (readlinkat(descriptors_fd, number, target, sizeof(target) - 1) < 0 ||
        fstatat(descriptors_fd, number, &open_file, 0) < 0)
        return HOME_UNKNOWN;
    AUTO_FREE char *ending = text_new("/%s/%s", basename(folder), basename(target));
    if (!strstr(target, ending))
        return HOME_UNKNOWN;
    if (strstr(ending, " (deleted)"))
        return HOME_DELETED;
    AUTO_FREE char *path = text_new("%s/%s", folder, basename(target));
    struct stat file;
    bool same = stat(path, &file) == 0 && file.st_dev == open_file.st_dev && file.st_ino == open_file.st_ino;
    return same ? HOME_HERE : HOME_ELSEWHERE;
}

Home process_find_home(const Process *process, const char *folder)
{
    Error ignored;
    int fd = process_open(process, "fd", O_RDONLY | O_DIRECTORY, &ignored);
    if (fd < 0)
        return HOME_UNKNOWN;
    DIR *descriptors = memory_checked(fdopendir(fd));
    Home home = HOME_UNKNOWN;
    for (const struct dirent *entry; (entry = readdir(descriptors));) {
        Home found = home_of_descriptor(fd, entry->d_name, folder);
        if (found != HOME_UNKNOWN && (home == HOME_UNKNOWN || found < home))
            home = found;
    }
    closedir(descriptors);
    return home;
}

bool process_has_ended(const Process *process, int timeout_ms)
{
    return process->pidfd < 0 || poll(&(struct pollfd){.fd = process->pidfd, .events = POLLIN}, 1, timeout_ms) > 0;
}

bool process_is_stopped(const Process *process)
{
    char state[NAME_SIZE];
    return process->pidfd >= 0 && text_equal(read_stat_field(process->pid, STAT_STATE, state), "T");
}

void process_kill(const Process *process)
{
    if (process->pidfd >= 0)
        pidfd_send_signal(process->pidfd, SIGKILL, NULL, 0);
}

void process_continue(const Process *process)
{
    if (process->pidfd >= 0)
        pidfd_send_signal(process->pidfd, SIGCONT, NULL, 0);
}

int process_open(const Process *process, const char *name, int flags, Error *error)
{
    char path[NAME_SIZE];
    AUTO_CLOSE int fd = open(TEXT_FORMAT(path, "/proc/%d/%s", process->pid, name), flags | O_CLOEXEC);
    int code = errno;
    if (process_has_ended(process, 0))
        return error_set(error, ECANCELED, "QEMU has ended");
    if (fd < 0 && (code == EACCES || code == EPERM))
        return error_set(error, code, "cannot open QEMU's %s: that takes root, or CAP_SYS_PTRACE and CAP_DAC_OVERRIDE",
                         path);
    return fd < 0 ? error_set(error, code, "cannot open %s: %s", path, strerror(code)) : take_fd(&fd);
}

int64_t process_own_memory_mib(const Process *process)
{
    /* In pages: the size, what is resident, and how much of that is backed by files. */
    char path[NAME_SIZE];
    char line[256];
    char *cursor = read_line(TEXT_FORMAT(path, "/proc/%d/statm", process->pid), line, sizeof(line));
    int64_t pages[3];
    for (size_t i = 0; i < ARRAY_LENGTH(pages); i++)
        pages[i] = strtoll(cursor, &cursor, 10);
    return ((pages[1] - pages[2]) * getpagesize()) >> 20;
}

static int64_t meminfo_mib(const char *meminfo, const char *label)
{
    const char *line = strstr(meminfo, label);
    return line ? strtoll(line + strlen(label), NULL, 10) / 1024 : 0;
}

void process_host_memory_mib(int64_t *total, int64_t *available)
{
    char meminfo[256] = "";
    AUTO_CLOSE int fd = open("/proc/meminfo", O_RDONLY | O_CLOEXEC);
    if (fd < 0 || read(fd, meminfo, sizeof(meminfo) - 1) < 0)
        log_message(LOG_WARNING, "cannot read /proc/meminfo: %s", strerror(errno));
    *total = meminfo_mib(meminfo, "MemTotal:");
    *available = meminfo_mib(meminfo, "MemAvailable:");
}

int process_set_oom_score(const Process *process, bool spare, Error *error)
{
    const char *score = spare ? "1000" : "800";
    AUTO_CLOSE int fd = process_open(process, "oom_score_adj", O_WRONLY, error);
    if (fd < 0)
        return fd;
    return write(fd, score, strlen(score)) < 0 ? error_from_errno(error, "cannot set QEMU's oom_score_adj") : 0;
}
