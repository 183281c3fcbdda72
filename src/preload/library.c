#include "library.h"

#include <pthread.h>
#include <signal.h>

void start_thread(void *(*run)(void *unused))
{
    /* QEMU takes its signals from a signalfd, which works only while every thread blocks them. */
    sigset_t all;
    sigset_t before;
    sigfillset(&all);
    pthread_sigmask(SIG_SETMASK, &all, &before);
    pthread_t thread;
    errno = pthread_create(&thread, NULL, run, NULL);
    require(errno == 0, "start a thread");
    pthread_sigmask(SIG_SETMASK, &before, NULL);
}
