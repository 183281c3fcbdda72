/* Archives of made-up folders, from the writer through the reader to the folders of another host. */
#include "../fixture.h"

#include <archive.h>
#include <archive_entry.h>
#include <fcntl.h>
#include <glob.h>
#include <stdio.h>
#include <sys/stat.h>

#include "vm/files/archive_writer.h"
#include "vm/files/room.h"
#include "vm/host/unpack.h"

#define BUILD "i-0123456789ab"
#define FIRST "snapshots/c-000000000001"
#define SECOND "snapshots/c-000000000002"
#define ARCHIVE "archive"
#define MIB (1 << 20)

static const char *const folders[] = {[MANIFEST_IMAGE] = "build", [MANIFEST_SNAPSHOT] = "snapshot"};
static const char qcow2[112] = {'Q', 'F', 'I', '\xfb', [7] = 3, [103] = 104};
static ArchiveHeader header;
static int64_t reserve_mib;
static Error error;

static void put(const char *path, const void *bytes, size_t size, int64_t offset)
{
    AUTO_CLOSE int fd = open(path, O_WRONLY | O_CREAT, 0600);
    cr_assert_eq(file_write_at(fd, bytes, size, offset), 0);
}

static struct stat status_of(const char *path)
{
    struct stat status;
    cr_assert_eq(stat(path, &status), 0, "%s is missing", path);
    return status;
}

static void reseal(void)
{
    for (size_t kind = 0; kind < 2; kind++) {
        AUTO_FREE char *path = text_new("%s/" MANIFEST_FILE, folders[kind]);
        unlink(path);
        ASSERT_OK(manifest_seal(folders[kind], &header.parts[kind].manifest, true, &error));
    }
}

static int try_export(void)
{
    AUTO_CLOSE int fd = open(ARCHIVE, O_WRONLY | O_CREAT | O_TRUNC, 0600);
    return archive_write(&header, folders, fd, &error);
}

/* A state with a memory file and a frozen overlay of its own, and its build. */
static void set_up(void)
{
    enter_scratch();
    header.record = (ArchiveRecord){ARCHIVE_OF_STATE, "s-0123456789ab", "tiny", BUILD, "", "a name", "{\"a\":\"b\"}"};
    for (ManifestKind kind = MANIFEST_IMAGE; kind <= MANIFEST_SNAPSHOT; kind++) {
        ArchivePart *part = &header.parts[kind];
        *part = (ArchivePart){sample_manifest(kind), .is_included = true};
        TEXT_COPY(part->manifest.image.name, "tiny");
        part->manifest.image.shape.memory_mib = 1;
        cr_assert(mkdir(folders[kind], 0700) == 0 && chdir(folders[kind]) == 0);
        for (LayerRole role = 0; role < LAYER_ROLE_COUNT; role++)
            put(layer_role_name(role), folders[kind], strlen(folders[kind]), role == LAYER_MEMORY ? MIB / 2 + 5 : 0);
        put("overlay", qcow2, sizeof(qcow2), 0);
        put("overlay-0", qcow2, sizeof(qcow2), 0);
        cr_assert(truncate("memory", MIB) == 0 && chdir("..") == 0);
    }
    header.parts[MANIFEST_SNAPSHOT].manifest.base = (Base){true, 1, 0};
    reseal();
    ASSERT_OK(try_export());
    cr_assert_eq(mkdir("snapshots", 0700), 0);
}

TestSuite(archive, .init = set_up, .fini = leave_scratch);

static ArchiveHeader imported;

static int import_file(const char *path, const char *snapshot)
{
    AUTO_CLOSE int fd = open(path, O_RDONLY);
    cr_assert_geq(fd, 0);
    ArchiveReader *reader = archive_reader_new(fd);
    int result = archive_reader_header(reader, &imported, &error);
    Destination destination = {"images", "", "snapshots", snapshot, &(Accounts){0}, reserve_mib};
    AUTO_CLOSE int lock = result < 0 ? result : unpack(reader, &imported, &destination, &error);
    archive_reader_free(reader);
    return lock < 0 ? lock : 0;
}

static size_t count_folders(void)
{
    glob_t found;
    glob("{snapshots,images/.builds}/*", GLOB_BRACE, NULL, &found);
    size_t count = found.gl_pathc;
    globfree(&found);
    return count;
}

