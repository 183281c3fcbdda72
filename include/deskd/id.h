/* Random identifiers such as "d-3f9c2a71b0e4". They are safe in paths, XML and hostnames. */
#pragma once

#include <stdbool.h>

enum {
    ID_SIZE = 16,
    FINGERPRINT_SIZE = 65,
};

typedef enum IdKind {
    ID_DESKTOP = 'd',
    ID_STATE = 's',
    ID_IMAGE = 'i',
    ID_MACHINE = 'm',
    ID_SNAPSHOT = 'c',
    ID_INSTANCE = 'h',
    ID_KEY = 'k',
    ID_RUN = 'r',
    ID_GRANT = 'g',
    ID_SENDER = 'p',
} IdKind;

void id_new(IdKind kind, char id[ID_SIZE]);
/* The id of `kind` that has the digits of `other`. */
void id_derive(IdKind kind, const char *other, char id[ID_SIZE]);
bool id_is(IdKind kind, const char *text);

/* A hash of `text`, in hex, that no other text has. */
void id_fingerprint(const char *text, char fingerprint[FINGERPRINT_SIZE]);
