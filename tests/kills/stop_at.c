/* For LD_PRELOAD. Kills the process just before or just after one of its file operations.
 * STOP_AT=N counts those moments from when the variable is set, for paths that hold STOP_IN. */
#define _GNU_SOURCE
#include <dlfcn.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/types.h>

static int moments;

static void moment(const char *path) {
  const char *at = getenv("STOP_AT");
  if (at && strstr(path, getenv("STOP_IN")) && __sync_add_and_fetch(&moments, 1) == atoi(at))
    raise(SIGKILL);
}

#define WATCH(type, name, parameters, arguments)                             \
  type name parameters {                                                     \
    moment(path);                                                            \
    type result = ((type(*) parameters)dlsym(RTLD_NEXT, #name)) arguments;   \
    moment(path);                                                            \
    return result;                                                           \
  }

WATCH(FILE *, fopen, (const char *path, const char *mode), (path, mode))
WATCH(FILE *, fopen64, (const char *path, const char *mode), (path, mode))
WATCH(int, rename, (const char *path, const char *to), (path, to))
WATCH(int, unlink, (const char *path), (path))
WATCH(int, mkdir, (const char *path, mode_t mode), (path, mode))
WATCH(int, rmdir, (const char *path), (path))
