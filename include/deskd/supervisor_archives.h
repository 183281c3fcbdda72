/* Exporting a state or an image as an archive, and importing one. The bytes travel through a socket that blocks, and
 * that the caller keeps open until the reply. To stop a transfer, shut its other end down. */
#pragma once

#include <deskd/supervisor_images.h>

typedef struct ExportRequest {
    Caller caller;
    Lease *state;
    const char *image; /* without a state */
    bool with_build;   /* a built image always has it */
    int socket;
} ExportRequest;

/* Replies once the last byte is written. Until then the files stay, even if the state or the image is deleted. */
void supervisor_export(Supervisor *supervisor, const ExportRequest *request, Reply reply);

typedef void (*IdLookedUp)(void *context, bool is_free);

typedef struct ImportRequest ImportRequest;
struct ImportRequest {
    Caller caller;
    bool names_workspace; /* so even an image that was a host's becomes that workspace's alone */
    /* For a state that it makes. The ttl is cut to max_state_ttl, and 0 asks for that much. */
    int64_t ttl;
    char labels[LABELS_SIZE]; /* in place of the archive's, unless it is an empty string */
    int socket;
    bool is_abandoned; /* may be set until the socket has reached its end */
    /* Says later whether the database is sure to have no lease with this id, live or closed. */
    void (*look_up_id)(ImportRequest *self, const char *id, IdLookedUp done, void *context);
    AnyImage built; /* filled in for a success that has no record */
};

/* The outcome is the state's or the published image's record, or none for a built image. If the workspace has the same
 * thing already, it is that one, and nothing is stored. `request` must last until the reply. */
void supervisor_import(Supervisor *supervisor, ImportRequest *request, Reply reply);
