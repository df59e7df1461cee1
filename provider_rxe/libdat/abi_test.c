/* The headers, compiled as C, and the library's exports, against the figures in abi.txt. */
#define _GNU_SOURCE
#include <dat/dat.h>
#include <dat/dat_registry.h>
#include <dat/udat_vendor_specific.h>
#include <dlfcn.h>
#include <stdio.h>

static int differences;

static void check(int holds, const char* fact) {
  if (!holds) fprintf(stderr, "no longer true: %s\n", fact);
  differences += !holds;
}

int main(int argc, char** argv) {
  void* const library = dlopen(argv[argc - 1], RTLD_NOW);
  check(library != NULL, "the library loads");
#include "abi_checks.inc"
  return differences != 0;
}
