#include <criterion/criterion.h>
#include <errno.h>

#include <deskd/error.h>

Test(error, a_caller_can_add_context_to_the_message_in_place)
{
    Error error;
    errno = ENOENT;
    cr_assert_eq(error_from_errno(&error, "cannot read %s", "a%sb"), -ENOENT);
    cr_assert_eq(error_set(&error, EINVAL, "line %d: %s", 3, error.message), -EINVAL);
    cr_assert_eq(error.code, EINVAL);
    cr_assert_str_eq(error.message, "line 3: cannot read a%sb: No such file or directory");
}

Test(error, a_failure_that_left_no_errno_is_still_a_failure)
{
    Error error;
    errno = 0;
    cr_assert_eq(error_from_errno(&error, "short read"), -EIO);
}
