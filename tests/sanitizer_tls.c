/* Linked into programs that use libvirt, in a build with GCC's ASan before version 14.
 *
 * That ASan takes a loaded library's thread-local block for one of glibc 2.19 if it happens to start 16 bytes into a
 * page, and reads its size from the bytes before it. The leak check then crashes at exit. */
const char *default_options(void) __asm__("__asan_default_options");

const char *default_options(void)
{
    return "intercept_tls_get_addr=0";
}
