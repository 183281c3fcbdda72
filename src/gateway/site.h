/* Reads the names of the sites that a guest asks for on a connection to port 80 or 443: the Host of every HTTP request,
 * or the server name of a TLS ClientHello. The first byte tells which of the two it speaks. No byte is cleared for
 * sending before the name that goes with it has been judged. Does no I/O. */
#pragma once

#include <stdbool.h>
#include <stddef.h>

enum {
    SITE_HEAD_MAX = 64 * 1024 /* the most that is ever held back */
};

typedef struct SiteReader SiteReader;

/* `host` is a clean name, or an address as address_format writes it, without a port. It is NULL if the bytes name no
 * site, and then `readable` is as for network_allows_nameless. If unreadable bytes are allowed, so is all that follows
 * them. */
typedef bool (*SiteJudge)(void *context, const char *host, bool readable);

SiteReader *site_reader_new(SiteJudge judge, void *context);
void site_reader_free(SiteReader *reader);

/* Takes the guest's next bytes. Returns false once the judge has refused. */
bool site_reader_feed(SiteReader *reader, const void *bytes, size_t size);
/* Takes the server's next bytes, to see whether it accepts a WebSocket. */
void site_reader_see_answer(SiteReader *reader, const void *bytes, size_t size);
/* How many of the last bytes that were fed may not be sent yet. */
size_t site_reader_held(const SiteReader *reader);
