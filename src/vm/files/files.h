/* Files and folders. Modes are exact, whatever the umask. Everything here blocks. */
#pragma once

#include <stdint.h>
#include <sys/types.h>
#include <sys/un.h>

#include <deskd/error.h>
#include <deskd/id.h>

/* Makes a folder, or gives an existing one `mode`. */
int folder_make(const char *path, mode_t mode, Error *error);

/* Removes a folder and all in it, following no links. A failure is logged; a missing folder is none. */
void folder_remove(const char *path);

/* The entries that are ids of `kind`, for the caller to free. A missing folder has none. */
typedef struct IdList {
    size_t count;
    char ids[][ID_SIZE];
} IdList;
IdList *folder_list_ids(const char *path, IdKind kind);
bool id_list_has(const IdList *list, const char *id);

/* These two return a descriptor. A created file is empty, and private to this user. */
int file_open(const char *folder, const char *name, Error *error);
int file_create(const char *folder, const char *name, Error *error);

/* Creates a file that holds `text`. */
int file_create_text(const char *folder, const char *name, const char *text, mode_t mode, Error *error);

/* Links the file `name` in the folder `from` into the folder `to`. */
int file_link(const char *from, const char *to, const char *name, Error *error);
int file_link_as(const char *from, const char *name, const char *to, const char *new_name, Error *error);
/* -1 if it is not there. */
int64_t file_size(const char *folder, const char *name);

/* Lets only its owner write a file, if others could. */
int file_protect(const char *folder, const char *name, Error *error);

/* Transfer exactly `size` bytes, or return -1 with errno set. */
int file_read_at(int fd, void *bytes, size_t size, int64_t offset);
int file_write_at(int fd, const void *bytes, size_t size, int64_t offset);

/* Finds the first stretch of data at or after `*start`. Returns its length, 0 at the end, or -1 with errno set. */
int64_t file_next_data(int fd, int64_t *start);

/* What a file occupies, or 0 if that cannot be told. */
int64_t file_stored_bytes(int fd);

/* Copies into an empty file, keeping holes, and sharing blocks where the filesystem can. */
int file_copy(int from, int to, Error *error);

/* The same for the bytes from `start` up to `end`, into a file that is long enough and has a hole there. */
int file_copy_range(int from, int to, int64_t start, int64_t end, Error *error);

/* Flushes a file, or with `name` ".", the folder. */
int file_sync(const char *folder, const char *name, Error *error);

/* The path of a program or library of deskd's, for the caller to free: beside this program, as in a build folder, or
 * else where it is installed. */
char *file_of_deskd(const char *name);

struct sockaddr_un socket_address(const char *folder, const char *name);
/* Returns a unix socket of `type` that is connected. With SOCK_NONBLOCK, neither this call nor the socket waits. */
int socket_connect(int type, const char *folder, const char *name, Error *error);
