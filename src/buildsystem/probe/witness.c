// Preloaded into a trial build, it logs each program that starts and each file of the system that one reads.
// A record is the program, its folder and its arguments, or else the program and a path. Control characters part them.
#define _GNU_SOURCE
#include <dlfcn.h>
#include <errno.h>
#include <fcntl.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/syscall.h>
#include <unistd.h>

static char program[4096];

static void record(const char *place, int count, char **words) {
    int before = errno;
    char *text = NULL;
    size_t size = 0;
    FILE *stream = open_memstream(&text, &size);
    // Opened each time, since a program may close what it did not open.
    long log = syscall(SYS_openat, AT_FDCWD, LOG, O_WRONLY | O_APPEND | O_CREAT | O_CLOEXEC, 0644);
    if (stream) {
        fprintf(stream, "%s\x1f%s", program, place);
        for (int at = 0; at < count; at++) fprintf(stream, "\x1f%s", words[at]);
        fputc('\x1e', stream);
        fclose(stream);
        syscall(SYS_write, log, text, size);
    }
    syscall(SYS_close, log);
    free(text);
    errno = before;
}

__attribute__((constructor)) static void start(int count, char **words) {
    char folder[4096];
    if (readlink("/proc/self/exe", program, sizeof program - 1) > 0 && getcwd(folder, sizeof folder)) record(folder, count, words);
}

static void opened(const char *path) {
    if (*path == '/' && strstr(path, "/usr/")) record(path, 0, NULL);
}

#define OPEN(name)                                                          \
    int name(const char *path, int flags, ...) {                            \
        va_list rest;                                                       \
        va_start(rest, flags);                                              \
        int mode = va_arg(rest, int);                                       \
        va_end(rest);                                                       \
        int (*real)(const char *, int, ...) = dlsym(RTLD_NEXT, #name);      \
        int file = real(path, flags, mode);                                 \
        if (file >= 0) opened(path);                                        \
        return file;                                                        \
    }                                                                       \
    FILE *f##name(const char *path, const char *mode) {                     \
        FILE *(*real)(const char *, const char *) = dlsym(RTLD_NEXT, "f" #name); \
        FILE *file = real(path, mode);                                      \
        if (file) opened(path);                                             \
        return file;                                                        \
    }
OPEN(open)
OPEN(open64)
