/* The folder of an export, laid out as an image folder of Hugging Face `datasets`. The SDK writes the same.
 *
 * It does not load until dataset_finish. If deskctl fails or is interrupted before that, the folder is left as it was.
 * There is one in a process. A function that fails reports it and ends deskctl. */
#pragma once

#include "client/command.h"

#define DATASET_PICTURES "pictures"
#define DATASET_LONG "long"

/* `path` must be new or an empty folder. With `quotes_tasks`, the column `task` holds JSON. */
void dataset_begin(Command *command, const char *path, bool quotes_tasks);

/* A `name` is relative to the folder. */
bool dataset_has(const char *name);
void dataset_add_picture(const char *name, const void *bytes, size_t size);
void dataset_add_long(const char *name, const char *text);
void dataset_add_row(const json_t *row);
void dataset_add_episode(const json_t *episode);

/* Returns the number of its pictures. */
int64_t dataset_finish(void);
