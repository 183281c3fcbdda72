/* Every verb, in the groups and the order of help. */
#pragma once

#include "verb.h"

typedef struct VerbGroup {
    const char *title;
    const Verb *const *verbs; /* ends with NULL */
} VerbGroup;

/* Ends with {0}. */
extern const VerbGroup VERB_GROUPS[];

const Verb *verb_find(const char *name);

/* Whether `verb` is `noun` followed by another word, and whether any is. */
bool verb_is_under(const Verb *verb, const char *noun);
bool verb_is_noun(const char *noun);
