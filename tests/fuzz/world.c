#include "world.h"

#include <assert.h>
#include <errno.h>
#include <sodium.h>
#include <sqlite3.h>
#include <stdio.h>
#include <string.h>
#include <sys/param.h>
#include <sys/socket.h>
#include <sys/un.h>

#include <deskd/archive.h>
#include <deskd/log.h>
#include <deskd/memory.h>

#define SECOND_NS INT64_C(1000000000)
/* 2030-01-31T23:58:00Z, so that a short wait turns the day and the month. */
#define START_UTC_NS (INT64_C(1896134280) * SECOND_NS)

static const Image built_images[] = {
    {"default", "i-0123456789ab", .shape = {4, 4096, 1280, 800}, .has_network = true},
    {"own", "i-0123456789ac", .shape = {2, 2048, 1280, 800}, .workspace = DEFAULT_WORKSPACE},
    {"own", "i-0123456789ad", .shape = {2, 2048, 1280, 800}, .workspace = "elsewhere"},
};

static struct {
    sd_event *event;
    Config config;
    Store *store;
    Supervisor *supervisor;
    Buffers *buffers;
    Sessions *sessions;
    Api *api;
    Guest *guest;
    struct sockaddr_un address;
    socklen_t address_size;
    int64_t now_ns;
    int64_t wake_at_ns;
    uint64_t draws;
    bool has_changed;
    bool has_committed;
} world;

/* Opening a database and preparing its statements takes as long as a hundred requests. So the one connection works on
 * `bytes`, and a rewind puts back their old contents. SQLite notices by the change counter, as it would in a file. */
static struct {
    sqlite3 *connection;
    unsigned char bytes[64 << 20];
    unsigned char *marked;
    sqlite3_int64 marked_size;
    uint64_t marked_draws;
} database;

static void require(int result, const Error *error)
{
    if (result >= 0)
        return;
    fprintf(stderr, "%s\n", error->message);
    abort();
}

/* One of the callbacks is set. */
typedef struct Answer {
    HypervisorDone plain;
    ArchiveOpened opened;
    CaptureDone capture;
    ScreenshotDone screenshot;
    ShellDone shell;
    void *context;
    OpenArchive *archive;
    Error error;
} Answer;

static int give_answer(sd_event_source *source, void *userdata)
{
    AUTO_FREE Answer *answer = userdata;
    sd_event_source_unref(source);
    if (answer->plain)
        answer->plain(answer->context, answer->error.code ? &answer->error : NULL);
    else if (answer->opened)
        answer->opened(answer->context, answer->archive, answer->archive ? NULL : &answer->error);
    else if (answer->capture)
        answer->capture(answer->context, 1 << 20, NULL);
    else if (answer->screenshot)
        answer->screenshot(answer->context, "png", strlen("png"), NULL);
    else
        answer->shell(answer->context, &(ShellResult){.output = "", .errors = ""}, NULL);
    return 0;
}

static void answer_later(Answer answer)
{
    sd_event_source *source;
    sd_event_add_defer(world.event, &source, give_answer, memory_duplicate(&answer, sizeof(answer)));
}

/* The store's threads. Defining these keeps the real ones from being linked. */

void store_read(StoreThreads *threads, ReadLane lane, ReadWork work, ReadDone done, void *job)
{
    Answer answer = {.plain = done, .context = job};
    if (work(world.store, job, &answer.error) >= 0)
        answer.error.code = 0;
    answer_later(answer);
}

/* The same for the recorder's. Nothing is kept, so recordings cannot be read. */

Entry recorder_entry(EntryKind kind, const LeaseRecord *desktop)
{
    return (Entry){.kind = kind};
}

void recorder_add(Recorder *recorder, const Entry *entry)
{
}

void recorder_flush(Recorder *recorder, const char *workspace, RecorderDone done, void *context)
{
    answer_later((Answer){.plain = done, .context = context});
}

void recorder_delete(Recorder *recorder, const EpisodeRow *episode, RecorderDone done, void *context)
{
    recorder_flush(recorder, episode->workspace, done, context);
}

/* A commit that fails is retried for ever and stops every start, so no request may cause one. */
static void commit(Committer *self, const Batch *batch, void (*done)(void *context, const Error *error), void *context)
{
    Error error;
    world.has_changed = world.has_committed = true;
    require(store_commit(world.store, batch, &error), &error);
    answer_later((Answer){.plain = done, .context = context});
}

/* The clock, and randomness that repeats so that an input does the same each time */

static void read_clock(Clock *self, ClockReading *reading)
{
    *reading = (ClockReading){"boot", SECOND_NS + world.now_ns, START_UTC_NS + world.now_ns};
}

static void set_timer(Clock *self, int64_t ns)
{
    world.wake_at_ns = ns < 0 || ns > INT64_MAX - world.now_ns ? INT64_MAX : world.now_ns + ns;
}

