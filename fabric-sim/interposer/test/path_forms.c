/* Resolves paths of the device in each way that libc has, and names those that go wrong. */
#define _GNU_SOURCE
#include <fcntl.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

/* What a program that is built with _FORTIFY_SOURCE calls. */
char* __realpath_chk(const char* path, char* resolved, size_t room);
ssize_t __readlink_chk(const char* path, char* target, size_t size, size_t room);
ssize_t __readlinkat_chk(int directory, const char* path, char* target, size_t size, size_t room);

static const char* const kDevice = "/sys/devices/fabric0";
static const char* const kDetour = "/sys/class/infiniband/rxe0/ports/../device";
static const char* const kLink = "/dev/infiniband/uverbs0";

static int failures = 0;
#define CHECK(holds) (failures += (holds) ? 0 : puts(#holds) > 0)

static int is_device(const char* resolved) { return resolved && strcmp(resolved, kDevice) == 0; }

static int is_allocated_device(char* resolved) {
  const int result = is_device(resolved);
  free(resolved);
  return result;
}

int main(void) {
  char text[PATH_MAX];
  CHECK(is_device(realpath(kDetour, text)));
  CHECK(is_device(__realpath_chk(kDetour, text, sizeof text)));
  CHECK(is_allocated_device(realpath(kDetour, NULL)));
  CHECK(is_allocated_device(canonicalize_file_name(kDetour)));
  CHECK(realpath("/sys/class/infiniband/rxe9", text) == NULL);
  CHECK(strcmp(realpath("/dev/../dev/null", text), "/dev/null") == 0);
  CHECK(readlink(kLink, text, sizeof text) > 0);
  CHECK(readlinkat(AT_FDCWD, kLink, text, sizeof text) > 0);
  CHECK(__readlink_chk(kLink, text, sizeof text, sizeof text) > 0);
  CHECK(__readlinkat_chk(AT_FDCWD, kLink, text, sizeof text, sizeof text) > 0);
  CHECK(euidaccess(kDevice, R_OK) == 0);
  return failures;
}
