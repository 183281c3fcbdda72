/* Clients' requests. Each is followed to its one reply, and a success is looked for in the database at once: nothing
 * later could lose it. */
#pragma once

#include <sys/queue.h>

#include <deskd/supervisor_images.h>

#include "world.h"

typedef enum Verb {
    VERB_CREATE,
    VERB_FORK,
    VERB_CLAIM,
    VERB_SAVE,
    VERB_AMEND,
    VERB_RESET,
    VERB_VERIFY,
    VERB_CLOSE,
    VERB_RUN,
    VERB_END_RUN,
    VERB_SETTING,
    VERB_REVOKE,
    VERB_DELETE_ASIDE,
    VERB_PUBLISH,
    VERB_DELETE_IMAGE,
    VERB_PAUSE,
    VERB_RESUME,
    VERB_READY,
} Verb;

typedef struct Call {
    TAILQ_ENTRY(Call) link;
    Verb verb;
    char name[ID_SIZE];    /* its own, and its receipt's */
    char subject[ID_SIZE]; /* what it is about */
    char key[ID_SIZE];
    Receipt receipt;
    Audit audit;

    bool is_answered;
    int64_t answered_at_ms;
    Refusal refusal;     /* its code is REFUSAL_NONE after a success */
    char first[ID_SIZE]; /* of the records in its outcome */
} Call;

/* The call lasts until calls_forget, once it is answered, or until the daemon goes down. */
Call *call_new(Verb verb, const char *subject);
Reply call_reply(Call *call);
size_t calls_open(void);
/* An unanswered call of that verb about `subject`, other than `except`. */
Call *call_find(Verb verb, const char *subject, const Call *except);
/* NULL if none is open. */
Call *call_pick(void);
void call_withdraw(Call *call);
void calls_end_key(void *context, const char *key);
void calls_forget(void);
void calls_lose_daemon(void);
/* Whether a crash would leave it on its machine, and not put it back to a pause. */
bool is_stored_awake(const char *desktop);
/* At the end of a world. */
void calls_check_refused_settings(void);

/* Requests that the simulation and the scenarios both make. Like the API, each first has the supervisor catch up. */

Call *send_start(const StartRequest *request);
Call *send_amend(const Caller *caller, Lease *lease, const Terms *terms);
Call *send_verify(Lease *desktop, json_t *scoring);
Call *send_close(Lease *lease);
Call *send_pause(Lease *desktop);
Call *send_resume(Lease *desktop, int64_t wait_ms);
Call *send_ready(Workspace *workspace, const char *image, int64_t count);
Call *send_save(const Caller *caller, Lease *desktop, int64_t ttl);
Call *send_publish(const Caller *caller, Lease *desktop, const char *name);
Call *send_image_deletion(const Workspace *workspace, Role role, const char *name);
/* Gives the request its id. */
Call *send_run(RunRequest *request);
Call *send_claim(const Caller *caller, const char *run, int64_t wait_ms);
/* As the operator. It is added if there is none of that name. */
Call *send_workspace(const WorkspaceRecord *record, const int64_t *credit_micros);
/* Gives the key its id, its secret and its time. */
Call *send_key(KeyRecord *key);
Call *send_prices(const Prices *prices);
Call *send_adjustment(const char *workspace, int64_t at_ms, int64_t micros);
