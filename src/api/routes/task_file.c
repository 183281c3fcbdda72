/* The one reader of task files. Clients send a file's very bytes and parse nothing, since parsers differ: a browser's
 * would take a key that is given twice, or text that is not UTF-8, and the run would be scored wrongly. */
#include <string.h>

#include <deskd/supervisor_runs.h>

#include "../respond.h"
#include "runs.h"

typedef struct TaskFile {
    RunRequest run;
    const char *file_name;
} TaskFile;

static void require_a_task(Request *request, Fields *body, void *values)
{
    if (json_array_size(field_json(body, "tasks")) == 0)
        field_refuse(body, "tasks",
                     "must be a list of at least one task, such as {\"name\": ..., \"command\": ..., \"verify\": ...}");
}

static const Field file_parameters[] = {
    {"file_name", "Without its extension, it names a run that the file does not", TEXT(0), NOT_EMPTY,
     AT(TaskFile, file_name), DEFAULT_TEXT("tasks")},
    {END},
};
/* `copies` is not stored, and so not held against the number of tasks: the client may yet ask for fewer. */
static const Field file_form[] = {
    {"name", TEXT(TITLE_SIZE), AT(TaskFile, run.name)},
    {COPIES_FIELD},
    {STEP(require_a_task)},
    {INCLUDE(run_fields)},
    {END, .title = "TaskFile"},
};

static json_t *name_after(const char *file_name)
{
    const char *dot = strrchr(file_name, '.');
    return json_stringn(file_name, dot && dot > file_name ? (size_t)(dot - file_name) : strlen(file_name));
}

static json_t *describe_answer(const void *unused)
{
    return schema_about(schema_of("object"), "A body for `POST /v1/runs` or `POST /v1/quote`");
}

static void read_task_file(Request *request)
{
    const TaskFile *file = request->job;
    if (!file->run.name)
        json_object_set_new(request->body.object, "name", name_after(file->file_name));
    /* Other answers round to 15 digits, which could move the end of a checker's `range` past a reward. */
    AUTO_FREE char *text = memory_checked(json_dumps(request->body.object, JSON_COMPACT));
    respond_text(request, text);
}

const Route task_file_routes[] = {
    {"POST", "/v1/task-file", "readTaskFile",
     "Check a task file, sent as it is, and get the run that it describes. It may also be the list of tasks alone",
     read_task_file, MEMBER, JOB(TaskFile), file_parameters, file_form, .bare_list = "tasks",
     .answer = describe_answer},
    {0},
};
