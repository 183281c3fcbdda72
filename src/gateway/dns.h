/* A guest's DNS query, and the answers that the gateway makes up for it. Does no I/O. */
#pragma once

#include <arpa/nameser.h>

#include <deskd/network.h>

enum {
    DNS_QUESTION_MAX = NS_HFIXEDSZ + NS_MAXCDNAME + NS_QFIXEDSZ,
    DNS_ANSWER_MAX = DNS_QUESTION_MAX + NS_INT16SZ + NS_RRFIXEDSZ + NS_INADDRSZ,
};

typedef struct Question {
    char name[HOST_NAME_SIZE]; /* clean; empty if no host could have it */
    uint16_t type;
    uint8_t bytes[DNS_QUESTION_MAX]; /* the query's header and question as they came */
    size_t size;
} Question;

/* False unless it is a standard query with one question, of the class IN. */
bool dns_read_question(const uint8_t *query, size_t size, Question *question);
/* Returns its size. It holds an A record unless `address`, which is in the host's byte order, is 0. */
size_t dns_write_answer(const Question *question, ns_rcode code, uint32_t address, uint8_t answer[DNS_ANSWER_MAX]);
/* Makes a resolver's `message` the answer to `question`, without the sections that follow the answers, where it may
 * give real addresses. Returns the new size, or 0 if it is malformed. */
size_t dns_adopt_answer(const Question *question, uint8_t *message, size_t size);
