// `crasher HOW` has a child that crashes, learns of it in the way named, and exits with 0.
// `crasher self` is that child: like Open MPI, it prints in a handler and raises the signal again.
#define _GNU_SOURCE
#include <errno.h>
#include <pthread.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

static void print_and_raise(int number) {
  static const char text[] = "backtrace\n";
  if (write(STDERR_FILENO, text, sizeof text - 1) > 0) raise(number);
}

static void* idle(void* unused) {
  pause();
  return unused;
}

static int crash(void) {
  const struct sigaction action = {.sa_handler = print_and_raise, .sa_flags = SA_RESETHAND};
  sigaction(SIGSEGV, &action, NULL);
  pthread_t thread;
  pthread_create(&thread, NULL, idle, NULL);
  return raise(SIGSEGV);
}

static void reap(int number) {
  (void)number;
  while (waitpid(-1, NULL, WNOHANG) > 0) _exit(0);
}

int main(int count, char** words) {
  const char* how = count > 1 ? words[1] : "";
  const char* command = "exec crasher self";
  if (strcmp(how, "self") == 0) return crash();
  if (strcmp(how, "system") == 0) return !WIFSIGNALED(system(command));
  if (strcmp(how, "pclose") == 0) return !WIFSIGNALED(pclose(popen(command, "r")));
  if (strcmp(how, "ignore") == 0) signal(SIGCHLD, SIG_IGN);
  if (strcmp(how, "handler") == 0) signal(SIGCHLD, reap);

  const pid_t child = fork();
  if (child == 0 && strcmp(how, "ignore") == 0) abort();
  if (child == 0) return execlp("crasher", "crasher", "self", NULL);

  int status = 0;
  siginfo_t info;
  if (strcmp(how, "ignore") == 0) return wait(NULL) != -1 || errno != ECHILD;
  if (strcmp(how, "waitid") == 0) {
    return waitid(P_PID, (id_t)child, &info, WEXITED) != 0 || info.si_status != SIGSEGV;
  }
  if (strcmp(how, "handler") == 0) {
    for (;;) pause();
  }
  if (strcmp(how, "wait") == 0) wait(&status);
  if (strcmp(how, "waitpid") == 0) waitpid(child, &status, 0);
  if (strcmp(how, "wait3") == 0) wait3(&status, 0, NULL);
  if (strcmp(how, "wait4") == 0) wait4(child, &status, 0, NULL);
  return !WIFSIGNALED(status) || WTERMSIG(status) != SIGSEGV;
}
