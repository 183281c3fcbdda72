/* Create and fork: admit, commit, capture the parent if it is a desktop, start every copy, commit, reply. */
#include "operation.h"

#include <errno.h>

#include <deskd/lease.h>
#include <deskd/log.h>

typedef struct Start Start;

typedef struct Copy {
    Start *start;
    Resource *desktop;
    int tries;
} Copy;

struct Start {
    Operation operation;
    size_t starting; /* machines that the hypervisor has yet to report on */
    Copy copies[];
};

static void start_machine(Copy *copy);

static void finish_starting(Operation *operation)
{
    for (size_t i = 0; i < operation->result_count && operation_is_intact(operation); i++) {
        operation->results[i]->record.status = STATUS_READY;
        resource_write(operation->supervisor, operation->results[i]);
    }
    operation_conclude(operation);
}

static void on_machine_started(void *context, const Error *error)
{
    Copy *copy = context;
    Operation *operation = &copy->start->operation;
    supervisor_catch_up(operation->supervisor);
    copy->start->starting--;

    if (error && operation_is_intact(operation) && start_deserves_retry(copy->desktop, copy->tries, error))
        start_machine(copy);
    else if (error)
        operation_fail(operation, "start the desktop", error);

    /* All or none: closing the others also cuts their starts short. */
    if (!operation_is_intact(operation))
        operation_close_results(operation);
    if (copy->start->starting == 0)
        finish_starting(operation);
}

bool start_deserves_retry(const Resource *desktop, int tries, const Error *error)
{
    if (tries > 1 || error->code == ENOEXEC || error->code == ENOSPC || error->code == ENOTCONN)
        return false;
    log_resource(LOG_WARNING, desktop->record.workspace, desktop->record.id, "desktop %s gets a second try: %s",
                 desktop->record.id, error->message);
    return true;
}

static void start_machine(Copy *copy)
{
    Hypervisor *hypervisor = copy->start->operation.supervisor->hypervisor;
    Record *record = &copy->desktop->record;
    Source source = resource_source(copy->desktop);
    id_new(ID_MACHINE, record->machine);
    copy->tries++;
    copy->start->starting++;
    hypervisor->start(hypervisor, record->machine, &source, record->id, on_machine_started, copy);
}

static void start_machines(Operation *operation)
{
    Start *start = (Start *)operation;
    for (size_t i = 0; i < operation->result_count; i++) {
        start->copies[i] = (Copy){start, operation->results[i], 0};
        start_machine(&start->copies[i]);
    }
}

/* The slot passes within one callback, so no other request can take it and no count is ever over. */
static void succeed_parent(Operation *operation)
{
    resource_close(operation->supervisor, operation->subject, CLOSE_CLIENT, CLOSED_BY_CLIENT);
    resource_open(operation->supervisor, operation->results[operation->result_count - 1]);
    operation_commit(operation, start_machines);
}

static bool model_from_image(Supervisor *supervisor, const char *name, Record *model, Refusal *refusal)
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

static bool plan(Supervisor *supervisor, const Workspace *workspace, const StartRequest *request, Record *model,
                 Refusal *refusal)
{
    *model = request->parent ? resource_offspring(request->parent) : (Record){0};
    if (request->parent ? !record_is_ready(&request->parent->record, refusal)
                        : !model_from_image(supervisor, request->image, model, refusal))
        return false;

    model->kind = KIND_DESKTOP;
    TEXT_COPY(model->workspace, workspace->record.name);
    TEXT_COPY(model->labels, request->labels);
    model->idle_timeout = lease_grant_idle_timeout(request->idle_timeout);
    Demand demand = {
        .desktops = request->count,
        .desktops_freed = request->close_parent,
        .memory_mib = model->shape.memory_mib,
    };
    return lease_grant_ttl(&workspace->record.limits, request->ttl, model->shape.vcpus, &model->ttl, refusal) &&
           supervisor_admits(supervisor, workspace, &demand, refusal);
}

void supervisor_start(Supervisor *supervisor, Workspace *workspace, const StartRequest *request, Reply reply)
{
    Record model;
    Refusal refusal;
    if (!plan(supervisor, workspace, request, &model, &refusal)) {
        reply_refusal(reply, &refusal, request->parent);
        return;
    }

    size_t count = (size_t)request->count;
    Operation *operation = operation_new(supervisor, sizeof(Start) + count * sizeof(Copy), request->parent, reply);
    operation->undo = operation_close_results;
    for (size_t i = 0; i < count; i++) {
        operation_add_result(operation, resource_reserve(supervisor, &model));
        if (i < count - request->close_parent)
            resource_open(supervisor, operation->results[i]);
    }

    if (request->parent && request->parent->record.kind == KIND_DESKTOP)
        operation_capture(operation, request->close_parent ? succeed_parent : start_machines);
    else
        operation_commit(operation, start_machines);
}
