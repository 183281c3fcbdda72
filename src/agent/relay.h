/* Joins a call to a stream socket, in both directions. */
#pragma once

#include "loop.h"
#include "session.h"

/* It is the first member of its verb's state, so that the functions below can serve as the verb's. */
typedef struct Relay {
    Call *call;
    Watch watch; /* its owner may use it until relay_open */
    int fd;
    void (*finished)(Call *call, void *state); /* the peer has sent all that it will; this ends the call */
    bool is_open;
    bool owes_eof;
    ByteQueue pending; /* from the host, and no more than its window */
} Relay;

/* Accepts the call and starts, once `call`, `fd` and `finished` are set. */
void relay_open(Relay *relay);

void relay_data(Call *call, void *state, const void *bytes, size_t size);
void relay_eof(Call *call, void *state);
void relay_advance(Call *call, void *state);
void relay_clear(void *state);

#define RELAY_HANDLERS .data = relay_data, .eof = relay_eof, .credit = relay_advance
