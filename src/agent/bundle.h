/* The files that a checker asks for, on their way from a desktop to its clean copy. The agent packs and unpacks them
 * as a command of its own, so that it goes on serving meanwhile. Both say on stderr what they leave out, a line each.
 *
 * A bundle is a row of pieces, in the order of a walk through each of the paths. No piece holds a path: an entry is
 * placed by its depth and one name, under a path that the unpacker was given itself. So whatever a hostile desktop
 * sends, it can write nowhere else. */
#pragma once

#include <stdint.h>

enum {
    BUNDLE_DEPTH_MAX = 64,
    BUNDLE_DATA_MAX = 32 * 1024,
};

typedef enum PieceKind {
    PIECE_FOLDER,
    PIECE_FILE, /* PIECE_DATA follows, as often as it takes */
    PIECE_LINK, /* one PIECE_DATA follows, with the target */
    PIECE_DATA,
} PieceKind;

typedef struct Piece {
    uint32_t kind;
    uint32_t size;  /* of what follows: the data, or the name of an entry below depth 0 */
    uint32_t path;  /* which of those that were asked for */
    uint32_t depth; /* 0 for that path itself */
    uint32_t mode;
    uint32_t uid;
    uint32_t gid;
    uint32_t modified_at_ns;
    int64_t modified_at_s;
} Piece;

/* Each returns an exit status. `paths` ends with NULL. */

/* To stdout, with the rights of the desktop's user. */
int bundle_pack(char **paths);
/* From the file WIRE_BUNDLE_PATH, in place of what those paths hold now. */
int bundle_unpack(char **paths);
