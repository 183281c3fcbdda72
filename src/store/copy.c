#include <deskd/queries.h>

#include <fcntl.h>

#include <deskd/memory.h>

#include "database.h"

int store_copy(Store *store, Error *error)
{
    /* The name is fixed, so a crash leaves at most one such file, until the next copy. */
    AUTO_FREE char *path = text_new("%s-copy", sqlite3_db_filename(store->db, "main"));
    AUTO_CLOSE int fd = open(path, O_RDWR | O_CREAT | O_TRUNC | O_CLOEXEC, 0600);
    if (fd < 0)
        return error_from_errno(error, "cannot create %s", path);

    AUTO_RESET sqlite3_stmt *vacuum = statement_cached(store, "VACUUM INTO :path");
    bind_text(vacuum, ":path", path);
    int result = statement_step(store, vacuum, error);
    unlink(path);
    return result < 0 ? result : take_fd(&fd);
}
