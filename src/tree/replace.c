/* What becomes of a file that is copied over, alone or in a folder. */
#include <fcntl.h>
#include <sys/fsuid.h>
#include <unistd.h>

#include <deskd/tree.h>

bool tree_may_replace(int folder, const char *name, const struct stat *old, mode_t mode)
{
    /* The agent acts as a user by setfsuid, which with -1 only tells who that is. */
    bool is_own = old->st_uid == (uid_t)setfsuid((uid_t)-1);
    return (is_own && !(mode & S_IWUSR)) || faccessat(folder, name, W_OK, AT_EACCESS) == 0;
}

mode_t tree_keep_private(mode_t mode, mode_t old)
{
    return S_ISREG(old) && !(old & (S_IRWXG | S_IRWXO)) ? mode & S_IRWXU : mode;
}
