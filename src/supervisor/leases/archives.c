/* Exports and imports. An import has no lease until all of it is on disk, so one that fails uses up no id. */
#include "internal.h"

#include <errno.h>
#include <sys/param.h>

#include <deskd/archive.h>
#include <deskd/log.h>
#include <deskd/supervisor_archives.h>
#include <deskd/supervisor_aside.h>

#include "operation.h"

static void fail(Operation *operation, const char *verb, const Error *error)
{
    Refusal *refusal = &operation->refusal;
    RefusalCode code = error->code == EBADMSG                           ? REFUSAL_INVALID_REQUEST
                       : error->code == ENOEXEC || error->code == EBUSY ? REFUSAL_CONFLICT
                       : error->code == ENOSPC                          ? REFUSAL_OVERLOADED
                                                                        : REFUSAL_UNAVAILABLE;
    refuse(refusal, code, "could not %s: %s.", verb, error->message);
    if (code == REFUSAL_INVALID_REQUEST)
        TEXT_COPY(refusal->field, "body");
    if (code == REFUSAL_OVERLOADED)
        refusal->excess = (Excess){.level = LEVEL_HOST, .limit = "disk"};
}

/* Export. The subject is the state or the published image, which keeps its snapshot for as long as it is in use. */

typedef struct Export {
    Operation operation;
    const Workspace *workspace;
    char id[ID_SIZE];
} Export;

static const OperationKind export_kind = {sizeof(Export), .succeeds_uncommitted = true};

static bool has_room_to_export(const Supervisor *supervisor, const Workspace *workspace, Refusal *refusal)
{
    int all = 0;
    int own = 0;
    const Operation *operation;
    TAILQ_FOREACH (operation, &supervisor->leases->operations, link) {
        all += operation->kind == &export_kind;
        own += operation->kind == &export_kind && ((const Export *)operation)->workspace == workspace;
    }
    return (own < WORKSPACE_EXPORTS_MAX && all < HOST_EXPORTS_MAX) ||
           refuse(refusal, REFUSAL_OVERLOADED,
                  "too many exports are in progress: a workspace may have %d, and the host %d. Try again when one has "
                  "ended.",
                  WORKSPACE_EXPORTS_MAX, HOST_EXPORTS_MAX);
}

static void on_exported(void *context, const Error *error)
{
    Export *export = context;
    supervisor_catch_up(export->operation.supervisor);
    if (error) {
        /* Once the stream has begun, the client can only be cut off. */
        log_resource(error->code == EPIPE ? LOG_INFO : LOG_WARNING, workspace_record(export->workspace)->name,
                     export->id, "the export of %s ended early: %s", export->id, error->message);
        fail(&export->operation, "export it", error);
    }
    operation_run(&export->operation, NULL);
}

void supervisor_export(Supervisor *supervisor, const ExportRequest *request, Reply reply)
{
    const Workspace *workspace = request->caller.workspace;
    LeaseRecord from = request->state ? request->state->record : (LeaseRecord){.labels = "{}"};
    Refusal refusal;
    if (!(request->state ? lease_is_ready(&from, &refusal)
                         : source_find_image(supervisor, workspace, request->image, &from, &refusal)) ||
        !supervisor_allows_download(supervisor, &request->caller, &refusal) ||
        !has_room_to_export(supervisor, workspace, &refusal)) {
        reply_refusal(reply, &refusal, &from);
        return;
    }
    ArchiveRecord record = {.kind = request->state   ? ARCHIVE_OF_STATE
                                    : *from.snapshot ? ARCHIVE_OF_PUBLISHED
                                                     : ARCHIVE_OF_BUILT};
    TEXT_COPY(record.id, request->state ? from.id : from.image_id);
    TEXT_COPY(record.image, from.image);
    TEXT_COPY(record.image_id, from.image_id);
    TEXT_COPY(record.built_for, from.image_files.built_for);
    TEXT_COPY(record.name, from.state.name);
    TEXT_COPY(record.labels, from.labels);
    Source source;
    TEXT_COPY(source.image_id, from.image_files.build_id);
    TEXT_COPY(source.snapshot, from.snapshot);

    Lease *subject = *from.snapshot ? supervisor_find_lease(supervisor, record.id) : NULL;
    Export *export = operation_new(supervisor, &export_kind, subject, reply);
    export->workspace = workspace;
    TEXT_COPY(export->id, record.id);
    supervisor->hypervisor->export_archive(supervisor->hypervisor, &record, &source, request->with_build || !subject,
                                           request->socket, on_exported, export);
}