static void assert_refused(int code, const char *reason)
{
    size_t before = count_folders();
    int result = import_file(ARCHIVE, SECOND);
    cr_assert(result == -code && strstr(error.message, reason), "wanted \"%s\", and got %d: %s", reason, result,
              error.message);
    cr_assert_eq(count_folders(), before);
}

static void assert_whole(const char *folder, ManifestKind kind)
{
    Manifest manifest;
    ASSERT_OK(manifest_read(folder, kind, &manifest, &error));
    ASSERT_OK(manifest_verify(folder, &manifest, true, &error));
}

/* Forging: the archive, with its header or one member changed. */

typedef struct Forgery {
    json_t *json;       /* in place of the header */
    const char *member; /* the rest is about this one */
    void (*change)(struct archive_entry *entry);
    int copies; /* more than one; -1 leaves it out */
} Forgery;

static void add_member(struct archive *tar, const char *name, const Forgery *forgery)
{
    static char bytes[2 * MIB];
    bool is_forged = forgery->member && text_equal(name, forgery->member);
    AUTO_CLOSE int fd = open(name, O_RDONLY);
    ssize_t size = read(fd, bytes, sizeof(bytes));
    struct archive_entry *entry = archive_entry_new();
    archive_entry_set_pathname(entry, name);
    archive_entry_set_mode(entry, AE_IFREG | 0600);
    archive_entry_set_size(entry, size);
    if (size == MIB)
        archive_entry_sparse_add_entry(entry, MIB / 2, LAYER_BLOCK_BYTES);
    if (is_forged && forgery->change)
        forgery->change(entry);
    for (int i = 0; i <= (is_forged ? forgery->copies : 0); i++) {
        cr_assert_eq(archive_write_header(tar, entry), ARCHIVE_OK);
        cr_assert_geq(archive_write_data(tar, bytes, (size_t)size), 0);
    }
    archive_entry_free(entry);
}

static void forge(Forgery forgery)
{
    json_auto_t *json = forgery.json ? forgery.json : archive_header_to_json(&header);
    cr_assert_eq(json_dump_file(json, ARCHIVE_HEADER_FILE, 0), 0);
    struct archive *tar = archive_write_new();
    archive_write_set_format_pax_restricted(tar);
    archive_write_add_filter_zstd(tar);
    cr_assert_eq(archive_write_open_filename(tar, ARCHIVE), ARCHIVE_OK);
    add_member(tar, ARCHIVE_HEADER_FILE, &forgery);
    for (const ArchivePart *part = header.parts; part < header.parts + 2; part++)
        for (size_t i = 0; i < part->manifest.layer_count; i++)
            add_member(tar, archive_member_name(part, &part->manifest.layers[i]).text, &forgery);
    archive_write_free(tar);
}

static void mend_checksum(json_t *json)
{
    char checksum[CHECKSUM_SIZE];
    checksum_json(json, checksum);
    json_object_set_new(json, "checksum", json_string(checksum));
}

/* `path` has dots between its keys and indexes, and `value` is JSON. Every checksum is right for the result. */
static void forge_header(const char *path, const char *value)
{
    json_t *json = archive_header_to_json(&header);
    json_t *owner = json;
    AUTO_FREE char *keys = text_new("%s", path);
    char *key = keys;
    for (char *dot; (dot = strchr(key, '.')); key = dot + 1) {
        *dot = '\0';
        owner = json_is_array(owner) ? json_array_get(owner, strtoul(key, NULL, 10)) : json_object_get(owner, key);
    }
    cr_assert_eq(json_object_set_new(owner, key, json_loads(value, JSON_DECODE_ANY, NULL)), 0, "%s", path);
    for (size_t kind = 0; kind < 2; kind++)
        if (json_object_get(json_object_get(json, folders[kind]), "manifest"))
            mend_checksum(json_object_get(json_object_get(json, folders[kind]), "manifest"));
    mend_checksum(json);
    forge((Forgery){.json = json});
}

/* What is stored */

