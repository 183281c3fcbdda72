/* A guest's bytes on port 80 or 443. The same sites are judged however they are split, and nothing that was held is
 * cleared but by a judgement. */
#include "fuzz.h"

#include <stdlib.h>
#include <string.h>
#include <sys/param.h>

#include <deskd/network.h>

#include "site.h"

typedef struct Outcome {
    uint64_t digest; /* of all that the judge was asked */
    size_t judgements;
    size_t cleared;
    bool is_refused;
} Outcome;

static bool judge(void *context, const char *host, bool readable)
{
    Outcome *outcome = context;
    char clean[HOST_NAME_SIZE];
    uint16_t port;
    assert(!outcome->is_refused);
    if (host && (!host_port_parse(host, clean, &port) || strcmp(host, clean) != 0))
        abort();
    for (const char *at = host ? host : readable ? "-" : "?"; *at; at++)
        outcome->digest = outcome->digest * 257 + (uint8_t)*at;
    outcome->judgements++;
    outcome->is_refused = host ? *host == 'b' : !readable;
    return !outcome->is_refused;
}

static Outcome feed(const uint8_t *bytes, size_t size, size_t piece)
{
    Outcome outcome = {0};
    SiteReader *reader = site_reader_new(judge, &outcome);
    for (size_t fed = 0; fed < size; fed += piece) {
        Outcome before = outcome;
        size_t length = MIN(piece, size - fed);
        bool has_passed = site_reader_feed(reader, bytes + fed, length);
        assert(has_passed == !outcome.is_refused && site_reader_held(reader) <= fed + length - before.cleared);
        outcome.cleared = fed + length - site_reader_held(reader);
        bool is_in_body = before.judgements > 0 && before.cleared == fed;
        assert(outcome.cleared == before.cleared || outcome.judgements > before.judgements || is_in_body);
        assert(outcome.cleared == before.cleared || piece > 1 || has_passed);
    }
    site_reader_see_answer(reader, bytes + size / 2, size - size / 2); /* which must only not crash */
    site_reader_free(reader);
    return outcome;
}

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t size)
{
    Outcome whole = feed(bytes, size, size);
    const size_t pieces[] = {1, 2 + size % 61};
    for (size_t i = 0; i < sizeof(pieces) / sizeof(*pieces); i++) {
        Outcome split = feed(bytes, size, pieces[i]);
        assert(split.digest == whole.digest && split.judgements == whole.judgements && split.cleared == whole.cleared);
    }
    return 0;
}