static void draw(void *bytes, size_t size)
{
    unsigned char seed[randombytes_SEEDBYTES] = {0};
    world.draws++;
    world.has_changed = true;
    memcpy(seed, &world.draws, sizeof(world.draws));
    randombytes_buf_deterministic(bytes, size, seed);
}

/* Machines */

static bool is_available(Hypervisor *self)
{
    return true;
}

static void tell_room(Hypervisor *self, HostRoom *room)
{
    *room = (HostRoom){1 << 20, 1 << 20, 1 << 20};
}

static int find_image(Hypervisor *self, const char *name, Image *image, Error *error)
{
    /* A key is a name, or two names around one "@". */
    char parts[sizeof(ImageKey)];
    char *owner = TEXT_COPY(parts, name);
    const char *own_name = strsep(&owner, "@");
    assert(text_is_name(own_name) && (!owner || text_is_name(owner)));
    for (size_t i = 0; i < ARRAY_LENGTH(built_images); i++) {
        *image = built_images[i];
        if (text_equal(image_key(image->name, image->workspace).text, name))
            return 0;
    }
    return error_set(error, ENOENT, "there is no such image");
}

static int list_images(Hypervisor *self, Image **images, size_t *count, Error *error)
{
    *images = memory_duplicate(built_images, sizeof(built_images));
    *count = ARRAY_LENGTH(built_images);
    return 0;
}

static void remove_image(Hypervisor *self, const char *name, HypervisorDone done, void *context)
{
    assert(find_image(self, name, &(Image){0}, &(Error){0}) == 0);
    answer_later((Answer){.plain = done, .context = context, .error = {EBUSY, "the image is in use"}});
}

static void sync_images(Hypervisor *self, HypervisorDone done, void *context)
{
    done(context, NULL);
}

static void start(Hypervisor *self, const char *machine, const Source *source, const char *hostname,
                  int64_t deadline_in_ms, HypervisorDone done, void *context)
{
    assert(id_is(ID_MACHINE, machine) && id_is(ID_DESKTOP, hostname) && id_is(ID_IMAGE, source->image_id));
    answer_later((Answer){.plain = done, .context = context});
}

static void capture(Hypervisor *self, const char *machine, const char *snapshot, CaptureKind kind, CaptureDone done,
                    void *context)
{
    answer_later((Answer){.capture = done, .context = context});
}

static int64_t snapshot_bytes(Hypervisor *self, const char *snapshot, const char *other)
{
    return 1 << 10;
}

static void forget(Hypervisor *self, const char *id)
{
}

static void watch_disk(Hypervisor *self, int64_t slack_bytes)
{
}

static int64_t no_bytes(Hypervisor *self, const char *id)
{
    return 0;
}

static void set_frozen(Hypervisor *self, const char *machine, bool frozen)
{
}

static void set_deadline(Hypervisor *self, const char *machine, int64_t in_ms)
{
}

static void set_network(Hypervisor *self, const char *machine, const Network *network)
{
}

static void allow_network_bytes(Hypervisor *self, const char *machine, int64_t bytes)
{
}

static ConnectionRecord *list_connections(Hypervisor *self, const char *machine, size_t *count)
{
    static const ConnectionRecord records[] = {
        {START_UTC_NS / 1000000, "example.com", 443, VERDICT_ALLOWED, 500, 5000},
        {START_UTC_NS / 1000000, "example.org", 53, .verdict = VERDICT_NO_RULE},
    };
    *count = ARRAY_LENGTH(records);
    return memory_duplicate(records, sizeof(records));
}

static int check_network(Hypervisor *self, const char *machine, Error *error)
{
    return 0;
}

static void describe(Hypervisor *self, const char *id, const char *text)
{
}

/* One snapshot to set aside, but not before the mark: that takes json_each, which crashes SQLite 3.40 if it is used
 * both before and after sqlite3_deserialize. */
static Found *survey(Hypervisor *self, size_t *count)
{
    Found found = {"c-000000000001", .image = {"default", "i-000000000001", .shape = {4, 4096, 1280, 800}}};
    *count = database.marked != NULL;
    return memory_duplicate(&found, sizeof(found));
}

static bool never(Hypervisor *self, const char *id)
{
    return false;
}

static bool adopt(Hypervisor *self, const char *machine, bool resume)
{
    return true;
}

static void sweep(Hypervisor *self, const char *const *snapshots, size_t count)
{
}

static Guest *find_guest(Hypervisor *self, const char *machine)
{
    return world.guest;
}

static void screenshot(Hypervisor *self, const char *machine, const Shot *shot, ScreenshotDone done, void *context)
{
    answer_later((Answer){.screenshot = done, .context = context});
}