Test(archive, a_state_arrives_whole_and_sparse_with_its_build)
{
    ASSERT_OK(import_file(ARCHIVE, FIRST));
    assert_whole("images/.builds/" BUILD, MANIFEST_IMAGE);
    assert_whole(FIRST, MANIFEST_SNAPSHOT);
    cr_assert_arr_eq(&imported.record, &header.record, sizeof(ArchiveRecord));
    cr_assert_eq(status_of(FIRST "/memory").st_blocks * 512, LAYER_BLOCK_BYTES);
    cr_assert_eq(status_of(FIRST "/overlay-0").st_mode & 0222, 0);
    cr_assert_eq(count_folders(), 2);
    AUTO_FREE char *origin = read_text("images/.builds/" BUILD "/origin.json");
    cr_assert_str_eq(origin, "{\"boot\": \"kernel\"}\n");
}

Test(archive, the_same_members_from_another_tar_program_are_taken)
{
    forge((Forgery){0});
    ASSERT_OK(import_file(ARCHIVE, FIRST));
    assert_whole(FIRST, MANIFEST_SNAPSHOT);
}

static void split_block(struct archive_entry *entry)
{
    archive_entry_sparse_clear(entry);
    archive_entry_sparse_add_entry(entry, MIB / 2 + 1, 100);
    archive_entry_sparse_add_entry(entry, MIB / 2 + 512, 512);
}

Test(archive, extents_within_one_block_count_as_that_block)
{
    forge((Forgery){.member = "snapshot/memory", .change = split_block});
    ASSERT_OK(import_file(ARCHIVE, FIRST));
    assert_whole(FIRST, MANIFEST_SNAPSHOT);
}

Test(archive, kernel_arguments_with_markup_or_in_any_script_arrive)
{
    static const char arguments[] = "a=\"<b>&c\"\tname=Zo\xc3\xab";
    TEXT_COPY(header.parts[MANIFEST_IMAGE].manifest.kernel_arguments, arguments);
    reseal();
    ASSERT_OK(try_export());
    ASSERT_OK(import_file(ARCHIVE, FIRST));
    cr_assert_str_eq(imported.parts[MANIFEST_IMAGE].manifest.kernel_arguments, arguments);
}

Test(archive, those_of_format_1_open)
{
    ASSERT_OK(import_file(GOLDEN_DIR "/archive-1/built.tar.zst", NULL));
    cr_assert_eq(imported.record.kind, ARCHIVE_OF_BUILT);
    assert_whole("images/.builds/" BUILD, MANIFEST_IMAGE);
    ASSERT_OK(import_file(GOLDEN_DIR "/archive-1/published.tar.zst", FIRST));
    cr_assert_eq(imported.record.kind, ARCHIVE_OF_PUBLISHED);
    ASSERT_OK(import_file(GOLDEN_DIR "/archive-1/state.tar.zst", SECOND));
    cr_assert_arr_eq(&imported.record, &header.record, sizeof(ArchiveRecord));
    assert_whole(FIRST, MANIFEST_SNAPSHOT);
    assert_whole(SECOND, MANIFEST_SNAPSHOT);
}

Test(archive, layers_that_are_empty_all_holes_or_very_fragmented_arrive)
{
    cr_assert(truncate("snapshot/pages", 0) == 0 && truncate("build/kernel", 0) == 0 &&
              truncate("build/kernel", 3 * MIB + 1) == 0);
    for (int64_t i = 0; i <= ARCHIVE_EXTENTS_MAX; i++)
        put("build/disk", "x", 1, i * 2 * LAYER_BLOCK_BYTES);
    reseal();
    ASSERT_OK(try_export());
    ASSERT_OK(import_file(ARCHIVE, FIRST));
    assert_whole("images/.builds/" BUILD, MANIFEST_IMAGE);
    assert_whole(FIRST, MANIFEST_SNAPSHOT);
    cr_assert_lt(status_of("images/.builds/" BUILD "/disk").st_blocks * 512, status_of("build/disk").st_size * 2 / 3);
}

