/* Labels: an object of strings, stored as JSON text. */
#pragma once

#include <deskd/fields.h>
#include <deskd/records.h>

#define NO_LABELS "{}"

/* Writes the body's "labels", laid over `inherited`, to `labels`. */
void labels_read(Fields *body, const char *inherited, char labels[LABELS_SIZE]);

/* Writes the query's "label=NAME=VALUE" parameters as labels. */
void labels_read_filter(Fields *query, char filter[LABELS_SIZE]);

/* Whether `labels` has every label of `filter`. */
bool labels_match(const char *labels, const char *filter);
