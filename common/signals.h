/*
 * The signals that people and supervisors send to stop or steer a program.
 *
 * With `-- COMMAND` we stand where the command would have stood, so it must get each of them exactly once: many
 * programs take a second one as the order to quit without cleaning up. Ctrl-C, `kill -- -PGID` and systemd reach it
 * without us, while `kill PID` reaches only us, and a signal does not say which it was. So an idle child, the witness,
 * stays in our process group. What it got as well was not sent to us alone.
 */
#pragma once

#include <signal.h>

#include "common/error.h"

struct signals {
    int fd; /* Readable while one is pending. */
    pid_t witness;
    int witness_socket;
};

/* Holds them, and SIGCHLD, for signals_next(). */
void signals_block(sigset_t *original_mask);

bool signals_open(struct signals *signals, bool with_witness, struct error *err);
void signals_close(struct signals *signals);

/* The number of a pending signal, or 0. */
int signals_next(struct signals *signals);
/* Sends `pid` a signal that we have just received, unless it has received that too. */
void signals_forward(struct signals *signals, int number, pid_t pid);
/* True for those that ask a program to end. */
bool signals_means_stop(int number);
