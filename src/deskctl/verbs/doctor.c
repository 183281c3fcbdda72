/* What this host lacks, and the command that supplies it. Changes nothing and needs no daemon. */
#include <errno.h>
#include <glob.h>
#include <libgen.h>
#include <linux/posix_acl.h>
#include <linux/posix_acl_xattr.h>
#include <pwd.h>
#include <string.h>
#include <sys/param.h>
#include <sys/stat.h>
#include <sys/statvfs.h>
#include <sys/xattr.h>

#include "values/quantity.h"
#include "verb.h"

#define GIB (INT64_C(1) << 30)
#define TUN_DEVICE "/dev/net/tun"
#define GATEWAY_SOCKET "/run/deskd-gateway.sock"

enum {
    DAEMON_TIMEOUT_MS = 5000
};

typedef enum Verdict {
    OK,
    WARNING, /* desktops can run, or will once the host is in use */
    MISSING,
} Verdict;

static const char *const VERDICTS[] = {[OK] = "ok", [WARNING] = "warning", [MISSING] = "missing"};

/* `fix` is dropped when all is well. */
__attribute__((format(printf, 5, 6))) static void add_finding(json_t *findings, const char *check, Verdict verdict,
                                                              const char *fix, const char *format, ...)
{
    va_list list;
    va_start(list, format);
    AUTO_FREE char *detail = format_new(format, list);
    va_end(list);
    json_array_append_new(findings, json_pack("{s:s, s:s, s:o, s:s?}", "check", check, "status", VERDICTS[verdict],
                                              "detail", json_from_bytes(detail), "fix", verdict == OK ? NULL : fix));
}

/* The first path that matches, or NULL. */
static char *find_file(const char *pattern)
{
    glob_t matches;
    char *path = glob(pattern, GLOB_BRACE, NULL, &matches) == 0 ? text_new("%s", matches.gl_pathv[0]) : NULL;
    globfree(&matches);
    return path;
}

/* What follows `start` on the first line of the file that begins so, or NULL. */
static char *read_line(const char *path, const char *start)
{
    FILE *file = fopen(path, "re");
    if (!file)
        return NULL;
    AUTO_FREE char *line = NULL;
    char *rest = NULL;
    for (size_t size = 0; !rest && getline(&line, &size, file) > 0;)
        if (strncmp(line, start, strlen(start)) == 0)
            rest = text_new("%s", line + strlen(start));
    fclose(file);
    return rest;
}

static void check_packages(json_t *findings)
{
    static const struct {
        const char *check;
        const char *pattern;
        const char *package;
    } FILES[] = {
        {"QEMU", "/usr{,/local}/bin/qemu-system-x86_64", "qemu-system-x86"},
        {"qemu-img", "/usr{,/local}/bin/qemu-img", "qemu-utils"},
        {"SeaBIOS", "/usr/share/seabios/bios-256k.bin", "seabios"},
        {"libvirt", "/usr/lib{/*,64}/libvirt.so.0", "libvirt0"},
        {"libvirt's QEMU driver", "/usr/lib{/*,64}/libvirt/connection-driver/libvirt_driver_qemu.so",
         "libvirt-daemon-driver-qemu"},
        {"mmdebstrap", "/usr{,/local}/bin/mmdebstrap", "mmdebstrap"},
        {"mke2fs", "{/usr,}/sbin/mke2fs", "e2fsprogs"},
    };
    for (size_t i = 0; i < ARRAY_LENGTH(FILES); i++) {
        AUTO_FREE char *path = find_file(FILES[i].pattern);
        AUTO_FREE char *fix = text_new("sudo apt-get install %s", FILES[i].package);
        add_finding(findings, FILES[i].check, path ? OK : MISSING, fix, "%s", path ? path : "not installed");
    }
    bool has_user = getpwnam("libvirt-qemu");
    add_finding(findings, "QEMU's user", has_user ? OK : MISSING, "sudo apt-get install libvirt-daemon-system",
                "libvirt-qemu%s", has_user ? "" : " does not exist");
}

/* Some virtual machines offer a /dev/kvm under which guests hang, so the CPU's flags decide. */
static void check_kvm(json_t *findings)
{
    AUTO_FREE char *flags = read_line("/proc/cpuinfo", "flags");
    bool intel = flags && strstr(flags, " vmx ");
    bool amd = flags && strstr(flags, " svm ");
    bool has_device = access("/dev/kvm", F_OK) == 0;
    if (!intel && !amd)
        add_finding(findings, "KVM", WARNING,
                    "turn on virtualisation in the firmware, or nesting in the outer hypervisor",
                    "%sthe CPU has neither vmx nor svm: desktops are emulated, which is slower",
                    has_device ? "/dev/kvm exists, but " : "");
    else
        add_finding(findings, "KVM", has_device ? OK : WARNING,
                    intel ? "sudo modprobe kvm_intel" : "sudo modprobe kvm_amd", "/dev/kvm%s",
                    has_device ? "" : " does not exist: desktops are emulated, which is slower");
}