/* Import */

/* Among the imports of one build. One that is refused along with its header never asks for a turn. */
typedef enum Turn {
    TURN_NOT_ASKED,
    TURN_AWAITED,
    TURN_HELD,
} Turn;

typedef struct Import {
    Operation operation;
    ImportRequest *request;
    Reply reply;
    OpenArchive *archive;   /* NULL until its header has been read */
    char owner[NAME_SIZE];  /* of the build */
    char existing[ID_SIZE]; /* the lease that has the same contents */
    Turn turn;
    bool is_id_free;
    Lease *made;
    Lease *replaced; /* the build that was published under its name */
} Import;

static void undo_import(Operation *operation)
{
    const Import *import = (Import *)operation;
    if (import->made)
        operation_close_results(operation);
    if (import->replaced)
        lease_reopen(operation->supervisor, import->replaced);
}

static const OperationKind import_kind = {sizeof(Import), .undo = undo_import};
/* An import once its built image has its name, which the database has no part in. */
static const OperationKind named_kind = {sizeof(Import), .succeeds_uncommitted = true};

static Holdings *holdings_for(const Import *import)
{
    return holdings_of(import->operation.supervisor, import->request->caller.workspace);
}

static void on_step_done(void *context, const Error *error)
{
    Import *import = context;
    supervisor_catch_up(import->operation.supervisor);
    if (import->request->is_abandoned)
        refuse(&import->operation.refusal, REFUSAL_UNAVAILABLE, "the import was cut short.");
    else if (error)
        fail(&import->operation, "import the archive", error);
    operation_resume(&import->operation);
}

static void on_opened(void *context, OpenArchive *archive, const Error *error)
{
    ((Import *)context)->archive = archive;
    on_step_done(context, error);
}

static Progress read_header(Operation *operation)
{
    Hypervisor *hypervisor = operation->supervisor->hypervisor;
    hypervisor->open_archive(hypervisor, ((Import *)operation)->request->socket, on_opened, operation);
    return STAGE_WAITS;
}

/* The oldest other import that has the turn that `import` needs, or that waits for it. */
static Import *find_rival(const Import *import, Turn turn)
{
    Operation *operation;
    TAILQ_FOREACH (operation, &import->operation.supervisor->leases->operations, link) {
        Import *other = (Import *)operation;
        if ((operation->kind == &import_kind || operation->kind == &named_kind) && other != import && other->archive &&
            other->turn == turn && text_equal(other->archive->build.id, import->archive->build.id))
            return other;
    }
    return NULL;
}

/* Imports on one build go one at a time, so that each finds what the one before has stored. */
static Progress wait_for_turn(Operation *operation)
{
    Import *import = (Import *)operation;
    import->turn = find_rival(import, TURN_HELD) ? TURN_AWAITED : TURN_HELD;
    return import->turn == TURN_HELD ? STAGE_DONE : STAGE_WAITS;
}

static void on_import_ended(void *context, const Outcome *outcome)
{
    Import *import = context;
    Hypervisor *hypervisor = import->operation.supervisor->hypervisor;
    Import *next = import->turn == TURN_HELD ? find_rival(import, TURN_AWAITED) : NULL;
    if (import->archive)
        hypervisor->close_archive(hypervisor, import->archive);
    import->archive = NULL;
    import->reply.done(import->reply.context, outcome);
    if (next) {
        next->turn = TURN_HELD;
        on_step_done(next, NULL);
    }
}

