/* From a request to what it would make and what that would take. Changes nothing. */
#include "start.h"

#include <errno.h>

#include <deskd/lease.h>

#include "run.h"

bool plan_from_image(Supervisor *supervisor, const char *name, Record *model, Refusal *refusal)
{
    Image image;
    Error error;
    int result = supervisor->hypervisor->find_image(supervisor->hypervisor, name, &image, &error);
    if (result == -ENOENT)
        return refuse(refusal, REFUSAL_NOT_FOUND, "there is no image \"%s\". Build it with: deskctl image build %s",
                      name, name);
    if (result < 0)
        return refuse(refusal, REFUSAL_CONFLICT, "image \"%s\" cannot be used: %s", name, error.message);
    TEXT_COPY(model->image, image.name);
    TEXT_COPY(model->image_id, image.id);
    model->shape = image.shape;
    return true;
}

Resource *plan_find_state(Supervisor *supervisor, const Workspace *workspace, const char *id, Refusal *refusal)
{
    Resource *state = id_is(ID_STATE, id) ? supervisor_find_resource(supervisor, id) : NULL;
    if (state && state->workspace == workspace && state->record.status == STATUS_READY)
        return state;
    refuse(refusal, REFUSAL_NOT_FOUND, "workspace \"%s\" has no saved state \"%.64s\".", workspace->record.name, id);
    return NULL;
}

static bool model_from_parent(Resource *parent, Plan *plan, Refusal *refusal)
{
    plan->parent = parent;
    plan->model = resource_offspring(parent);
    return record_is_ready(&parent->record, refusal);
}

static bool model_from_task(Supervisor *supervisor, const Run *run, int64_t job, Plan *plan, Refusal *refusal)
{
    const TaskRecord *task = &run_task_of(run, job)->record;
    Record *model = &plan->model;
    if (!run_job_prepares(run, job)) {
        TEXT_COPY(model->image, task->image);
        TEXT_COPY(model->image_id, task->image_id);
        TEXT_COPY(model->snapshot, task->snapshot);
        model->shape = task->shape;
    } else if (*task->state) {
        Resource *state = plan_find_state(supervisor, run->workspace, task->state, refusal);
        if (!state || !model_from_parent(state, plan, refusal))
            return false;
    } else if (!plan_from_image(supervisor, task->image, model, refusal)) {
        return false;
    }
    TEXT_COPY(model->task, task->name);
    model->job = job;
    return true;
}

static bool find_run(Supervisor *supervisor, const StartRequest *request, const Run **found, Refusal *refusal)
{
    const char *id = *request->run || !request->parent ? request->run : request->parent->record.run;
    const Run *run = run_find(supervisor, id);
    *found = run && run->workspace == request->caller.workspace && run->record.status == RUN_RUNNING ? run : NULL;
    return *found || !*request->run ||
           refuse(refusal, REFUSAL_NOT_FOUND, "workspace \"%s\" has no run \"%.64s\" that is still running.",
                  request->caller.workspace->record.name, request->run);
}

bool plan_make(Supervisor *supervisor, const StartRequest *request, Plan *plan, Refusal *refusal)
{
    *plan = (Plan){.standing = supervisor_standing(supervisor, &request->caller)};
    Record *model = &plan->model;
    const Run *run;
    if (!find_run(supervisor, request, &run, refusal))
        return false;
    if (!(run && request->job ? model_from_task(supervisor, run, request->job, plan, refusal)
          : request->parent   ? model_from_parent(request->parent, plan, refusal)
                              : plan_from_image(supervisor, request->image, model, refusal)))
        return false;

    const char *run_id = run ? run->record.id : "";
    if (!request->job && !text_equal(model->run, run_id))
        *model->task = '\0';
    model->kind = KIND_DESKTOP;
    TEXT_COPY(model->run, run_id);
    TEXT_COPY(model->workspace, request->caller.workspace->record.name);
    TEXT_COPY(model->key, request->caller.key);
    TEXT_COPY(model->labels, request->labels);
    model->idle_timeout = lease_grant_idle_timeout(request->idle_timeout);

    plan->wish = (Wish){
        .shape = model->shape,
        .count = request->count,
        .ttl = request->ttl,
        .close_parent = request->close_parent,
        .takes_over = request->close_parent && plan->parent && !text_equal(plan->parent->record.key, model->key),
        .in_run = run != NULL,
    };
    bool granted = demand_of_wish(&plan->standing, &plan->wish, &plan->demand, refusal);
    model->ttl = plan->wish.ttl;
    return granted;
}

bool plan_is_admitted(const Supervisor *supervisor, const StartRequest *request, const Standing *standing,
                      const Demand *demand, Refusal *refusal)
{
    return supervisor_admits(supervisor, standing, demand, refusal) &&
           !queue_holds_room(supervisor, &request->caller, demand, refusal);
}
