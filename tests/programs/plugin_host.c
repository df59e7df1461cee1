/* usage: plugin_host LIBRARY [ARGUMENT...]
 *
 * Calls the library's main() twice, unloading it in between. It links nothing of RDMA's itself. */
#include <dlfcn.h>
#include <stdio.h>

int main(int argc, char** argv) {
  for (int time = 0; time < 2; ++time) {
    void* library = dlopen(argv[1], RTLD_NOW | RTLD_LOCAL);
    if (library == NULL) {
      fprintf(stderr, "%s\n", dlerror());
      return 1;
    }
    int (*entry)(int, char**) = (int (*)(int, char**))dlsym(library, "main");
    if (entry(argc - 1, argv + 1) != 0) return 1;
    dlclose(library);
  }
  return 0;
}
