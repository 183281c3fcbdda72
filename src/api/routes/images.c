/* Images: the host's, and those that a workspace has published or has had built for it. */
#include "images.h"

#include "../paging.h"
#include "starts.h"

typedef struct ShownImage {
    AnyImage any;
    ImageUse use;
    int64_t ready;
} ShownImage;

json_t *show_image(const void *subject)
{
    const ShownImage *shown = subject;
    const Image *it = shown ? &shown->any.image : NULL;
    bool is_published = it && image_is_published(it->id, &shown->any.files);
    const Member members[] = {
        {"name", AS_TEXT(it->name)},
        {"id", AS_TEXT(it->id), "The same as `image_id`"},
        {"image_id", AS_TEXT(it->id), "New with each build"},
        {"workspace", TEXT_OR_NULL(it->workspace), "Its owner. Null for the host's"},
        {"published_on", TEXT_OR_NULL(is_published ? shown->any.files.built_name : ""),
         "Of a published image: the built one whose files it needs. Null for a built one"},
        {"vcpus", AS_INTEGER(it->shape.vcpus)},
        {"memory_mib", AS_INTEGER(it->shape.memory_mib)},
        {"screen", AS(show_screen, &it->shape)},
        {"has_network", AS_BOOLEAN(it->has_network), "Whether it has a network device. If not, rebuild it for one"},
        {"size_bytes", AS_INTEGER(it->size_bytes)},
        {"desktops", AS_INTEGER(shown->use.desktops), "The workspace's live desktops that came from any build of it"},
        {"states", AS_INTEGER(shown->use.states), "The same for saved states"},
        {"ready", AS_INTEGER(shown->ready), "Restored copies that the workspace keeps waiting under this name"},
        {"created_at", AS_TIME(it->created_at_ms)},
    };
    return OBJECT("Image", NULL, members);
}

static ShownImage with_use(const Request *request, const Workspace *workspace, AnyImage any)
{
    return (ShownImage){any, supervisor_image_use(request->supervisor, workspace, &any),
                        workspace ? supervisor_ready_copies(request->supervisor, workspace, any.image.name) : 0};
}

const void *image_to_show(Request *request, AnyImage image)
{
    ShownImage *shown = request_allocate(request, sizeof(ShownImage));
    *shown = with_use(request, request->caller.workspace, image);
    return shown;
}

typedef struct Listing {
    Paging paging;
    bool all;
} Listing;

static const Field list_parameters[] = {
    {"all",
     "For the operator: every workspace's images, even those that another of the same name hides, with their use in "
     "all",
     BOOLEAN, AT(Listing, all), DEFAULT(false)},
    {INCLUDE(page_limit)},
    {"after", "The `next` of the page before", TEXT(TITLE_SIZE), AT(Paging, after_name), .text = ""},
    {END},
};

static void list_images(Request *request)
{
    bool all = ((Listing *)request->job)->all;
    if (all && request->role != ROLE_OPERATOR) {
        respond_error(request, REFUSAL_FORBIDDEN, "only the operator can list the images of all workspaces.");
        return;
    }
    const Workspace *workspace = all ? NULL : request->caller.workspace;
    AUTO_FREE AnyImage *images = NULL;
    size_t count;
    Error error;
    if (supervisor_list_images(request->supervisor, workspace, &images, &count, &error) < 0) {
        respond_error(request, REFUSAL_UNAVAILABLE, "%s", error.message);
        return;
    }
    for (size_t i = 0; i < count; i++) {
        const Image *image = &images[i].image;
        ShownImage shown = with_use(request, workspace, images[i]);
        /* A comma sorts before all that a name can hold, so these are in the order of the list. */
        char position[TITLE_SIZE];
        TEXT_FORMAT(position, "%s,%s,%s", image->name, image->workspace, image->id);
        if (!page_add_named(request, &shown, all ? position : image->name))
            break;
    }
    respond_page(request);
}

static void get_image(Request *request)
{
    AnyImage found;
    if (!supervisor_find_image(request->supervisor, request->caller.workspace, request->argument, &found,
                               &request->refusal)) {
        respond_refusal(request, &request->refusal);
        return;
    }
    respond(request, image_to_show(request, found));
}

typedef struct ImageChange {
    int64_t ready;
} ImageChange;

static const Field change_form[] = {{READY_FIELD, AT(ImageChange, ready), REQUIRED}, {END}};

static void on_changed(void *request, const Outcome *outcome)
{
    if (!respond_if_refused(request, outcome))
        get_image(request);
}

static void change_image(Request *request)
{
    AnyImage found;
    if (supervisor_find_image(request->supervisor, request->caller.workspace, request->argument, &found,
                              &request->refusal))
        supervisor_keep_ready(request->supervisor, request->caller.workspace, request->argument,
                              ((ImageChange *)request->job)->ready, (Reply){.done = on_changed, .context = request});
    else
        respond_refusal(request, &request->refusal);
}

typedef struct Publishing {
    char name[NAME_SIZE];
} Publishing;

static const Field publish_form[] = {
    {"name", "An image that the workspace has published under it is replaced", NAME, AT(Publishing, name), REQUIRED},
    {END},
};

static const char *render_published(void *context, const Outcome *outcome)
{
    return request_answer(context, image_to_show(context, image_of_record(outcome->records[0])));
}

static void on_published(void *request, const Outcome *outcome)
{
    if (!respond_if_refused(request, outcome))
        respond_text(request, render_published(request, outcome));
}

static void publish(Request *request)
{
    supervisor_publish(request->supervisor, &request->caller, request->target, ((Publishing *)request->job)->name,
                       (Reply){on_published, request, request->receipt, render_published});
}

typedef struct Deletion {
    const char *id;
} Deletion;

static const Field delete_parameters[] = {
    {"id", "Only the image of that name with this id, even if another hides it", TEXT(ID_SIZE), AT(Deletion, id)},
    {END},
};

static json_t *show_deletion(const void *subject)
{
    const char *it = subject;
    const Member members[] = {{"name", AS_TEXT(it)}, {"deleted", AS_BOOLEAN(true)}};
    return OBJECT(NULL, NULL, members);
}

static void delete_image(Request *request)
{
    supervisor_delete_image(request->supervisor, request->caller.workspace, request->role, request->argument,
                            ((Deletion *)request->job)->id, reply_with(request, request->argument));
}

const Route image_routes[] = {
    {"POST", "/v1/desktops/{id}/publish", "publishDesktop",
     "Make an image of the workspace that begins as this desktop is now", publish, MEMBER | IDEMPOTENT, find_desktop,
     JOB(Publishing), .body = publish_form, .answer = show_image},
    {"GET", "/v1/images", "listImages", "List the host's images and the workspace's own, one for each name",
     list_images, MEMBER | NEEDS_IMAGES, JOB(Listing), list_parameters, .item = show_image},
    {"GET", "/v1/images/{name}", "getImage", "Read the image that a name means in the workspace", get_image,
     MEMBER | NEEDS_IMAGES, .answer = show_image},
    {"PATCH", "/v1/images/{name}", "updateImage", "Keep copies ready of whichever image has that name in the workspace",
     change_image, MEMBER | NEEDS_IMAGES, JOB(ImageChange), .body = change_form, .answer = show_image},
    {"DELETE", "/v1/images/{name}", "deleteImage",
     "Delete an image that is not in use. Only the operator can delete the host's", delete_image, MEMBER | NEEDS_IMAGES,
     JOB(Deletion), delete_parameters, .answer = show_deletion},
    {0},
};
