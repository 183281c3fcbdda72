/* Puts the four modules together. */
#include <errno.h>

#include <deskd/memory.h>

#include "runs/runs.h"

static void write_use(Supervisor *supervisor)
{
    /* While commits fail, a record a second would only pile up. */
    if (supervisor_commit_failure(supervisor)) {
        timer_set(supervisor, TIMER_USE, supervisor->now_ms + SECOND_MS);
        return;
    }
    leases_write_use(supervisor);
    accounts_write_use(supervisor);
}

static void (*const timer_work[TIMER_COUNT])(Supervisor *supervisor) = {
    [TIMER_REVIEWS] = leases_review_due,
    [TIMER_KEYS] = keys_expire,
    [TIMER_QUEUE] = queue_serve,
    [TIMER_WAITS] = queue_send_refusals,
    [TIMER_CLEAN_COPIES] = clean_copies_serve,
    [TIMER_RESCUES] = asides_rescue_next,
    [TIMER_IDLE_PAUSES] = idle_desktops_pause,
    [TIMER_SHUTDOWN] = shutdown_advance,
    [TIMER_READY] = ready_copies_update,
    [TIMER_RUNS] = runs_advance,
    [TIMER_USE] = write_use,
    [TIMER_COLLECT] = leases_collect,
    [TIMER_COMMIT] = journal_commit,
};

static void on_account_changed(Supervisor *supervisor, Workspace *workspace)
{
    leases_follow_account(supervisor, workspace);
    runs_cancel_revoked(supervisor);
}

static void load(void *supervisor, const Change *change)
{
    accounts_load(supervisor, change);
    leases_load(supervisor, change);
    runs_load(supervisor, change);
}

int supervisor_new(const SupervisorParts *parts, Store *store, Supervisor **supervisor, Error *error)
{
    Supervisor *self = NEW(Supervisor);
    *self = (Supervisor){
        .clock = parts->clock,
        .hypervisor = parts->hypervisor,
        .shell = parts->shell,
        .committer = parts->committer,
        .caps = parts->caps,
        .timer_work = timer_work, /* all of it is due at first */
        .on_account_changed = on_account_changed,
    };
    journal_open(self);
    accounts_open(self);
    leases_open(self);
    runs_open(self);
    if (store_load(store, &self->logical_clock, load, self, error) < 0) {
        supervisor_free(self);
        return -error->code;
    }

    leases_recover(self, store);
    runs_look_again(self);
    accounts_set_up_if_new(self);
    journal_write_time(self);
    self->clock->set_timer(self->clock, 0);
    *supervisor = self;
    return 0;
}

void supervisor_free(Supervisor *supervisor)
{
    if (!supervisor)
        return;
    runs_close(supervisor);
    leases_close(supervisor);
    accounts_close(supervisor);
    journal_close(supervisor);
    free(supervisor);
}

void supervisor_observe(Supervisor *supervisor, Observer observer)
{
    supervisor->observer = observer;
}

void supervisor_stop(Supervisor *supervisor)
{
    supervisor->stopping = true;
    supervisor->shell->abort(supervisor->shell);
    timer_set(supervisor, TIMER_QUEUE, 0);
    timer_set(supervisor, TIMER_CLEAN_COPIES, 0);
    runs_look_again(supervisor);
    write_use_soon(supervisor);
    journal_write_time(supervisor);
}

void supervisor_shut_down(Supervisor *supervisor, int64_t within_ms)
{
    supervisor_stop(supervisor);
    shutdown_begin(supervisor, within_ms);
}

bool supervisor_is_settled(const Supervisor *supervisor)
{
    return leases_are_settled(supervisor) && supervisor->due_ms[TIMER_USE] == NEVER_MS &&
           journal_has_committed(supervisor, journal_position(supervisor));
}

void supervisor_withdraw(Supervisor *supervisor, const void *context, const Refusal *why)
{
    if (!queue_withdraw(supervisor, context, why))
        claims_withdraw(supervisor, context, why);
}

const HostCaps *supervisor_caps(const Supervisor *supervisor)
{
    return &supervisor->caps;
}

void supervisor_set_caps(Supervisor *supervisor, const HostCaps *caps)
{
    supervisor_catch_up(supervisor);
    supervisor->caps = *caps;
    on_account_changed(supervisor, NULL);
}

/* Images */

static bool image_is_unused(const Supervisor *supervisor, const AnyImage *any, Refusal *refusal)
{
    const Image *image = &any->image;
    const LeaseRecord *user = NULL;
    FOR_EACH_LIVE (lease, supervisor, NULL) {
        const LeaseRecord *record = lease_record(lease);
        bool is_own_build = record->kind == KIND_IMAGE && image_is_published(image->id, &any->files);
        if (!is_own_build && image_is_visible(image, record->workspace) &&
            image_is_under(any, record->image, record->image_id, &record->image_files) &&
            (!user || record->kind == KIND_IMAGE))
            user = record;
    }
    if (user && user->kind == KIND_IMAGE)
        return refuse(refusal, REFUSAL_CONFLICT,
                      "image \"%s\" is in use by the image \"%s\" of workspace \"%s\", which was published from it and "
                      "needs its files. Delete that first.",
                      image->name, user->image, user->workspace);
    if (user)
        return refuse(refusal, REFUSAL_CONFLICT, "image \"%s\" is in use by %s %s of workspace \"%s\".", image->name,
                      kind_names[user->kind], user->id, user->workspace);
    const RunRecord *run = runs_find_on_image(supervisor, any);
    return !run || refuse(refusal, REFUSAL_CONFLICT, "image \"%s\" is in use by run %s of workspace \"%s\".",
                          image->name, run->id, run->workspace);
}

static bool may_delete(Role role, const Image *image, Refusal *refusal)
{
    return *image->workspace || role == ROLE_OPERATOR ||
           refuse(refusal, REFUSAL_FORBIDDEN, "image \"%s\" is the host's, so only the operator can delete it.",
                  image->name);
}

static void on_image_removed(void *context, const Error *error)
{
    AUTO_FREE Reply *reply = context;
    Refusal refusal;
    if (!error) {
        reply_success(*reply);
        return;
    }
    refuse(&refusal, error->code == ENOENT ? REFUSAL_NOT_FOUND : REFUSAL_CONFLICT, "%s", error->message);
    reply_refusal(*reply, &refusal, NULL);
}

void supervisor_delete_image(Supervisor *supervisor, const Workspace *workspace, Role role, const char *name,
                             const char *id, Reply reply)
{
    AnyImage found;
    Refusal refusal;
    if (!image_look_up(supervisor, workspace, name, id, &found, &refusal) ||
        !may_delete(role, &found.image, &refusal) || !image_is_unused(supervisor, &found, &refusal))
        reply_refusal(reply, &refusal, NULL);
    else if (image_is_published(found.image.id, &found.files))
        supervisor_close(supervisor, &(Lease *){supervisor_find_lease(supervisor, found.image.id)}, 1, reply);
    else
        supervisor->hypervisor->remove_image(supervisor->hypervisor, image_key(name, found.image.workspace).text,
                                             on_image_removed, memory_duplicate(&reply, sizeof(reply)));
}
