/* Starts a shell with an empty environment, in each way that libc has. Each says its node's number
 * and its arguments. */
#define _GNU_SOURCE
#include <fcntl.h>
#include <spawn.h>
#include <stdlib.h>
#include <sys/wait.h>
#include <unistd.h>

#define WORDS "sh", "-c", "echo $FABRIC_NODE $0 $1", "one", "two"

int main(void) {
  char* const words[] = {WORDS, NULL};
  char* const none[] = {NULL};
  pid_t child = 0;
  clearenv();
  for (int way = 0; way < 9; ++way) {
    if (fork() != 0) continue;
    if (way == 0) execl("/bin/sh", WORDS, NULL);
    if (way == 1) execle("/bin/sh", WORDS, NULL, none);
    if (way == 2) execlp("sh", WORDS, NULL);
    if (way == 3) execv("/bin/sh", words);
    if (way == 4) execve("/bin/sh", words, none);
    if (way == 5) execvp("sh", words);
    if (way == 6) execvpe("sh", words, none);
    if (way == 7) fexecve(open("/bin/sh", O_RDONLY), words, none);
    if (way == 8) execveat(AT_FDCWD, "/bin/sh", words, none, 0);
    _exit(1);
  }
  posix_spawn(&child, "/bin/sh", NULL, NULL, words, none);
  posix_spawnp(&child, "sh", NULL, NULL, words, none);
  while (wait(NULL) > 0) {
  }
  return 0;
}
