/* What the two forms of exec share: one answer at the end, or lines as they come. */
#pragma once

#include "../request.h"

#define NDJSON_TYPE "application/x-ndjson"

typedef struct Exec {
    bool base64;
    bool background;
    const char **argv;
    char **env;
    void *decoded_input;
    WireQueue outputs[2]; /* by GuestStream: what has not been sent */
    size_t charged[2];    /* against the limit of a single answer */
    bool truncated;
} Exec;

/* Removes `size` bytes from the front of an output, and gives them in the encoding that was asked for. */
json_t *exec_take_output(Exec *exec, GuestStream stream, size_t size);
json_t *exec_render_code(const Exec *exec, const GuestExit *exit);

/* Runs `command` for a request whose job is an Exec, and streams the answer. */
void exec_stream(Request *request, Guest *guest, const GuestCommand *command);