static void check_ptrace(json_t *findings)
{
    AUTO_FREE char *scope = read_line("/proc/sys/kernel/yama/ptrace_scope", "");
    if (scope && *scope == '3')
        add_finding(findings, "ptrace scope", MISSING,
                    "set kernel.yama.ptrace_scope to 2 or less in /etc/sysctl.d and reboot",
                    "3 lets nobody reach QEMU's memory, which every start needs");
    else
        add_finding(findings, "ptrace scope", OK, NULL, "root may reach QEMU's memory");
}

static Verdict judge_room(int64_t bytes, int64_t needed, int64_t advised)
{
    return bytes < needed ? MISSING : bytes < advised ? WARNING : OK;
}

static void check_memory(json_t *findings)
{
    AUTO_FREE char *kib = read_line("/proc/meminfo", "MemAvailable:");
    int64_t bytes = kib ? strtoll(kib, NULL, 10) * 1024 : 0;
    AUTO_FREE char *size = size_format(bytes);
    add_finding(findings, "memory", judge_room(bytes, GIB, 4 * GIB),
                "free or add memory: a standard desktop needs 1G to start and may grow to 4G", "%s available", size);
}

static void check_disk(json_t *findings, const char *check, const char *folder)
{
    /* A folder that is yet to be made will be on the disk of its nearest parent. */
    AUTO_FREE char *copy = text_new("%s", folder);
    char *existing = copy;
    struct statvfs disk = {0};
    while (statvfs(existing, &disk) < 0 && strlen(existing) > 1)
        existing = dirname(existing);

    int64_t bytes = (int64_t)(disk.f_bavail * disk.f_frsize);
    AUTO_FREE char *size = size_format(bytes);
    add_finding(findings, check, judge_room(bytes, 2 * GIB, 10 * GIB),
                "free some space: 2G is the least, and 10G leaves room for an image and its states", "%s free for %s",
                size, folder);
}

/* The answer to a GET, or NULL with the reason. */
static json_t *ask(Command *command, const char *path, Error *error)
{
    AUTO_RESPONSE Response response = {0};
    if (client_transfer(&command->client, "GET", path, NULL, NULL, &response, error) < 0)
        return NULL;
    if (response_ok(&response) && response.json)
        return json_incref(response.json);
    error_set(error, response.status == 401 || response.status == 403 ? EPERM : EIO, "%s answers %ld: %s",
              command->client.socket, response.status, field_text(response.json, "message"));
    return NULL;
}

static void add_daemon_failure(json_t *findings, Command *command, const Error *error)
{
    const char *socket = command->client.socket;
    if (error->code == ECONNREFUSED)
        add_finding(findings, "daemon", WARNING, "sudo deskd, or name a running one's socket with --socket",
                    "none at %s", socket);
    else if (error->code == EACCES)
        add_finding(findings, "daemon", MISSING, "use sudo, or: sudo adduser $USER deskd, then log in again",
                    "not permitted to use %s", socket);
    else
        add_finding(findings, "daemon", MISSING,
                    error->code == EPERM ? "use sudo, or set DESKD_KEY to a valid key"
                                         : "read its log: journalctl -u deskd",
                    "%s", error->message);
}

/* A bound is worth a warning when it keeps the caller under the number that the config seems to promise. */
static void check_bound(json_t *findings, const char *check, const json_t *health, const char *field, int64_t expected)
{
    const json_t *bound = json_object_get(health, field);
    AUTO_FREE char *text = cell_bound(health, field);
    if (text)
        add_finding(findings, check, field_integer(bound, "desktops") < expected ? WARNING : OK,
                    field_text(bound, "fix"), "%s", text);
}

/* A shutdown of the host pauses every desktop, and closes those for which max_paused has no room. */
static void check_room_to_pause(json_t *findings, const json_t *health)
{
    const json_t *paused = json_object_get(health, "paused");
    if (!paused)
        return;
    int64_t room = MAX(field_integer(paused, "max") - field_integer(paused, "live"), 0);
    int64_t running = field_integer(json_object_get(health, "capacity"), "live");
    add_finding(findings, "room to pause", room < running ? WARNING : OK,
                "raise max_paused under [host], or close paused desktops", "for %lld more, with %lld running%s",
                (long long)room, (long long)running, room < running ? ": a shutdown would close the rest" : "");
}