static Progress unpack(Operation *operation)
{
    Import *import = (Import *)operation;
    Hypervisor *hypervisor = operation->supervisor->hypervisor;
    hypervisor->unpack_archive(hypervisor, import->archive, operation->capture ? operation->capture->id : "",
                               import->owner, on_step_done, import);
    return STAGE_WAITS;
}

static void write_audit(const Import *import, const char *workspace, const char *id)
{
    Supervisor *supervisor = import->operation.supervisor;
    const ArchiveRecord *record = &import->archive->record;
    AuditEntry entry = {.at_ms = supervisor->now_ms, .action = "archive.import"};
    TEXT_COPY(entry.workspace, workspace);
    TEXT_COPY(entry.key, import->request->caller.key);
    TEXT_COPY(entry.subject, id);
    json_auto_t *changes = json_pack("{s{sn ss} s{sn ss} s{sn ss}}", "archived_id", "old", "new", record->id, "image",
                                     "old", "new", record->image, "build", "old", "new", import->archive->build.id);
    AUTO_FREE char *text = memory_checked(json_dumps(changes, JSON_COMPACT));
    journal_write(supervisor, CHANGE_AUDIT, &entry, text);
    journal_write_event(supervisor, workspace, "changed", json_pack("{ss}", "action", entry.action));
    log_resource(LOG_INFO, workspace, id, "imported %s, of the image %s", id, record->image);
}

/* Import: a built image */

/* Whether its name means this build already, and fills in the answer if so. A workspace may have it as the host's. */
static bool find_built(const Import *import)
{
    const ArchiveRecord *record = &import->archive->record;
    const Workspace *workspace = import->request->caller.workspace;
    AnyImage *found = &import->request->built;
    Hypervisor *hypervisor = import->operation.supervisor->hypervisor;
    bool exists = *import->owner ? supervisor_find_image(import->operation.supervisor, workspace, record->image, found,
                                                         &(Refusal){0})
                                 : hypervisor->find_image(hypervisor, record->image, &found->image, &(Error){0}) == 0;
    found->files = image_files_of(&found->image);
    return exists && text_equal(found->image.id, record->id);
}

static Progress admit_built(Operation *operation)
{
    const Import *import = (Import *)operation;
    const Image *build = &import->archive->build;
    const Lease *published =
        *import->owner ? published_find(holdings_for(import), import->archive->record.image) : NULL;
    if (published && published->record.created_at_ms >= build->created_at_ms)
        refuse(&operation->refusal, REFUSAL_CONFLICT,
               "workspace \"%s\" has published a newer image \"%s\", which would hide this one. Delete that first.",
               import->owner, published->record.image);
    else
        supervisor_takes_changes(operation->supervisor, &operation->refusal);
    return STAGE_DONE;
}

static Progress sync_images(Operation *operation)
{
    operation->supervisor->hypervisor->sync_images(operation->supervisor->hypervisor, on_step_done, operation);
    return STAGE_WAITS;
}

static void on_named(void *context, const Error *error)
{
    Import *import = context;
    supervisor_catch_up(import->operation.supervisor);
    if (!error) {
        import->operation.kind = &named_kind;
        timer_set(import->operation.supervisor, TIMER_READY, 0);
        write_audit(import, import->owner, import->archive->build.id);
        if (!find_built(import))
            refuse(&import->operation.refusal, REFUSAL_CONFLICT,
                   "image \"%s\" was imported, and at once replaced by another of that name.",
                   import->archive->record.image);
    }
    on_step_done(import, error);
}

static Progress name_built(Operation *operation)
{
    Import *import = (Import *)operation;
    const ArchiveRecord *record = &import->archive->record;
    Hypervisor *hypervisor = operation->supervisor->hypervisor;
    if (find_built(import))
        return STAGE_DONE;
    hypervisor->name_image(hypervisor, image_key(record->image, import->owner).text, record->id, on_named, import);
    return STAGE_WAITS;
}

