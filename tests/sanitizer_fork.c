/* Linked into programs that use libvirt, in a build with GCC's ASan before version 14.
 *
 * libvirt allocates between fork and exec. That ASan does not take its own locks around a fork, so about one child in a
 * thousand inherits one that another thread held, and spins for ever. */
#include <pthread.h>

void lock_allocator(void) __asm__("_ZN6__lsan13LockAllocatorEv");
void unlock_allocator(void) __asm__("_ZN6__lsan15UnlockAllocatorEv");
void lock_stacks(void) __asm__("_ZN11__sanitizer17StackDepotLockAllEv");
void unlock_stacks(void) __asm__("_ZN11__sanitizer19StackDepotUnlockAllEv");

__attribute__((constructor)) static void guard_forks(void)
{
    pthread_atfork(lock_stacks, unlock_stacks, unlock_stacks);
    pthread_atfork(lock_allocator, unlock_allocator, unlock_allocator);
}
