/* Folders of made-up layers. */
#pragma once

#include <criterion/criterion.h>
#include <errno.h>
#include <string.h>

#include <deskd/memory.h>

#include "vm/files/images.h"

/* Each test runs in a process of its own, inside a fresh folder that these make and remove. */
void enter_scratch(void);
void leave_scratch(void);

void write_text(const char *path, const char *text);
/* For the caller to free. */
char *read_text(const char *path);

Manifest sample_manifest(ManifestKind kind);
/* Fills the existing `folder` with a file for each role, and seals it. */
void seal_sample(const char *folder, Manifest *manifest);

#define OLD "i-000000000001"
#define NEWER "i-000000000002"
#define OTHER "i-000000000003"

/* Adds a build to the folder "images", and points `name` at it. */
void publish(const char *name, const char *id);
bool exists(const char *id);

/* Needs an Error named `error`. */
#define ASSERT_OK(call) cr_assert((call) >= 0, "%s", error.message)
#define ASSERT_FAILS(call, expected, part) \
    do { \
        cr_assert_eq((call), -(expected)); \
        cr_assert(strstr(error.message, part), "the message is: %s", error.message); \
    } while (0)