/* Import: a state or a published image */

static Kind lease_kind(const Import *import)
{
    return import->archive->record.kind == ARCHIVE_OF_STATE ? KIND_STATE : KIND_IMAGE;
}

static const Lease *find_same(const Import *import)
{
    Supervisor *supervisor = import->operation.supervisor;
    Hypervisor *hypervisor = supervisor->hypervisor;
    FOR_EACH_LIVE (lease, supervisor, import->request->caller.workspace) {
        const LeaseRecord *record = &lease->record;
        if (record->kind == lease_kind(import) && record->status == STATUS_READY &&
            text_equal(record->image, import->archive->record.image) &&
            hypervisor->snapshot_has(hypervisor, record->snapshot, import->archive->contents))
            return lease;
    }
    return NULL;
}

static Progress answer_with_existing(Operation *operation)
{
    const Import *import = (Import *)operation;
    Lease *existing = supervisor_find_lease(operation->supervisor, import->existing);
    if (existing && lease_is_live(&existing->record))
        operation_add_result(operation, existing);
    else
        refuse(&operation->refusal, REFUSAL_CONFLICT,
               "%s had the same contents, and was deleted while the archive was read. Send it again.",
               import->existing);
    return STAGE_DONE;
}

/* As for a save or a publish. It holds no slot while it is read, so this is done before that and again after. */
static Progress admit_lease(Operation *operation)
{
    const Import *import = (Import *)operation;
    bool is_image = lease_kind(import) == KIND_IMAGE;
    AdmissionFacts facts = supervisor_admission_facts(operation->supervisor, &import->request->caller);
    Demand demand = {.asks = {[LIMIT_SPEND_CAP_MICROS] = 1, [LIMIT_MAX_STATES] = !is_image, [LIMIT_STORAGE_BYTES] = 1},
                     .publishes = is_image,
                     .takes_image_slot =
                         is_image && !published_find(holdings_for(import), import->archive->record.image)};
    Refusal refusal;
    if (!supervisor_admits(operation->supervisor, &facts, &demand, &refusal))
        operation->refusal = refusal;
    return STAGE_DONE;
}

static void on_id_looked_up(void *context, bool is_free)
{
    ((Import *)context)->is_id_free = is_free;
    on_step_done(context, NULL);
}

static Progress look_up_id(Operation *operation)
{
    Import *import = (Import *)operation;
    import->request->look_up_id(import->request, import->archive->record.id, on_id_looked_up, import);
    return STAGE_WAITS;
}

static LeaseRecord model_of(const Import *import)
{
    const OpenArchive *archive = import->archive;
    const Workspace *workspace = import->request->caller.workspace;
    LeaseRecord model = {.kind = lease_kind(import),
                         .labels = "{}",
                         .image_files = image_files_of(&archive->build),
                         .shape = archive->build.shape,
                         .has_network_device = archive->build.has_network};
    TEXT_COPY(model.workspace, workspace_record(workspace)->name);
    TEXT_COPY(model.key, import->request->caller.key);
    TEXT_COPY(model.image, archive->record.image);
    TEXT_COPY(model.image_id, archive->record.image_id);
    TEXT_COPY(model.image_files.built_for, import->owner);
    TEXT_COPY(model.snapshot, import->operation.capture->id);
    if (model.kind == KIND_IMAGE) {
        TEXT_COPY(model.image_files.snapshot, model.snapshot);
        return model;
    }
    /* A state needs only its build. If its published image is here too, the layers that they share count once. */
    const Lease *image = published_find(holdings_for(import), model.image);
    if (image && text_equal(image->record.id, model.image_id) &&
        text_equal(image->record.image_files.build_id, archive->build.id))
        model.image_files = image->record.image_files;
    AdmissionFacts facts = supervisor_admission_facts(import->operation.supervisor, &import->request->caller);
    /* A ttl that is within the limit cannot be refused. */
    int64_t ttl = MIN(import->request->ttl, facts.workspace.limits.value[LIMIT_MAX_STATE_TTL]);
    const char *labels = *import->request->labels ? import->request->labels : archive->record.labels;
    lease_apply_terms(&facts.workspace.limits, &(Terms){.ttl = &ttl, .name = archive->record.name, .labels = labels},
                      &model, &(Refusal){0});
    return model;
}

