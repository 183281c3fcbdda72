/* Labels: an object of strings, stored as JSON text. */
#pragma once

#include "../request.h"

#define NO_LABELS "{}"

/* Steps for a row that is AT a char[LABELS_SIZE]. They read the body's "labels", the same laid over the target's, its
 * "change_labels" applied to the target's, and the query's "label=NAME=VALUE" parameters. */
void labels_read(Request *request, Fields *body, void *labels);
void labels_read_additions(Request *request, Fields *body, void *labels);
void labels_read_changes(Request *request, Fields *body, void *labels);
void labels_read_filter(Request *request, Fields *query, void *labels);

/* Only describes. */
json_t *show_label_changes(const void *subject);

/* Whether `labels` has every label of `filter`. */
bool labels_match(const char *labels, const char *filter);
