/* What is set aside: saved states that lie in the data folder though the database does not name them, as after
 * restoring an older one. They belong to no workspace, cost nothing and never expire. Each start-up finds them anew.
 * Such a desktop is saved as one; while that waits for the host it is listed as damaged, and deleting it ends it. */
#pragma once

#include <deskd/supervisor_accounts.h>

typedef struct Aside {
    /* The state that taking it back gives, created when it was saved. The workspace is empty if that is not known. */
    LeaseRecord state;
    Error damage; /* why it cannot be taken back, unless the code is 0 */
} Aside;

/* A pointer to one is good only until the event loop runs again. */
const Aside *supervisor_find_aside(const Supervisor *supervisor, const char *id);
/* By id, starting from NULL. */
const Aside *supervisor_next_aside(const Supervisor *supervisor, const Aside *previous);

int64_t supervisor_count_aside(const Supervisor *supervisor);

/* Makes it a state of `workspace`, within that one's limits. Its lifetime and its meter start now. */
void supervisor_take_back(Supervisor *supervisor, const Aside *aside, Workspace *workspace, const Audit *audit,
                          Reply reply);
/* The audit entry is the only record of this, so it must have ASIDE_DELETE_ACTION and the snapshot as its subject. */
void supervisor_delete_aside(Supervisor *supervisor, const Aside *aside, const Audit *audit, Reply reply);
