#include "dns.h"

#include <resolv.h>
#include <string.h>

enum {
    TTL_SECONDS = 30
};

bool dns_read_question(const uint8_t *query, size_t size, Question *question)
{
    HEADER header;
    if (size < NS_HFIXEDSZ)
        return false;
    memcpy(&header, query, sizeof(header));
    if (header.qr || header.opcode != ns_o_query || ntohs(header.qdcount) != 1)
        return false;

    char name[NS_MAXDNAME];
    int length = dn_expand(query, query + size, query + NS_HFIXEDSZ, name, sizeof(name));
    question->size = NS_HFIXEDSZ + (size_t)length + NS_QFIXEDSZ;
    if (length < 0 || question->size > size || question->size > sizeof(question->bytes))
        return false;
    memcpy(question->bytes, query, question->size);
    if (!host_name_clean(name, question->name))
        *question->name = '\0';

    const uint8_t *cursor = query + NS_HFIXEDSZ + length;
    uint16_t class;
    NS_GET16(question->type, cursor);
    NS_GET16(class, cursor);
    return class == ns_c_in;
}

size_t dns_write_answer(const Question *question, ns_rcode code, uint32_t address, uint8_t answer[DNS_ANSWER_MAX])
{
    HEADER asked;
    memcpy(&asked, question->bytes, sizeof(asked));
    HEADER header = {.id = asked.id,
                     .qr = 1,
                     .rd = asked.rd,
                     .ra = 1,
                     .rcode = code,
                     .qdcount = htons(1),
                     .ancount = htons(address != 0)};
    memcpy(answer, question->bytes, question->size);
    memcpy(answer, &header, sizeof(header));
    uint8_t *cursor = answer + question->size;
    if (address) {
        NS_PUT16(NS_CMPRSFLGS << 8 | NS_HFIXEDSZ, cursor); /* a pointer to the question's name */
        NS_PUT16(ns_t_a, cursor);
        NS_PUT16(ns_c_in, cursor);
        NS_PUT32(TTL_SECONDS, cursor);
        NS_PUT16(NS_INADDRSZ, cursor);
        NS_PUT32(address, cursor);
    }
    return (size_t)(cursor - answer);
}

/* Returns where the question or record at `offset` ends, or 0 if that is past `size`. */
static size_t skip_entry(const uint8_t *message, size_t size, size_t offset, bool is_record)
{
    int length = dn_skipname(message + offset, message + size);
    offset += (size_t)length + (is_record ? NS_RRFIXEDSZ : NS_QFIXEDSZ);
    if (length < 0 || offset > size)
        return 0;
    if (is_record)
        offset += (size_t)message[offset - 2] << 8 | message[offset - 1];
    return offset > size ? 0 : offset;
}

size_t dns_adopt_answer(const Question *question, uint8_t *message, size_t size)
{
    HEADER header;
    if (size < NS_HFIXEDSZ)
        return 0;
    memcpy(&header, message, sizeof(header));
    size_t end = ntohs(header.qdcount) == 1 ? skip_entry(message, size, NS_HFIXEDSZ, false) : 0;
    for (unsigned i = 0; end && i < ntohs(header.ancount); i++)
        end = skip_entry(message, size, end, true);
    header.nscount = header.arcount = 0;
    memcpy(message, &header, sizeof(header));
    memcpy(message, question->bytes, NS_INT16SZ); /* the id */
    return end;
}
