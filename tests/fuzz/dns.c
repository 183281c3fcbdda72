/* A guest's DNS query, or a resolver's answer. A query's name is clean, and its answer repeats the id and the question.
 */
#include "fuzz.h"

#include <stdlib.h>
#include <string.h>

#include <deskd/memory.h>

#include "dns.h"

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t size)
{
    Question question = {0};
    AUTO_FREE uint8_t *message = memory_duplicate(bytes, size);
    size_t kept = dns_adopt_answer(&question, message, size);
    if (kept > size || dns_adopt_answer(&question, message, kept) != kept)
        abort();

    char clean[HOST_NAME_SIZE];
    if (!dns_read_question(bytes, size, &question))
        return 0;
    if (*question.name && (!host_name_clean(question.name, clean) || strcmp(question.name, clean) != 0))
        abort();

    uint8_t answer[DNS_ANSWER_MAX];
    size_t answer_size = dns_write_answer(&question, ns_r_noerror, 0xf0000001, answer);
    assert(question.size <= size && answer_size > question.size && answer_size <= sizeof(answer));
    assert(memcmp(answer, bytes, NS_INT16SZ) == 0);
    assert(memcmp(answer + NS_HFIXEDSZ, bytes + NS_HFIXEDSZ, question.size - NS_HFIXEDSZ) == 0);
    assert(!dns_read_question(answer, answer_size, &question));
    return 0;
}