static void run_script(Shell *self, const char *workspace, const char *machine, const ShellScript *script,
                       ShellDone done, void *context)
{
    answer_later((Answer){.shell = done, .context = context});
}

static void settle(Shell *self, const char *workspace, const char *machine, int64_t timeout_ms, ShellDone done,
                   void *context)
{
    answer_later((Answer){.shell = done, .context = context});
}

static void inspect(Shell *self, const char *workspace, const char *machine, ShellDone done, void *context)
{
    answer_later((Answer){.shell = done, .context = context});
}

static void pack(Shell *self, const char *workspace, const char *machine, const char *receiver,
                 const char *const *paths, int64_t timeout_ms, ShellDone done, void *context)
{
    answer_later((Answer){.shell = done, .context = context});
}

static void unpack(Shell *self, const char *workspace, const char *receiver, const char *const *paths,
                   int64_t timeout_ms, ShellDone done, void *context)
{
    answer_later((Answer){.shell = done, .context = context});
}

static void abort_scripts(Shell *self)
{
}

static void reload(void *context, ReloadDone done, void *caller)
{
    answer_later((Answer){.plain = done, .context = caller});
}

static Clock fake_clock = {read_clock, set_timer};
static Committer committer = {commit};
static Shell shell = {run_script, settle, inspect, pack, unpack, abort_scripts};
static void export_archive(Hypervisor *self, const ArchiveRecord *record, const Source *source, bool with_build,
                           int socket, HypervisorDone done, void *context)
{
    assert((record->kind == ARCHIVE_OF_BUILT) == !*source->snapshot && (with_build || *source->snapshot));
    send(socket, "archive", strlen("archive"), MSG_NOSIGNAL);
    answer_later((Answer){.plain = done, .context = context});
}

/* The first byte of the body is the archive's kind, as a digit. */
static int read_kind(sd_event_source *source, int socket, uint32_t events, void *userdata)
{
    AUTO_FREE Answer *answer = userdata;
    char digit = 0;
    if (recv(socket, &digit, 1, 0) == 1 && digit >= '0' && digit <= '0' + ARCHIVE_OF_STATE) {
        const Image *build = &built_images[0];
        ArchiveRecord record = {(ArchiveKind)(digit - '0'), .labels = "{}"};
        TEXT_COPY(record.image, build->name);
        TEXT_COPY(record.image_id, record.kind == ARCHIVE_OF_PUBLISHED ? "i-00000000000a" : build->id);
        TEXT_COPY(record.id, record.kind == ARCHIVE_OF_STATE ? "s-00000000000a" : record.image_id);
        answer->archive = memory_duplicate(&(OpenArchive){record, *build, ""}, sizeof(OpenArchive));
    }
    answer_later(*answer);
    sd_event_source_disable_unref(source);
    return 0;
}

static void open_archive(Hypervisor *self, int socket, ArchiveOpened done, void *context)
{
    Answer answer = {.opened = done, .context = context, .error = {EBADMSG, "it is not an archive"}};
    sd_event_source *source;
    world.has_changed = true;
    sd_event_add_io(world.event, &source, socket, EPOLLIN, read_kind, memory_duplicate(&answer, sizeof(answer)));
}

static void unpack_archive(Hypervisor *self, OpenArchive *archive, const char *snapshot, const char *owner,
                           HypervisorDone done, void *context)
{
    answer_later((Answer){.plain = done, .context = context});
}

static void close_archive(Hypervisor *self, OpenArchive *archive)
{
    free(archive);
}

static bool snapshot_has(Hypervisor *self, const char *snapshot, const char *contents)
{
    return snapshot[strlen("c-")] % 2;
}

static void name_image(Hypervisor *self, const char *name, const char *build, HypervisorDone done, void *context)
{
    answer_later((Answer){.plain = done, .context = context});
}

static Hypervisor hypervisor = {
    .accel = "tcg",
    .available = is_available,
    .room = tell_room,
    .find_image = find_image,
    .list_images = list_images,
    .remove_image = remove_image,
    .sync_images = sync_images,
    .watch_disk = watch_disk,
    .machine_bytes = no_bytes,
    .written_bytes = no_bytes,
    .snapshot_bytes = snapshot_bytes,
    .set_frozen = set_frozen,
    .set_deadline = set_deadline,
    .set_network = set_network,
    .allow_network_bytes = allow_network_bytes,
    .take_network_bytes = no_bytes,
    .connections = list_connections,
    .check_network = check_network,
    .export_archive = export_archive,
    .open_archive = open_archive,
    .unpack_archive = unpack_archive,
    .close_archive = close_archive,
    .snapshot_has = snapshot_has,
    .name_image = name_image,
    .describe = describe,
    .survey = survey,
    .was_discarded = never,
    .is_disowned = never,
    .adopt = adopt,
    .start = start,
    .capture = capture,
    .kill = forget,
    .discard = forget,
    .sweep = sweep,
    .guest = find_guest,
    .screenshot = screenshot,
};

