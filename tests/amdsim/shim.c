/* Makes plain files behave like sysfs attributes, for a process that preloads this library.
 *
 * A write to FILE runs the program FILE.store, where there is one, in place of the kernel's store function.
 * Its exit status is the errno. A read of a file that holds "errno:N" fails with that errno.
 */
#define _GNU_SOURCE
#include <errno.h>
#include <limits.h>
#include <spawn.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

#define MAX_VALUE 16
static const char REFUSAL[] = "errno:";
static const char STORE[] = ".store";

static int find_store(int fd, char program[PATH_MAX])
{
    char link[32];
    snprintf(link, sizeof link, "/proc/self/fd/%d", fd);
    ssize_t length = readlink(link, program, PATH_MAX - sizeof STORE);
    if (length <= 0 || program[0] != '/')
        return 0;
    strcpy(program + length, STORE);
    return access(program, X_OK) == 0;
}

static int run_store(char *program, const void *data, size_t count)
{
    char value[MAX_VALUE + 1] = {0};
    char *argv[] = {program, memcpy(value, data, count), NULL};
    pid_t child;
    int status;
    if (posix_spawn(&child, program, NULL, NULL, argv, environ) != 0)
        return ENOEXEC;
    while (waitpid(child, &status, 0) < 0)
        if (errno != EINTR)
            return errno;
    return WIFEXITED(status) ? WEXITSTATUS(status) : EINTR;
}

ssize_t write(int fd, const void *data, size_t count)
{
    char program[PATH_MAX];
    int saved = errno;
    if (count <= MAX_VALUE && find_store(fd, program)) {
        errno = run_store(program, data, count);
        return errno ? -1 : (ssize_t)count;
    }
    errno = saved;
    return syscall(SYS_write, fd, data, count);
}

ssize_t read(int fd, void *data, size_t count)
{
    const ssize_t prefix = sizeof REFUSAL - 1;
    ssize_t length = syscall(SYS_read, fd, data, count);
    if (length > prefix && length <= MAX_VALUE && memcmp(data, REFUSAL, prefix) == 0) {
        char number[MAX_VALUE] = {0};
        errno = atoi(memcpy(number, (char *)data + prefix, length - prefix));
        return -1;
    }
    return length;
}