static void check_settings(json_t *findings, const json_t *health)
{
    check_bound(findings, "desktops on this host", health, "host_bound",
                field_integer(json_object_get(health, "capacity"), "max"));
    check_bound(findings, "desktops for you", health, "caller_bound",
                field_integer(json_object_get(health, "host_bound"), "desktops"));
    check_room_to_pause(findings, health);
    const json_t *refusals = json_object_get(health, "rate_refusals");
    for (size_t i = 0; i < json_array_size(refusals); i++) {
        const json_t *refusal = json_array_get(refusals, i);
        AUTO_FREE char *text = cell_rate_refusal(refusal, "last_at");
        add_finding(findings, "request rate", WARNING, field_text(refusal, "fix"), "%s", text);
    }
}

/* Returns the daemon's list of images, or NULL if it cannot be used. */
static json_t *check_daemon(json_t *findings, Command *command)
{
    Error error;
    json_auto_t *health = ask(command, "/v1/health", &error);
    json_t *images = health ? ask(command, "/v1/images", &error) : NULL;
    if (!images)
        add_daemon_failure(findings, command, &error);
    else if (!text_equal(field_text(health, "status"), "ok"))
        add_finding(findings, "daemon", MISSING, "read its log: journalctl -u deskd", "%s: %s",
                    field_text(health, "status"), field_text(health, "problem"));
    else
        add_finding(findings, "daemon", OK, NULL, "deskd %s on %s at %s", field_text(health, "version"),
                    field_text(health, "accel"), command->client.socket);
    check_settings(findings, health);
    if (field_integer(health, "set_aside") > 0)
        add_finding(findings, "set aside", WARNING, "list them with: deskctl aside. Then take back or delete each",
                    "saved states that the database does not name: %lld",
                    (long long)field_integer(health, "set_aside"));
    return images;
}

static void check_images(json_t *findings, const json_t *images, const char *folder)
{
    static const char FIX[] = "sudo deskctl image build";
    if (images) {
        size_t count = json_array_size(json_object_get(images, "items"));
        add_finding(findings, "image", count > 0 ? OK : MISSING, FIX, "the daemon has %zu", count);
        return;
    }
    AUTO_FREE char *path = text_new("%s/default", folder);
    bool present = access(path, F_OK) == 0;
    add_finding(findings, "image", present ? OK : WARNING, FIX, "%s%s%s", path, present ? "" : ": ",
                present ? "" : strerror(errno));
}

/* An image that was built without the device gives its desktops no network. */
static void check_network_devices(json_t *findings, const json_t *images)
{
    const json_t *items = json_object_get(images, "items");
    AUTO_FREE char *names = NULL;
    for (size_t i = 0; i < json_array_size(items); i++) {
        const json_t *image = json_array_get(items, i);
        if (json_is_false(json_object_get(image, "has_network")))
            names = cell_append(names, ", ", "%s", field_text(image, "name"));
    }
    if (names)
        add_finding(findings, "network device", WARNING, "build each again: sudo deskctl image build NAME",
                    "these images have none, so their desktops can have no network: %s", names);
}

/* Where the mode keeps others out, the gateway's unit adds its user to the ACL. */
static bool acl_admits_gateway(void)
{
    struct {
        struct posix_acl_xattr_header header;
        struct posix_acl_xattr_entry entries[32];
    } acl = {0};
    const struct passwd *user = getpwnam("deskd-gateway");
    if (!user || getxattr(TUN_DEVICE, "system.posix_acl_access", &acl, sizeof(acl)) < 0)
        return false;
    for (size_t i = 0; i < ARRAY_LENGTH(acl.entries); i++)
        if (acl.entries[i].e_tag == ACL_USER && acl.entries[i].e_id == user->pw_uid)
            return !(~acl.entries[i].e_perm & (ACL_READ | ACL_WRITE));
    return false;
}

static void check_tun(json_t *findings, bool as_root)
{
    struct stat device;
    if (stat(TUN_DEVICE, &device) < 0)
        add_finding(findings, "tun device", WARNING, "sudo modprobe tun, or pass the device into the container",
                    TUN_DEVICE ": %s, so no desktop can have a network", strerror(errno));
    else if (!as_root && (~device.st_mode & (S_IROTH | S_IWOTH)) && !acl_admits_gateway())
        add_finding(findings, "tun device", WARNING, "sudo chmod 0666 " TUN_DEVICE,
                    TUN_DEVICE " is closed to the gateway's user, so no desktop can have a network");
    else
        add_finding(findings, "tun device", OK, NULL, TUN_DEVICE);
}

