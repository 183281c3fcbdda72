#include "vm/qemu/sharing.h"

#include <fcntl.h>

#include "fixture.h"

TestSuite(sharing, .init = enter_scratch, .fini = leave_scratch);

static Error error;

Test(sharing, a_file_has_a_writer_until_that_closes_it)
{
    int writer = file_create(".", "overlay", &error);
    AUTO_CLOSE int reader = open("overlay", O_RDONLY | O_CLOEXEC);
    cr_assert(sharing_has_writer(reader));
    close(writer);
    cr_assert_not(sharing_has_writer(reader));
}

/* The service has no CAP_LEASE. */
Test(sharing, another_users_file_counts_as_written_when_we_may_not_ask)
{
    enum {
        NOBODY = 65534,
    };
    uid_t user = geteuid();
    AUTO_CLOSE int of_root = open("/etc/passwd", O_RDONLY | O_CLOEXEC);
    cr_assert_eq(seteuid(user == 0 ? NOBODY : user), 0);
    bool has_writer = sharing_has_writer(of_root);
    cr_assert_eq(seteuid(user), 0);
    cr_assert(has_writer);
}
