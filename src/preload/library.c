#include "library.h"

#include <errno.h>
#include <pthread.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

void require(bool done, const char *action)
{
    if (done)
        return;
    fprintf(stderr, "deskd-preload.so cannot %s: %s\n", action, strerror(errno));
    _exit(EXIT_FAILURE);
}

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
