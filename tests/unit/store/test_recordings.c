#include <string.h>
#include <sys/stat.h>

#include <deskd/memory.h>
#include <deskd/recordings.h>

#include "../../../src/store/database.h"
#include "fixture.h"

static char *path;
static Store *writer, *ledger, *reader;
static Error error;

static void set_up(void)
{
    path = text_new("%s", scratch_file(RECORDINGS_FILE, ""));
    cr_assert_eq(store_open_recordings(path, &writer, &error), 0, "%s", error.message);
    const char *main_path = scratch_file("deskd.db", "");
    cr_assert_eq(store_open(main_path, &ledger, &error), 0, "%s", error.message);
    cr_assert_eq(store_open_reader(main_path, &reader, &error), 0, "%s", error.message);
}

static void tear_down(void)
{
    store_close(reader);
    store_close(ledger);
    store_close(writer);
    free(path);
    remove_scratch();
}

TestSuite(recordings, .init = set_up, .fini = tear_down);

static Entry entry_for(EntryKind kind, int64_t episode, int64_t number)
{
    Entry entry = {kind, .recording = {episode, .desktop = "d-1"}, .step = {.number = number, .operation = "act"},
                   .text = (char *)"{}", .room_bytes = UNLIMITED};
    TEXT_COPY(entry.recording.workspace, episode % 2 ? "odd" : "even");
    return entry;
}

static int record(Entry entry)
{
    int result = store_record(writer, &entry, &error);
    cr_assert_geq(result, 0, "%s", error.message);
    return result;
}

/* Pictures with the same `look` are equal. */
static Entry with_picture(Entry entry, int place, int64_t look)
{
    static unsigned char bytes[30000];
    static Picture picture;
    memset(bytes, (int)look, sizeof(bytes));
    picture = (Picture){place, .bytes = bytes, .size = sizeof(bytes) - (size_t)look};
    entry.pictures = &picture;
    entry.picture_count = 1;
    return entry;
}

static RecordingRow find(int64_t id)
{
    RecordingRow row;
    cr_assert_geq(store_find_recording(reader, &(EpisodeRow){.desktop = "d-1", .episode.id = id}, &row, &error), 0);
    return row;
}

static int64_t ask(const char *sql)
{
    AUTO_RESET sqlite3_stmt *query = statement_cached(writer, sql);
    cr_assert_eq(statement_step(writer, query, &error), 1, "%s", error.message);
    return sqlite3_column_int64(query, 0);
}

static int64_t used_bytes(const char *workspace)
{
    Rows rows = {0};
    cr_assert_eq(store_list_recording_use(writer, workspace, &rows, &error), 0);
    int64_t bytes = ((RecordingUse *)rows.records)->bytes;
    rows_clear(&rows);
    return bytes;
}

static void free_all(const char *workspace, int64_t before_ms)
{
    int result;
    while ((result = store_free_recordings(writer, workspace, before_ms, &error)) > 0)
        continue;
    cr_assert_eq(result, 0, "%s", error.message);
}

Test(recordings, whatever_happens_the_count_is_exact_and_the_disk_gets_it_all_back)
{
    enum {
        ROOM_BYTES = 250000,
        OPEN = 4,
    };
    uint64_t seed = 1;
    int64_t ids[OPEN] = {1, 2, 3, 4};
    int64_t steps[OPEN] = {0};
    int cuts = 0;
    for (int64_t now_ms = 1; now_ms < 3000; now_ms++) {
        int64_t slot = pick(&seed, 0, OPEN - 1);
        int64_t roll = pick(&seed, 0, 99);
        Entry entry = entry_for(roll < 35   ? ENTRY_BEGIN
                                : roll < 65 ? ENTRY_FINISH
                                : roll < 90 ? ENTRY_PICTURE
                                : roll < 98 ? ENTRY_END
                                            : ENTRY_DELETE,
                                ids[slot], steps[slot]);
        entry.room_bytes = ROOM_BYTES;
        entry.recording.ended_at_ms = now_ms;
        entry.parent = (Moment){pick(&seed, 0, ids[slot] - 1), pick(&seed, 0, 3)};
        if (entry.kind == ENTRY_BEGIN)
            entry.step.number = ++steps[slot];
        if (entry.kind == ENTRY_FINISH || entry.kind == ENTRY_PICTURE)
            entry = with_picture(entry, entry.kind == ENTRY_FINISH ? PLACE_CLOSING : PLACE_AFTER, pick(&seed, 1, 9));
        cuts += record(entry);
        if (entry.kind == ENTRY_END) {
            ids[slot] += OPEN;
            steps[slot] = 0;
        }
        cr_assert_geq(store_free_recordings(writer, entry.recording.workspace, now_ms - 30, &error), 0);

        cr_assert_leq(used_bytes(entry.recording.workspace), ROOM_BYTES);
        cr_assert_eq(used_bytes("odd") + used_bytes("even"),
                     ask("SELECT (SELECT total(size) FROM steps) + (SELECT total(size) FROM pictures)"));
        cr_assert_eq(ask("SELECT count(*) FROM pictures WHERE id NOT IN (SELECT picture FROM places)"), 0);
        cr_assert_eq(ask("SELECT count(*) FROM places JOIN recordings r USING (episode) LEFT JOIN pictures p"
                         " ON id = picture WHERE p.workspace IS NOT r.workspace"),
                     0);
        cr_assert_eq(ask("SELECT count(*) FROM recordings r WHERE status IN ('kept', 'cut') AND (steps, steps) !="
                         " (SELECT count(*), ifnull(max(number), 0) FROM steps WHERE episode = r.episode)"),
                     0);
    }
    cr_assert_gt(cuts, 10);

    for (int slot = 0; slot < OPEN; slot++)
        record(entry_for(ENTRY_DELETE, ids[slot], 0));
    free_all("odd", 3000);
    free_all("even", 3000);
    cr_assert_eq(used_bytes("odd") + used_bytes("even"), 0);
    cr_assert_lt(ask("SELECT page_count * page_size FROM pragma_page_count, pragma_page_size"), 100000);
}

