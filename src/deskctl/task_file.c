#include "task_file.h"

#include <errno.h>
#include <string.h>

#include <deskd/memory.h>
#include <deskd/text.h>

#define FORM "{\"tasks\": [{\"name\": ..., \"command\": ..., \"verify\": ...}]}"

/* No JSON begins with the mark's first byte, so nothing of a good file is lost if the other two do not follow. */
static void skip_byte_order_mark(FILE *file)
{
    int first = getc(file);
    if (first != 0xef || getc(file) != 0xbb || getc(file) != 0xbf)
        ungetc(first, file);
}

static int parse(const char *path, json_t **run, Error *error)
{
    FILE *file = fopen(path, "re");
    if (!file)
        return error_set(error, errno, "cannot read %s: %s", path, strerror(errno));
    skip_byte_order_mark(file);
    json_error_t mistake = {0};
    *run = ferror(file) ? NULL : json_loadf(file, JSON_REJECT_DUPLICATES, &mistake);
    int failure = ferror(file) ? errno : 0;
    fclose(file);

    if (failure)
        return error_set(error, failure, "cannot read %s: %s", path, strerror(failure));
    if (*run)
        return 0;
    if (json_error_code(&mistake) == json_error_null_character)
        return error_set(error, EINVAL, "%s, line %d: text cannot hold \\u0000", path, mistake.line);
    if (json_error_code(&mistake) == json_error_invalid_utf8)
        return error_set(error, EINVAL, "%s, line %d: this is not UTF-8. Save the file as UTF-8", path, mistake.line);
    return error_set(error, EINVAL, "%s, line %d, column %d: bad JSON: %s", path, mistake.line, mistake.column,
                     mistake.text);
}

static json_t *name_after(const char *path)
{
    const char *base = basename(path);
    const char *dot = strrchr(base, '.');
    size_t length;
    AUTO_FREE char *name = text_from_bytes(base, dot && dot > base ? (size_t)(dot - base) : strlen(base), &length);
    return json_string(name);
}

int task_file_read(const char *path, json_t **run, Error *error)
{
    json_auto_t *read = NULL;
    int result = parse(path, &read, error);
    if (result < 0)
        return result;
    if (json_array_size(json_object_get(read, "tasks")) == 0)
        return error_set(error, EINVAL, "%s has no list of \"tasks\". Its form is " FORM, path);
    const json_t *name = json_object_get(read, "name");
    if (!name || json_is_null(name))
        json_object_set_new(read, "name", name_after(path));
    *run = json_incref(read);
    return 0;
}
