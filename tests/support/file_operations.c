// Preloaded into a test's process, it shows Python each file operation of TensorFlow's C++ code, and lets
// Python make it fail. See file_operations.py.
#define _GNU_SOURCE
#include <dlfcn.h>
#include <errno.h>
#include <stdio.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

typedef int (*Hook)(const char *operation, const char *path, long offset, long size);
static Hook hook;
static char root[4096];
static __thread int in_hook;

void watch(const char *directory, Hook new_hook) {
  strcpy(root, directory);
  hook = new_hook;
}

static int fails(const char *operation, const char *path, long offset, long size) {
  if (!hook || in_hook || strncmp(path, root, strlen(root))) return 0;
  in_hook = 1;
  int error = hook(operation, path, offset, size);
  in_hook = 0;
  if (error) errno = error;
  return error;
}

static int fails_on_descriptor(const char *operation, int descriptor, long offset, long size) {
  char link[64], path[4096] = {0};
  if (!hook) return 0;
  snprintf(link, sizeof link, "/proc/self/fd/%d", descriptor);
  return readlink(link, path, sizeof path - 1) > 0 && fails(operation, path, offset, size);
}

#define REAL(name) ((__typeof__(&name))dlsym(RTLD_NEXT, #name))

FILE *fopen(const char *path, const char *mode) {
  return mode[0] != 'r' && fails("create", path, 0, 0) ? NULL : REAL(fopen)(path, mode);
}
size_t fwrite(const void *data, size_t size, size_t count, FILE *file) {
  return fails_on_descriptor("write", fileno(file), 0, size * count) ? 0 : REAL(fwrite)(data, size, count, file);
}
ssize_t pread(int descriptor, void *data, size_t size, off_t offset) {
  return fails_on_descriptor("read", descriptor, offset, size) ? -1 : REAL(pread)(descriptor, data, size, offset);
}
int rename(const char *from, const char *to) { return fails("rename", from, 0, 0) ? -1 : REAL(rename)(from, to); }
int mkdir(const char *path, mode_t mode) { return fails("create", path, 0, 0) ? -1 : REAL(mkdir)(path, mode); }
int unlink(const char *path) { return fails("delete", path, 0, 0) ? -1 : REAL(unlink)(path); }
int rmdir(const char *path) { return fails("delete", path, 0, 0) ? -1 : REAL(rmdir)(path); }
