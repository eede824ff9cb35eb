/* The commands of `stackwell`. Each takes the arguments from its own name on, and gives the exit status. */
#pragma once

#include "common/options.h"

#define DEFAULT_DATA_DIR "stackwell-data"

int command_serve(int argc, char **argv);
int command_backup(int argc, char **argv);
int command_restore(int argc, char **argv);
int command_check(int argc, char **argv);

/* True if the command should run. If not, help or an error has been printed, and `status` is what to exit with. */
bool command_parse(struct options *options, size_t operand_count, int argc, char **argv, int *status);
