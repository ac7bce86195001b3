/* For LD_PRELOAD. Kills the process just before or just after one of its file operations.
 * STOP_AT=N counts those moments from when the variable is set, for paths that hold STOP_IN.
 * STOP_AT=each pauses the process at every such moment instead, until it gets SIGCONT. */
#define _GNU_SOURCE
#include <dlfcn.h>
#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <signal.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/types.h>
#include <unistd.h>

static int moments;

static void moment(const char *path) {
  const char *at = getenv("STOP_AT");
  if (!at || !strstr(path, getenv("STOP_IN"))) return;
  int error = errno; /* The caller has yet to read it. */
  if (strcmp(at, "each") == 0)
    raise(SIGSTOP);
  else if (__sync_add_and_fetch(&moments, 1) == atoi(at))
    raise(SIGKILL);
  errno = error;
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
WATCH(int, link, (const char *path, const char *to), (path, to))
WATCH(int, linkat, (int at, const char *path, int to_at, const char *to, int flags),
      (at, path, to_at, to, flags))
WATCH(int, unlink, (const char *path), (path))
WATCH(int, mkdir, (const char *path, mode_t mode), (path, mode))
WATCH(int, rmdir, (const char *path), (path))

/* Python opens its files with this. Only a call that may create one counts. */
int open64(const char *path, int flags, ...) {
  va_list rest;
  va_start(rest, flags);
  mode_t mode = flags & O_CREAT || (flags & O_TMPFILE) == O_TMPFILE ? va_arg(rest, mode_t) : 0;
  va_end(rest);
  if (flags & O_CREAT) moment(path);
  int result = ((int (*)(const char *, int, ...))dlsym(RTLD_NEXT, "open64"))(path, flags, mode);
  if (flags & O_CREAT) moment(path);
  return result;
}

/* A sync has only a descriptor, so the path comes from /proc. */
int fsync(int descriptor) {
  char link[32], path[PATH_MAX] = "";
  snprintf(link, sizeof link, "/proc/self/fd/%d", descriptor);
  if (readlink(link, path, sizeof path - 1) < 0) path[0] = 0;
  moment(path);
  int result = ((int (*)(int))dlsym(RTLD_NEXT, "fsync"))(descriptor);
  moment(path);
  return result;
}
