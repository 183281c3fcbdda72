#include "lines.h"

#include <string.h>

#include <deskd/memory.h>

typedef struct Lines {
    FILE *partial; /* gathers a line into `text` */
    char *text;
    size_t size;
    LineTaker *take;
    void *context;
} Lines;

static bool take_bytes(void *context, const char *bytes, size_t size)
{
    Lines *lines = context;
    for (const char *end; (end = memchr(bytes, '\n', size)); size -= (size_t)(end + 1 - bytes), bytes = end + 1) {
        fwrite(bytes, 1, (size_t)(end - bytes), lines->partial);
        fputc('\0', lines->partial);
        if (fflush(lines->partial) != 0 || !lines->take(lines->context, lines->text) ||
            fseek(lines->partial, 0, SEEK_SET) != 0)
            return false;
    }
    return fwrite(bytes, 1, size, lines->partial) == size;
}

int lines_fetch(Command *command, const char *method, const char *path, const char *accept, LineTaker *take,
                void *context)
{
    Lines lines = {.take = take, .context = context};
    lines.partial = memory_checked(open_memstream(&lines.text, &lines.size));
    const Transfer transfer = {.accept = accept, .receive = take_bytes, .context = &lines};
    AUTO_RESPONSE Response response = {0};
    int status = api_transfer(command, method, path, command->fields, &transfer, &response);
    fclose(lines.partial);
    free(lines.text);
    return status;
}
