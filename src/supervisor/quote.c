/* A quote is a start that stops after its admission; a choice is a quote for something smaller. */
#include "start.h"

#include <deskd/lease.h>
#include <deskd/memory.h>

#define DOUBT_MS (5 * MINUTE_MS)

typedef struct Variant {
    const Supervisor *supervisor;
    const StartRequest *request;
    const Standing *standing;
    Wish wish;
} Variant;

void plan_note_failed_image(Supervisor *supervisor, const char *image_id)
{
    FailedImage *entry = supervisor->failed_images;
    for (FailedImage *other = entry; other < supervisor->failed_images + FAILED_IMAGES_MAX; other++)
        if (!text_equal(entry->id, image_id) && (text_equal(other->id, image_id) || other->at_ms < entry->at_ms))
            entry = other;
    TEXT_COPY(entry->id, image_id);
    entry->at_ms = supervisor->now_ms;
}

static bool has_just_failed(const Supervisor *supervisor, const char *image_id)
{
    for (size_t i = 0; i < FAILED_IMAGES_MAX; i++)
        if (text_equal(supervisor->failed_images[i].id, image_id))
            return supervisor->now_ms < supervisor->failed_images[i].at_ms + DOUBT_MS;
    return false;
}

static bool variant_passes(void *context, int64_t count, int64_t ttl, int64_t *estimate_micros)
{
    const Variant *variant = context;
    Wish wish = variant->wish;
    wish.count = count;
    wish.ttl = ttl;
    Demand demand;
    Refusal refusal;
    bool passes = demand_of_wish(variant->standing, &wish, &demand, &refusal) &&
                  plan_is_admitted(variant->supervisor, variant->request, variant->standing, &demand, &refusal);
    *estimate_micros = demand.estimate_micros;
    return passes;
}

static void search(Variant variant, const Choice *like, Choices *choices)
{
    /* A ttl that is itself refused is searched from as it was asked for, so that the choice shows the shorter one. */
    int64_t asked = variant.request->ttl;
    int64_t ttl;
    Refusal refusal;
    if (!lease_grant_ttl(&variant.standing->workspace.limits, asked, variant.wish.shape.vcpus, &ttl, &refusal))
        ttl = asked > LEASE_SECONDS_MAX ? LEASE_SECONDS_MAX + 1 : asked;
    choices_search(choices, like, variant.request->count, ttl, variant_passes, &variant);
}

static int larger_first(const void *a, const void *b)
{
    const Shape *left = &((const Image *)a)->shape;
    const Shape *right = &((const Image *)b)->shape;
    return (int)(left->vcpus != right->vcpus ? right->vcpus - left->vcpus : right->memory_mib - left->memory_mib);
}

static bool is_smaller_build(const Image *image, const Image *original)
{
    return *image->family && text_equal(image->family, original->family) &&
           image->shape.vcpus <= original->shape.vcpus && image->shape.memory_mib <= original->shape.memory_mib &&
           larger_first(original, image) < 0;
}

static void search_smaller_images(Variant variant, Choices *choices)
{
    Hypervisor *hypervisor = variant.supervisor->hypervisor;
    Image original;
    AUTO_FREE Image *images = NULL;
    size_t count;
    Error error;
    if (hypervisor->find_image(hypervisor, variant.request->image, &original, &error) < 0 ||
        hypervisor->list_images(hypervisor, &images, &count, &error) < 0 || count == 0)
        return;

    qsort(images, count, sizeof(Image), larger_first);
    for (const Image *image = images; image < images + count; image++) {
        if (!is_smaller_build(image, &original))
            continue;
        Choice like = {.is_doubtful = has_just_failed(variant.supervisor, image->id)};
        TEXT_COPY(like.image, image->name);
        variant.wish.shape = image->shape;
        search(variant, &like, choices);
    }
}

void supervisor_quote(Supervisor *supervisor, const StartRequest *request, Quote *quote)
{
    queue_catch_up(supervisor);
    *quote = (Quote){0};
    Plan plan;
    if (plan_make(supervisor, request, &plan, &quote->refusal))
        plan_is_admitted(supervisor, request, &plan.standing, &plan.demand, &quote->refusal);
    quote->vcpu_seconds = plan.demand.asks[LIMIT_VCPU_SECONDS_PER_DAY];
    quote->estimate_micros = plan.demand.estimate_micros;
    if (!quote->refusal.excess.limit)
        return;

    Variant variant = {supervisor, request, &plan.standing, plan.wish};
    Choice like = {.is_doubtful = has_just_failed(supervisor, plan.model.image_id)};
    search(variant, &like, &quote->choices);
    if (!request->parent)
        search_smaller_images(variant, &quote->choices);
}
