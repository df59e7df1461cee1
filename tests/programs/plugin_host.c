/* usage: plugin_host LIBRARY [ARGUMENT...]
 *
 * Calls the library's main(), and unloads it. It links nothing of RDMA's itself. */
#include <dlfcn.h>
#include <stdio.h>

int main(int argc, char** argv) {
  void* library = dlopen(argv[1], RTLD_NOW | RTLD_LOCAL);
  if (library == NULL) {
    fprintf(stderr, "%s\n", dlerror());
    return 1;
  }
  int (*entry)(int, char**) = (int (*)(int, char**))dlsym(library, "main");
  return entry(argc - 1, argv + 1) != 0 || dlclose(library) != 0;
}