Test(archive, only_the_layers_that_the_host_lacks_are_stored)
{
    ASSERT_OK(import_file(ARCHIVE, FIRST));
    ino_t disk = status_of("images/.builds/" BUILD "/disk").st_ino;
    put("snapshot/devices", "other", 5, 0);
    reseal();
    ASSERT_OK(try_export());
    ASSERT_OK(import_file(ARCHIVE, SECOND));
    assert_whole(SECOND, MANIFEST_SNAPSHOT);
    cr_assert_eq(status_of(SECOND "/memory").st_ino, status_of(FIRST "/memory").st_ino);
    cr_assert_eq(status_of(SECOND "/overlay-0").st_nlink, 2);
    cr_assert_eq(status_of(SECOND "/devices").st_nlink, 1);
    cr_assert_eq(status_of("images/.builds/" BUILD "/disk").st_ino, disk);
    cr_assert_eq(count_folders(), 3);
}

Test(archive, a_damaged_layer_of_the_hosts_is_not_shared)
{
    ASSERT_OK(import_file(ARCHIVE, FIRST));
    put(FIRST "/pages", "X", 1, 0);
    ASSERT_OK(import_file(ARCHIVE, SECOND));
    assert_whole(SECOND, MANIFEST_SNAPSHOT);
}

Test(archive, one_without_its_build_needs_that_very_build_on_the_host)
{
    cr_assert_eq(rename(ARCHIVE, "whole"), 0);
    header.parts[MANIFEST_IMAGE].is_included = false;
    ASSERT_OK(try_export());
    assert_refused(ENOEXEC, "this host lacks the build " BUILD " of \"tiny\"");
    ASSERT_OK(import_file("whole", NULL));
    ASSERT_OK(import_file(ARCHIVE, FIRST));

    put("build/kernel", "other", 5, 0);
    reseal();
    ASSERT_OK(try_export());
    assert_refused(ENOEXEC, "another image build under its id");
}

Test(archive, an_imported_build_that_nothing_needs_is_collected_from_any_folder)
{
    publish("default", OLD);
    publish("default", NEWER);
    ASSERT_OK(import_file(ARCHIVE, FIRST));
    ASSERT_OK(images_pin("images", BUILD, FIRST, &error));
    images_retire_unused("images", &(ImageScan){0}, true);
    cr_assert(exists(BUILD));
    folder_remove(FIRST);
    images_retire_unused("images", &(ImageScan){0}, true);
    cr_assert(!exists(BUILD) && exists(OLD));
}

/* What is refused */

Test(archive, one_that_would_eat_into_the_reserve_is_refused)
{
    reserve_mib = (room_free_bytes(".") >> 20) * 2;
    assert_refused(ENOSPC, "too little to write");
}

Test(archive, one_that_is_cut_short_anywhere_is_refused)
{
    off_t whole = status_of(ARCHIVE).st_size;
    for (off_t size = whole - 1; size >= 0; size -= size < 20 || size > whole - 20 ? 1 : 13) {
        cr_assert_eq(truncate(ARCHIVE, size), 0);
        assert_refused(EBADMSG, "cut short");
    }
}

Test(archive, a_changed_byte_anywhere_is_refused_even_if_the_host_has_it_all)
{
    ASSERT_OK(import_file(ARCHIVE, FIRST));
    AUTO_CLOSE int fd = open(ARCHIVE, O_RDONLY);
    char byte;
    for (off_t at = 0; pread(fd, &byte, 1, at) == 1; at++) {
        put(ARCHIVE, &(char){(char)~byte}, 1, at);
        cr_assert_lt(import_file(ARCHIVE, NULL), 0, "at %jd", (intmax_t)at);
        put(ARCHIVE, &byte, 1, at);
    }
}

Test(archive, other_files_and_bytes_after_the_end_are_refused)
{
    put(ARCHIVE, "", 1, status_of(ARCHIVE).st_size);
    assert_refused(EBADMSG, "bytes after its end");
    write_text(ARCHIVE, "{\"a\": \"body of JSON\"}");
    assert_refused(EBADMSG, "not an archive");
}

Test(archive, a_layer_or_a_header_with_another_checksum_is_refused)
{
    json_t *json = archive_header_to_json(&header);
    json_object_set_new(json, "name", json_string("another"));
    forge((Forgery){.json = json});
    assert_refused(EBADMSG, "its header is damaged: the checksum differs");
    put("snapshot/devices", "X", 1, 0);
    forge((Forgery){0});
    assert_refused(EBADMSG, "\"snapshot/devices\" is damaged: the checksum differs");
}

