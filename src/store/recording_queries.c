/* Reading recordings. A connection attaches their file when it first needs it, so a damaged one fails nothing else. */
#include "table.h"

#include <errno.h>
#include <string.h>

#include <deskd/memory.h>
#include <deskd/recordings.h>

enum {
    PAGE_BYTES = 2 << 20
};

static int attach(Store *store, Error *error)
{
    if (sqlite3_db_readonly(store->db, "recorded") >= 0)
        return 0;
    const char *main_path = sqlite3_db_filename(store->db, "main");
    AUTO_FREE char *path = text_new("%.*s" RECORDINGS_FILE, (int)(basename(main_path) - main_path), main_path);
    AUTO_RESET sqlite3_stmt *statement = statement_cached(store, "ATTACH :path AS recorded");
    bind_text(statement, ":path", path);
    if (statement_step(store, statement, error) < 0)
        return error_set(error, error->code, "the recordings cannot be read (%s).", error->message);
    return 0;
}

#define HAS_CONTENTS "status IN ('kept', 'cut')"

int store_find_recording(Store *store, const EpisodeRow *episode, RecordingRow *recording, Error *error)
{
    if (attach(store, error) < 0)
        return -error->code;
    AUTO_RESET sqlite3_stmt *query = statement_cached(
        store, "SELECT episode, status, reason, ended_at_ms, steps * (" HAS_CONTENTS ") AS steps,"
               " (SELECT ifnull(sum(size), 0) FROM steps WHERE episode = :episode) + (SELECT ifnull(sum(size), 0)"
               "   FROM pictures WHERE id IN (SELECT picture FROM places WHERE episode = :episode)) AS bytes,"
               " (SELECT name FROM places JOIN pictures ON id = picture WHERE episode = :episode AND status = 'kept'"
               "   AND NOT is_zoomed AND (place != :scored OR number = recordings.steps)"
               "   ORDER BY place = :scored DESC, number DESC, place != :before DESC, by_viewer,"
               "   place DESC LIMIT 1) AS final_picture"
               " FROM recordings WHERE episode = :episode AND desktop = :desktop");
    bind_integer(query, ":episode", episode->episode.id);
    bind_text(query, ":desktop", episode->desktop);
    bind_integer(query, ":scored", PLACE_SCORED);
    bind_integer(query, ":before", PLACE_BEFORE);
    int result = statement_step(store, query, error);
    *recording = (RecordingRow){.episode = episode->episode.id};
    if (result > 0)
        table_read(&recording_table, query, recording);
    return result;
}

#define PARENTS(table) \
    " UNION SELECT parent_episode, parent_step FROM line CROSS JOIN " table " AND episode_id = line.episode" \
    "  AND +workspace = :workspace AND :with_inherited AND parent_episode BETWEEN max(:after, 1) AND episode_id - 1"

/* An ancestor's id is lower than its descendants'. */
/* clang-format off */
static const char lineage[] =
    "WITH RECURSIVE line (episode, last) AS (VALUES (:episode, 1 << 62)"
    PARENTS("episodes WHERE true") PARENTS("resources WHERE status != 'closed'")
    ") SELECT * FROM line ORDER BY episode";
/* clang-format on */

static const char steps_of_one[] =
    "SELECT episode, number, kind, operation, by_viewer, at_ms, steps.ended_at_ms,"
    " '{\"request\":' || request || ',\"outcome\":' || ifnull(outcome, 'null') || ',\"pictures\":' ||"
    "  (SELECT json_group_object(CAST(place AS TEXT), name) FROM places JOIN pictures ON id = picture"
    "    WHERE (episode, by_viewer, number) = (steps.episode, steps.by_viewer, steps.number)) || '}' AS details"
    " FROM steps JOIN recordings USING (episode) WHERE episode = :episode AND steps.workspace = :workspace"
    " AND " HAS_CONTENTS " AND number > :after AND number <= :last ORDER BY number";

int store_list_steps(Store *store, const StepFilter *filter, Rows *rows, Error *error)
{
    if (attach(store, error) < 0)
        return -error->code;
    AUTO_RESET sqlite3_stmt *line = statement_cached(store, lineage);
    bind_text(line, ":workspace", filter->workspace);
    bind_integer(line, ":episode", filter->episode);
    bind_integer(line, ":with_inherited", filter->with_inherited);
    bind_integer(line, ":after", filter->after.episode);

    size_t bytes = 0;
    int result = 0;
    while (result >= 0 && (result = statement_step(store, line, error)) > 0) {
        int64_t episode = sqlite3_column_int64(line, 0);
        AUTO_RESET sqlite3_stmt *steps = statement_cached(store, steps_of_one);
        bind_text(steps, ":workspace", filter->workspace);
        bind_integer(steps, ":episode", episode);
        bind_integer(steps, ":after", episode == filter->after.episode ? filter->after.step : 0);
        bind_integer(steps, ":last", episode < filter->after.episode ? 0 : sqlite3_column_int64(line, 1));
        while ((result = statement_step(store, steps, error)) > 0) {
            if (bytes >= PAGE_BYTES || (int64_t)rows->count == filter->limit)
                return 1;
            table_add_row(&step_table, steps, rows);
            bytes += strlen(rows->texts[rows->count - 1]);
        }
    }
    return result;
}

int store_find_picture(Store *store, const char *workspace, int64_t episode, const char *name, Picture *picture,
                       Error *error)
{
    if (attach(store, error) < 0)
        return -error->code;
    AUTO_RESET sqlite3_stmt *query =
        statement_cached(store, "SELECT bytes FROM pictures WHERE workspace = :workspace AND name = :name AND EXISTS ("
                                " SELECT 1 FROM places INDEXED BY places_by_picture JOIN recordings USING (episode)"
                                " WHERE picture = id AND episode = :episode AND " HAS_CONTENTS ")");
    bind_text(query, ":workspace", workspace);
    bind_text(query, ":name", name);
    bind_integer(query, ":episode", episode);
    int result = statement_step(store, query, error);
    if (result > 0) {
        picture->size = (size_t)sqlite3_column_bytes(query, 0);
        picture->bytes = memory_duplicate(sqlite3_column_blob(query, 0), picture->size);
    }
    return result;
}
