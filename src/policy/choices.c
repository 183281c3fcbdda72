#include <deskd/choices.h>

#include <string.h>

typedef struct Search {
    Trial passes;
    void *context;
    int64_t count;
    int64_t ttl;
    int64_t estimate_micros;
} Search;

static bool passes_now(Search *search)
{
    return search->passes(search->context, search->count, search->ttl, &search->estimate_micros);
}

/* Lowers one of the search's figures to the largest that passes. Less of either never fares worse, so halving works. */
static bool lower(Search *search, int64_t *figure)
{
    int64_t passing = 0;
    for (int64_t failing = *figure + 1; passing + 1 < failing;) {
        *figure = passing + (failing - passing) / 2;
        *(passes_now(search) ? &passing : &failing) = *figure;
    }
    *figure = passing;
    return passing > 0 && passes_now(search);
}

static void add(Choices *choices, Choice choice, const Search *asked, const Search *found)
{
    choice.count = found->count < asked->count ? found->count : 0;
    choice.ttl = found->ttl < asked->ttl ? found->ttl : 0;
    choice.estimate_micros = found->estimate_micros;

    size_t at = choices->count;
    while (at > 0 && choices->items[at - 1].is_doubtful && !choice.is_doubtful)
        at--;
    if (at == CHOICES_MAX)
        return;
    choices->count += choices->count < CHOICES_MAX;
    memmove(&choices->items[at + 1], &choices->items[at], (choices->count - 1 - at) * sizeof(Choice));
    choices->items[at] = choice;
}

void choices_search(Choices *choices, const Choice *like, int64_t count, int64_t ttl, Trial passes, void *context)
{
    Search asked = {passes, context, count, ttl, 0};
    if (passes_now(&asked)) {
        add(choices, *like, &asked, &asked);
        return;
    }

    Search fewer = asked;
    Search shorter = asked;
    bool fewer_passes = lower(&fewer, &fewer.count);
    bool shorter_passes = lower(&shorter, &shorter.ttl);
    if (fewer_passes)
        add(choices, *like, &asked, &fewer);
    if (shorter_passes)
        add(choices, *like, &asked, &shorter);

    /* One copy, for as long as it can have; and as many as there is room for, for less. */
    Search one = {passes, context, 1, ttl, 0};
    Search most = {passes, context, count, 1, 0};
    if (!fewer_passes && count > 1 && lower(&one, &one.ttl))
        add(choices, *like, &asked, &one);
    if (!shorter_passes && lower(&most, &most.count) && most.count > (fewer_passes ? fewer.count : 1)) {
        most.ttl = ttl;
        if (lower(&most, &most.ttl))
            add(choices, *like, &asked, &most);
    }
}