Test(archive, a_layer_that_is_found_damaged_in_an_export_leaves_no_whole_archive)
{
    put("snapshot/devices", "X", 1, 0);
    ASSERT_FAILS(try_export(), ENOEXEC, "\"devices\" is damaged");
    assert_refused(EBADMSG, "cut short");
}

Test(archive, an_export_whose_header_no_import_would_take_is_refused_before_its_first_byte)
{
    TEXT_COPY(header.parts[MANIFEST_IMAGE].manifest.recipe, "\x1b");
    ASSERT_FAILS(try_export(), ENOEXEC, "no host would import its archive, because its header has a bad \"recipe\"");
    cr_assert_eq(status_of(ARCHIVE).st_size, 0);
}

Test(archive, a_header_that_is_newer_or_that_deskd_would_not_write_is_refused)
{
    static const struct {
        const char *path, *value;
        int code;
        const char *reason;
    } cases[] = {
        {"format", "2", ENOEXEC, "format 2, from a newer deskd"},
        {"build.manifest.format", "99", ENOEXEC, "format 99, from a newer deskd"},
        {"snapshot.manifest.hardware.version", "99", ENOEXEC, "hardware version 99, from a newer deskd"},
        {"build.manifest.layers.1.file", "\"../../disk\"", ENOEXEC, "does not describe a whole image"},
        {"build.manifest.image_id", "\"../i-0123456789\"", ENOEXEC, "does not describe a whole image"},
        {"format", "\"1\"", EBADMSG, "bad \"format\""},
        {"kind", "\"desktop\"", EBADMSG, "bad \"kind\""},
        {"kind", "\"built\"", EBADMSG, "bad \"id\""},
        {"id", "\"s-../../etc/abc\"", EBADMSG, "bad \"id\""},
        {"image", "\"../default\"", EBADMSG, "bad \"image\""},
        {"image", "\"default@other\"", EBADMSG, "bad \"image\""},
        {"image_id", "\"x\"", EBADMSG, "bad \"image_id\""},
        {"name", "7", EBADMSG, "incomplete"},
        {"labels", "{\"a\": 1}", EBADMSG, "bad \"labels\""},
        {"labels", "{\"a=b\": \"c\"}", EBADMSG, "bad \"labels\""},
        {"snapshot", "null", EBADMSG, "bad \"snapshot\""},
        {"snapshot.data_bytes", "[]", EBADMSG, "bad \"data_bytes\""},
        {"snapshot.data_bytes", "[-1, 0, 0, 0, 0]", EBADMSG, "bad \"data_bytes\""},
        {"snapshot.manifest.image_id", "\"" OTHER "\"", EBADMSG, "not made on its build"},
        {"snapshot.manifest.layers.0.size", "2097152", EBADMSG, "not made on its build"},
        {"snapshot.manifest.layers.0.checksum", "\"\"", EBADMSG, "bad \"checksum\""},
        {"build.manifest.layers.1.size", "9223372036854775807", EBADMSG, "bad \"size\""},
        {"build.manifest.machine_type", "\"pc,firmware=/etc/x\"", EBADMSG, "bad \"machine_type\""},
        {"build.manifest.build.name", "\"../x\"", EBADMSG, "bad \"name\""},
        {"build.manifest.build.workspace", "\"a/b\"", EBADMSG, "bad \"workspace\""},
        {"build.manifest.build.kernel_arguments", "\"\\u001b\"", EBADMSG, "bad \"kernel_arguments\""},
        {"build.manifest.build.recipe", "\"\\u001b\"", EBADMSG, "bad \"recipe\""},
        {"build.manifest.build.vcpus", "0", EBADMSG, "bad \"vcpus\""},
        {"build.manifest.build.memory_mib", "2", EBADMSG, "bad \"memory_mib\""},
        {"build.manifest.build.screen_width", "100000", EBADMSG, "bad \"screen\""},
        {"build.manifest.build.created_at_ms", "9223372036854775807", EBADMSG, "bad \"created_at_ms\""},
    };
    for (size_t i = 0; i < ARRAY_LENGTH(cases); i++) {
        forge_header(cases[i].path, cases[i].value);
        assert_refused(cases[i].code, cases[i].reason);
    }
}