#define SIZE_AT(number, place) \
    "SELECT length(bytes) FROM places JOIN pictures ON id = picture WHERE number = " #number " AND place = " #place

Test(recordings, the_newest_picture_is_the_observation_even_if_an_older_step_gave_it)
{
    record(with_picture(entry_for(ENTRY_PICTURE, 1, 0), PLACE_AFTER, 1));
    record(entry_for(ENTRY_BEGIN, 1, 1));
    record(entry_for(ENTRY_BEGIN, 1, 2));
    record(with_picture(entry_for(ENTRY_FINISH, 1, 1), PLACE_CLOSING, 2));
    record(entry_for(ENTRY_BEGIN, 1, 3));
    cr_assert_eq(ask(SIZE_AT(2, -1)), 30000 - 1);
    cr_assert_eq(ask(SIZE_AT(3, -1)), 30000 - 2);
}

Test(recordings, the_screen_of_a_checker_that_did_not_end_the_episode_is_not_its_last)
{
    record(with_picture(entry_for(ENTRY_PICTURE, 1, 0), PLACE_SCORED, 1));
    cr_assert_str_not_empty(find(1).final_picture);
    record(entry_for(ENTRY_BEGIN, 1, 1));
    cr_assert_str_empty(find(1).final_picture);
}

Test(recordings, a_step_that_was_lost_cuts_the_recording_for_good)
{
    cr_assert_eq(record(entry_for(ENTRY_BEGIN, 1, 1)), 0);
    cr_assert_eq(record(entry_for(ENTRY_BEGIN, 1, 3)), 1);
    cr_assert_eq(record(entry_for(ENTRY_BEGIN, 1, 2)), 0);
    cr_assert_eq(find(1).status, RECORDING_CUT);
    cr_assert_eq(find(1).steps, 1);
}

Test(recordings, a_full_disk_leaves_the_steps_before_it_and_a_mark)
{
    record(entry_for(ENTRY_BEGIN, 1, 1));
    ask("PRAGMA max_page_count = 1"); /* which is as many as it has */
    cr_assert_eq(record(with_picture(entry_for(ENTRY_FINISH, 1, 1), PLACE_CLOSING, 1)), 1);
    cr_assert_str_eq(find(1).reason, "the host's disk is full");
    cr_assert_eq(find(1).steps, 1);
}

Test(recordings, an_id_that_is_given_again_does_not_reach_the_old_recording)
{
    record(entry_for(ENTRY_BEGIN, 1, 1));
    for (EntryKind kind = ENTRY_BEGIN; kind <= ENTRY_DELETE; kind++) {
        Entry other = entry_for(kind, 1, 2);
        TEXT_COPY(other.recording.desktop, "d-2");
        record(other);
    }
    cr_assert_eq(find(1).status, RECORDING_KEPT);
    cr_assert_eq(find(1).steps, 1);
}

Test(recordings, only_deskd_may_read_them_and_a_newer_format_is_refused)
{
    AUTO_FREE char *log = text_new("%s-wal", path);
    struct stat file;
    cr_assert(stat(path, &file) == 0 && (file.st_mode & 0777) == 0600);
    cr_assert(stat(log, &file) == 0 && (file.st_mode & 0777) == 0600);
    Store *newer;
    run_sql(path, "PRAGMA user_version = 99");
    cr_assert_lt(store_open_recordings(path, &newer, &error), 0);
    cr_assert_not_null(strstr(error.message, "format 99"));
}