/* The daemon */

void world_settle(void)
{
    do {
        while (world.wake_at_ns <= world.now_ns) {
            world.wake_at_ns = INT64_MAX;
            supervisor_on_timer(world.supervisor);
        }
    } while (sd_event_run(world.event, 0) > 0);
}

void world_wait(int64_t seconds)
{
    world.has_changed = true;
    for (int64_t until_ns = world.now_ns + seconds * SECOND_NS; world.now_ns < until_ns; world_settle())
        world.now_ns = MIN(until_ns, world.wake_at_ns);
}

/* The kernel picks an abstract name for it. */
static int open_listener(void)
{
    struct sockaddr *address = (struct sockaddr *)&world.address;
    int fd = socket(AF_UNIX, SOCK_STREAM, 0);
    world.address_size = sizeof(world.address);
    if (bind(fd, &(struct sockaddr){AF_UNIX, {0}}, sizeof(sa_family_t)) < 0 || listen(fd, 1) < 0 ||
        getsockname(fd, address, &world.address_size) < 0)
        abort();
    return fd;
}

static void start_daemon(void)
{
    Error error;
    SupervisorParts parts = {&fake_clock, &hypervisor, &shell, &committer, world.config.caps};
    require(supervisor_new(&parts, world.store, &world.supervisor, &error), &error);
    ApiParts api_parts = {
        .event = world.event,
        .supervisor = world.supervisor,
        .hypervisor = &hypervisor,
        .buffers = world.buffers,
        .sessions = world.sessions,
        .data_dir = "/data",
        .images_dir = world.config.images_dir,
        .accel_setting = "auto",
        .rates = &world.config.rates,
        .reload = reload,
    };
    require(api_new(&api_parts, &world.api, &error), &error);
    require(api_listen(world.api, open_listener(), &error), &error);
    /* Nothing connects there, but sign-in links need it. */
    require(api_listen_remote(world.api, &world.config.remote, &error), &error);
    world_settle();
}

static void stop_daemon(void)
{
    api_stop(world.api);
    supervisor_stop(world.supervisor);
    world_settle();
    assert(api_is_settled(world.api) && supervisor_is_settled(world.supervisor));
    api_free(world.api);
    supervisor_free(world.supervisor);
}

void world_restart(void)
{
    world.has_changed = true;
    stop_daemon();
    start_daemon();
}

static int note_connection(sqlite3 *connection, char **message, const void *routines)
{
    database.connection = connection;
    return SQLITE_OK;
}

void world_open(void)
{
    static randombytes_implementation repeatable = {.buf = draw};
    Error error;
    int pair[2];
    world.config = config_initial("/data");
    world.config.remote = (RemoteConfig){.listen = "127.0.0.1:0", .public_url = "http://localhost"};
    world.wake_at_ns = INT64_MAX;
    log_set_threshold(LOG_ERR);
    randombytes_set_implementation(&repeatable);
    if (sodium_init() < 0 || sd_event_new(&world.event) < 0 || socketpair(AF_UNIX, SOCK_STREAM, 0, pair) < 0)
        abort();
    require(guest_new(world.event, pair[0], &world.guest, &error), &error);
    sqlite3_auto_extension((void (*)(void))note_connection);
    require(store_open(":memory:", &world.store, &error), &error);
    world.buffers = buffers_new(world.event, &world.config.rates.buffers);
    world.sessions = sessions_new(world.event, &hypervisor, world.buffers);
    start_daemon();
}

static void start_at_mark(void)
{
    memcpy(database.bytes, database.marked, (size_t)database.marked_size);
    world.draws = database.marked_draws;
    world.now_ns = 0;
    world.wake_at_ns = INT64_MAX;
    start_daemon();
    world.has_changed = world.has_committed = false;
}

void world_mark(void)
{
    assert(world.now_ns == 0);
    stop_daemon();
    database.marked_draws = world.draws;
    database.marked = memory_checked(sqlite3_serialize(database.connection, "main", &database.marked_size, 0));
    memcpy(database.bytes, database.marked, (size_t)database.marked_size);
    if (sqlite3_deserialize(database.connection, "main", database.bytes, database.marked_size, sizeof(database.bytes),
                            0) != SQLITE_OK)
        abort();
    start_at_mark();
}

bool world_has_changed(void)
{
    return world.has_changed;
}

void world_rewind(void)
{
    if (world.has_committed)
        world_restart();
    stop_daemon();
    start_at_mark();
}

int world_connect(void)
{
    int fd = socket(AF_UNIX, SOCK_STREAM | SOCK_NONBLOCK, 0);
    if (connect(fd, (struct sockaddr *)&world.address, world.address_size) < 0)
        abort();
    return fd;
}