static void lead_outside(struct archive_entry *entry)
{
    archive_entry_set_pathname(entry, "../outside");
}

static void make_symbolic_link(struct archive_entry *entry)
{
    archive_entry_set_filetype(entry, AE_IFLNK);
    archive_entry_set_symlink(entry, "../outside");
}

static void make_hard_link(struct archive_entry *entry)
{
    archive_entry_set_hardlink(entry, "build/disk");
}

static void make_device(struct archive_entry *entry)
{
    archive_entry_set_filetype(entry, AE_IFBLK);
}

static void enlarge(struct archive_entry *entry)
{
    archive_entry_set_size(entry, 64 * MIB);
}

static void fill_holes(struct archive_entry *entry)
{
    archive_entry_sparse_clear(entry);
}

/* Fewer bytes than the header tells of, in more blocks. */
static void scatter(struct archive_entry *entry)
{
    archive_entry_sparse_clear(entry);
    archive_entry_sparse_add_entry(entry, 0, 1);
    archive_entry_sparse_add_entry(entry, MIB / 2, 100);
}

static void add_huge_map(struct archive_entry *entry)
{
    archive_entry_set_size(entry, MIB);
    for (int64_t at = 0; at < MIB; at += 2)
        archive_entry_sparse_add_entry(entry, at, 1);
}

Test(archive, members_that_the_header_does_not_call_for_are_refused)
{
    static const struct {
        Forgery forgery;
        const char *reason;
    } cases[] = {
        {{.member = "build/kernel", .change = lead_outside}, "member \"../outside\" where \"build/kernel\" belongs"},
        {{.member = "build/kernel", .change = make_symbolic_link}, "is a link or a special file"},
        {{.member = "build/kernel", .change = make_hard_link}, "is a link or a special file"},
        {{.member = "build/kernel", .change = make_device}, "is a link or a special file"},
        {{.member = "build/kernel", .copies = 1}, "member \"build/kernel\" where \"build/initrd\" belongs"},
        {{.member = "snapshot/devices", .copies = 1}, "extra member \"snapshot/devices\""},
        {{.member = "snapshot/devices", .copies = -1}, "lacks the member \"snapshot/devices\""},
        {{.member = ARCHIVE_HEADER_FILE, .copies = -1}, "where \"archive.json\" belongs"},
        {{.member = ARCHIVE_HEADER_FILE, .change = enlarge}, "its header has over"},
        {{.member = "build/kernel", .change = enlarge}, "\"build/kernel\" is larger than it says"},
        {{.member = "build/memory", .change = fill_holes}, "\"build/memory\" is larger than it says"},
        {{.member = "build/memory", .change = scatter}, "\"build/memory\" is larger than it says"},
        {{.member = "build/kernel", .change = add_huge_map}, "it is larger than it says"},
    };
    for (size_t i = 0; i < ARRAY_LENGTH(cases); i++) {
        forge(cases[i].forgery);
        assert_refused(EBADMSG, cases[i].reason);
    }
}

Test(archive, an_overlay_that_names_another_file_is_refused)
{
    static const char *const overlays[] = {"build/overlay", "snapshot/overlay-0", "snapshot/overlay"};
    static const struct {
        int64_t at;
        const char *bytes, *reason;
    } cases[] = {
        {14, "\x02", "names a backing file"}, {8, "\x01", "names a backing file"},
        {79, "\x04", "names a data file"},    {104, "DATA", "names a data file"},
        {35, "\x02", "is encrypted"},         {0, "KDMV", "is not a qcow2 file"},
        {100, "\x7f", "damaged qcow2"},       {104, "abcd\xff\xff\xff\xff", "damaged qcow2"},
    };
    for (size_t i = 0; i < ARRAY_LENGTH(overlays); i++) {
        for (size_t j = 0; j < ARRAY_LENGTH(cases); j++) {
            put(overlays[i], cases[j].bytes, strlen(cases[j].bytes), cases[j].at);
            reseal();
            ASSERT_OK(try_export());
            assert_refused(EBADMSG, cases[j].reason);
            cr_assert(strstr(error.message, overlays[i]));
            put(overlays[i], qcow2, sizeof(qcow2), 0);
        }
    }
}