static void check_namespaces(json_t *findings, bool as_root)
{
    static const struct {
        const char *folder;
        const char *name;
        int advised;
        bool binds_root;
    } SETTINGS[] = {
        {"user", "max_net_namespaces", 10000, true},
        {"user", "max_user_namespaces", 10000, false},
        {"kernel", "unprivileged_userns_clone", 1, false},
    };
    for (size_t i = 0; i < ARRAY_LENGTH(SETTINGS); i++) {
        AUTO_FREE char *path = text_new("/proc/sys/%s/%s", SETTINGS[i].folder, SETTINGS[i].name);
        AUTO_FREE char *value = read_line(path, "");
        if (value && *value == '0' && (SETTINGS[i].binds_root || !as_root)) {
            AUTO_FREE char *fix = text_new("sudo sysctl %s.%s=%d, and keep that in /etc/sysctl.d", SETTINGS[i].folder,
                                           SETTINGS[i].name, SETTINGS[i].advised);
            add_finding(findings, "namespaces", WARNING, fix, "%s.%s is 0, so no desktop can have a network",
                        SETTINGS[i].folder, SETTINGS[i].name);
            return;
        }
    }
    add_finding(findings, "namespaces", OK, NULL, "the gateway may make its own");
}

/* Desktops run without a gateway, so what it lacks is only a warning. The service's has a user of its own, and waits
 * at a socket; under --root, deskd starts it as root. */
static void check_gateway(json_t *findings, Command *command, bool daemon_answers)
{
    bool is_service = text_equal(command->client.socket, DEFAULT_SOCKET);
    check_tun(findings, !is_service);
    check_namespaces(findings, !is_service);
    if (!is_service || !daemon_answers)
        return;
    bool present = access(GATEWAY_SOCKET, F_OK) == 0;
    add_finding(findings, "gateway", present ? OK : WARNING, "sudo systemctl enable --now deskd-gateway.socket",
                GATEWAY_SOCKET "%s", present ? "" : " does not exist, so no desktop can have a network");
}

static void check_service(json_t *findings, Command *command)
{
    command->client.timeout_ms = DAEMON_TIMEOUT_MS;
    json_auto_t *images = check_daemon(findings, command);
    Error only_for_the_operator;
    json_auto_t *host = images ? ask(command, "/v1/host", &only_for_the_operator) : NULL;

    const char *images_dir = field_text(command->fields, "images-dir");
    if (!*images_dir)
        images_dir = host ? field_text(host, "images_dir") : DEFAULT_IMAGES_DIR;
    check_images(findings, images, images_dir);
    check_network_devices(findings, images);
    check_gateway(findings, command, images != NULL);
    check_disk(findings, "disk for images", images_dir);
    if (host)
        check_disk(findings, "disk for desktops", field_text(host, "data_dir"));
}

static void print_findings(Command *command, const json_t *report)
{
    const json_t *findings = json_object_get(report, "items");
    Table table = {.columns = 3};
    for (size_t i = 0; i < json_array_size(findings); i++) {
        const json_t *finding = json_array_get(findings, i);
        table_take(&table, cell_plain(finding, "status"));
        table_take(&table, cell_plain(finding, "check"));
        table_take(&table, cell_plain(finding, "detail"));
        if (*field_text(finding, "fix")) {
            table_add(&table, "%s", "");
            table_add(&table, "%s", "");
            table_add(&table, "fix: %s", field_text(finding, "fix"));
        }
    }
    table_finish(&table, stdout);
}

static int run(Command *command)
{
    json_auto_t *findings = json_array();
    check_packages(findings);
    check_kvm(findings);
    check_ptrace(findings);
    check_memory(findings);
    check_service(findings, command);

    bool ready = true;
    for (size_t i = 0; i < json_array_size(findings); i++)
        ready &= !text_equal(field_text(json_array_get(findings, i), "status"), VERDICTS[MISSING]);

    json_auto_t *report = json_pack("{s:b, s:O}", "ok", ready, "items", findings);
    verb_print(command, report);
    return ready ? STATUS_DONE : STATUS_FAILED;
}

const Verb verb_doctor = {
    .name = "doctor",
    .options = {IMAGES_DIR_OPTION},
    .summary = "Say what this host lacks and how to fix it",
    .details = "Works without a daemon. Exits 1 if something required is missing; a warning alone is not a failure.",
    .example = "deskctl doctor",
    .print = print_findings,
    .run = run,
};
