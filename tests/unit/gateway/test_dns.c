#include <string.h>

#include <deskd/memory.h>
#include <deskd/text.h>

#include "dns.h"
#include "support.h"

#define TEXT(literal) literal, sizeof(literal) - 1
#define HEAD "\x12\x34\1\0\0\1\0\0\0\0\0\0"
#define A_IN "\0\1\0\1"
#define QUESTION "\1A\4Test\0" A_IN

static bool reads(const char *query, size_t size, Question *question)
{
    AUTO_FREE uint8_t *exact = memory_duplicate(query, size);
    return dns_read_question(exact, size, question);
}

Test(dns, an_answer_repeats_the_question_as_it_came_and_drops_what_followed)
{
    Question question;
    uint8_t answer[DNS_ANSWER_MAX];
    cr_assert(reads(TEXT("\x12\x34\1\x20\0\1\0\0\0\0\0\1" QUESTION "\0\0\x29\4\xd0\0\0\0\0\0\0"), &question));
    cr_assert(text_equal(question.name, "a.test") && question.type == ns_t_a);

    const char found[] = "\x12\x34\x81\x80\0\1\0\1\0\0\0\0" QUESTION "\xc0\x0c" A_IN "\0\0\0\x1e\0\4\xf0\0\0\1";
    cr_assert_eq(dns_write_answer(&question, ns_r_noerror, 0xf0000001, answer), sizeof(found) - 1);
    cr_assert_arr_eq(answer, found, sizeof(found) - 1);

    const char missing[] = "\x12\x34\x81\x83\0\1\0\0\0\0\0\0" QUESTION;
    cr_assert_eq(dns_write_answer(&question, ns_r_nxdomain, 0, answer), sizeof(missing) - 1);
    cr_assert_arr_eq(answer, missing, sizeof(missing) - 1);
}

Test(dns, only_one_whole_question_is_read)
{
    Question question;
    for (size_t size = 0; size < sizeof(HEAD QUESTION) - 1; size++)
        cr_assert_not(reads(HEAD QUESTION, size, &question), "%zu bytes", size);
    cr_assert_not(reads(TEXT("\x12\x34\x81\0\0\1\0\0\0\0\0\0" QUESTION), &question), "an answer");
    cr_assert_not(reads(TEXT("\x12\x34\x28\0\0\1\0\0\0\0\0\0" QUESTION), &question), "an update");
    cr_assert_not(reads(TEXT("\x12\x34\1\0\0\2\0\0\0\0\0\0" QUESTION QUESTION), &question), "two questions");
    cr_assert_not(reads(TEXT(HEAD "\1a\0\0\1\0\3"), &question), "another class");
    cr_assert_not(reads(TEXT(HEAD "\1a\xc0\x0c" A_IN), &question), "a name that points at itself");
}

Test(dns, a_dot_or_a_nul_within_a_label_makes_no_name)
{
    Question question;
    cr_assert(reads(TEXT(HEAD "\6a.test\0" A_IN), &question) && !*question.name);
    cr_assert(reads(TEXT(HEAD "\1a\6test\0x\0" A_IN), &question) && !*question.name);
    cr_assert(reads(TEXT(HEAD "\0" A_IN), &question) && !*question.name);
}

Test(dns, the_longest_name_fills_the_answer)
{
    char query[DNS_QUESTION_MAX] = HEAD;
    text_format(query + NS_HFIXEDSZ, NS_MAXCDNAME, "\77%063d\77%063d\77%063d\75%060dz", 0, 0, 0, 0);
    memcpy(query + NS_HFIXEDSZ + NS_MAXCDNAME, (const char[]){0, 1, 0, 1}, NS_QFIXEDSZ);
    Question question;
    uint8_t answer[DNS_ANSWER_MAX];
    cr_assert(reads(query, sizeof(query), &question) && strlen(question.name) == 253);
    cr_assert_eq(dns_write_answer(&question, ns_r_noerror, 1, answer), sizeof(answer));
}

#define MAIL_QUESTION "\1a\4test\0\0\x0f\0\1"
#define MAIL_RECORD "\xc0\x0c\0\x0f\0\1\0\0\0\1\0\6\0\1\1m\xc0\x0c"

Test(dns, a_resolvers_answer_gets_the_guests_id_and_loses_the_addresses_that_follow_it)
{
    const char sent[] =
        "\x56\x78\x81\x80\0\1\0\1\0\0\0\1" MAIL_QUESTION MAIL_RECORD "\xc0\x26" A_IN "\0\0\0\1\0\4\x0a\0\0\1";
    const char passed[] = "\x12\x34\x81\x80\0\1\0\1\0\0\0\0" MAIL_QUESTION MAIL_RECORD;
    Question question;
    cr_assert(reads(TEXT(HEAD MAIL_QUESTION), &question));
    for (size_t size = 0; size < sizeof(sent); size++) {
        AUTO_FREE uint8_t *message = memory_duplicate(sent, size);
        size_t kept = dns_adopt_answer(&question, message, size);
        cr_assert_eq(kept, size < sizeof(passed) - 1 ? 0 : sizeof(passed) - 1, "%zu bytes", size);
        cr_assert(memcmp(message, passed, kept) == 0);
    }
}
