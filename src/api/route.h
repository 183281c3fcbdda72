/* A route: all that dispatch needs in order to serve it, and all that docs/openapi.json says about it. */
#pragma once

#include <deskd/embedded.h>
#include <deskd/supervisor_leases.h>

#include "form.h"

typedef void (*Handler)(Request *request);
/* `target` may be NULL if the route does not need one. */
typedef void (*TargetFound)(Request *request, Lease *target);

typedef enum RouteFlags {
    /* Who may call it, besides the operator. */
    OPERATOR = 0,
    MEMBER = 1 << 0, /* and owners */
    OWNER = 1 << 1,
    METRICS = 1 << 2,
    PUBLIC = 1 << 3, /* needs no key, and has no workspace */

    IDEMPOTENT = 1 << 4,    /* takes Idempotency-Key, and answers 201 unless it has a `status` */
    MAY_NOT_TOUCH = 1 << 5, /* takes ?touch=false, which acts as NEVER_TOUCHES */
    NEVER_TOUCHES = 1 << 6, /* is no use of its target, and so has that only until the handler returns */
    UPLOADS = 1 << 7,       /* its handler runs on the headers alone, and receives the body itself */
    NEEDS_IMAGES = 1 << 8,  /* waits until images that were built a moment ago are known */
    LENIENT = 1 << 9,       /* a page or a file, which ignores unknown parameters */
    REMEDY = 1 << 10,       /* an owner needs it to stop a runaway, so it has a rate apart from the workspace's */
    CLOSES = 1 << 11,       /* neither the workspace's rate nor pending requests hold it up */
    NEVER_WAKES = 1 << 12,  /* is use of its target, but needs no machine, so a paused desktop stays so */
    SIGNS_OUT = 1 << 13,    /* no rate holds up a console's first try */
} RouteFlags;

typedef struct Route {
    const char *method; /* NULL in the row that ends a table */
    const char *path;   /* "{name}" stands for one segment */
    const char *id;
    const char *summary;
    Handler handle;
    unsigned flags;
    /* Finds the desktop or state that the request is about and calls `found`, or answers. That target is in use until
     * the answer. */
    void (*find)(Request *request, TargetFound found);

    size_t job_size; /* of the struct that both forms fill, zeroed at first */
    const Field *parameters;
    const Field *body;

    unsigned status; /* of a success, if not the usual one */
    View answer;
    View item;          /* if the answer is a page of these; `answer`, if there is one too, then shows the Page */
    const char *media;  /* the content types of other answers, with spaces between them */
    View media_view;    /* describes those, if they are JSON */
    const char *extras; /* for schema_parse: laid over the description of the operation */

    const char *bare_list; /* the field that a body stands for if it is a list; NULL if it must be an object */

    const Embedded *files; /* for respond_with_file */
    const char *file;      /* which of them, if not the one that the path names */

    /* Another row for the same method and path, which serves the bodies that it `applies` to. The caller is
     * checked against this row alone. */
    const struct Route *variant;
    bool (*applies)(const Request *request);
} Route;

#define JOB(Type) .job_size = sizeof(Type)

typedef struct RouteTable {
    const char *tag;
    const Route *routes;
} RouteTable;

/* Ends with a NULL tag. The first route that matches a request serves it. */
extern const RouteTable route_tables[];

static inline unsigned route_status(const Route *route)
{
    return route->status ? route->status : route->flags & IDEMPOTENT ? 201 : 200;
}