static Progress make_lease(Operation *operation)
{
    Import *import = (Import *)operation;
    Supervisor *supervisor = operation->supervisor;
    const char *id = import->archive->record.id;
    LeaseRecord model = model_of(import);
    TEXT_COPY(model.id, id);
    bool keeps_id =
        import->is_id_free && !supervisor_find_lease(supervisor, id) && !supervisor_find_aside(supervisor, id);
    Lease *lease = import->made = keeps_id ? lease_add(supervisor, &model) : lease_reserve(supervisor, &model);
    LeaseRecord *record = &lease->record;
    operation_add_result(operation, lease);
    stored_measure(supervisor, lease->snapshot);
    record->state.size_bytes = lease->snapshot->size_bytes;
    lease_open(supervisor, lease);
    if (record->kind == KIND_IMAGE)
        import->replaced = published_take_name(supervisor, lease);
    else
        lease_set_status(supervisor, lease, STATUS_READY, supervisor->now_ms);
    journal_make_provisional(supervisor, import->replaced != NULL); /* the event of its close */
    lease_write(supervisor, lease);
    lease_write_event(supervisor, record, lease_status(record)->name, json_pack("{sn}", "parent"));
    write_audit(import, record->workspace, record->id);
    journal_make_provisional(supervisor, 2);
    return STAGE_DONE;
}

static Progress choose_stages(Operation *operation)
{
    static const Stage for_built[] = {admit_built, unpack, sync_images, name_built, NULL};
    static const Stage for_existing[] = {unpack, answer_with_existing, NULL};
    static const Stage for_new[] = {admit_lease, unpack, look_up_id, admit_lease, make_lease, NULL};
    Import *import = (Import *)operation;
    const Workspace *workspace = import->request->caller.workspace;
    bool is_built = import->archive->record.kind == ARCHIVE_OF_BUILT;
    if (*import->archive->record.built_for || (is_built && import->request->names_workspace))
        TEXT_COPY(import->owner, workspace_record(workspace)->name);

    const Lease *same = is_built ? NULL : find_same(import);
    operation->next_stage = is_built ? for_built : same ? for_existing : for_new;
    if (same) {
        TEXT_COPY(import->existing, same->record.id);
    } else if (!is_built) {
        char snapshot[ID_SIZE];
        id_new(ID_SNAPSHOT, snapshot);
        operation->capture = stored_hold(operation->supervisor, workspace, snapshot, &(ImageFiles){0});
    }
    return STAGE_DONE;
}

void supervisor_import(Supervisor *supervisor, ImportRequest *request, Reply reply)
{
    static const Stage stages[] = {read_header, wait_for_turn, choose_stages, NULL};
    int count = 0;
    const Operation *other;
    TAILQ_FOREACH (other, &supervisor->leases->operations, link)
        count += other->kind == &import_kind;
    if (count >= HOST_IMPORTS_MAX) {
        Refusal refusal;
        refuse(&refusal, REFUSAL_OVERLOADED, "the host has %d imports in progress. Try again when one has ended.",
               count);
        reply_refusal(reply, &refusal, NULL);
        return;
    }
    Import *import = operation_new(supervisor, &import_kind, NULL, reply);
    import->request = request;
    import->reply = reply;
    import->operation.reply = (Reply){on_import_ended, .context = import};
    operation_run(&import->operation, stages);
}
