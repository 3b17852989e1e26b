/* Preloaded, it runs the shell command CHANGE_COMMAND just before the first large read of the file
 * CHANGE_FILE. Of several processes, the one that removes the file CHANGE_TOKEN does. */
#include <dlfcn.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

enum { LARGE = 16384 };

static void before_reading(int file, size_t bytes) {
    const char *name = getenv("CHANGE_FILE"), *token = getenv("CHANGE_TOKEN");
    struct stat opened, named;
    if (bytes < LARGE || !name || !token || fstat(file, &opened) != 0 || stat(name, &named) != 0)
        return;
    if (opened.st_ino == named.st_ino && opened.st_dev == named.st_dev && unlink(token) == 0 &&
        system(getenv("CHANGE_COMMAND")) != 0) // NOLINT(cert-env33-c)
        abort();
}

// NOLINTBEGIN(readability-inconsistent-declaration-parameter-name)
ssize_t read(int file, void *data, size_t bytes) {
    before_reading(file, bytes);
    return ((__typeof__(read) *)dlsym(RTLD_NEXT, "read"))(file, data, bytes);
}

ssize_t pread(int file, void *data, size_t bytes, off_t offset) {
    before_reading(file, bytes);
    return ((__typeof__(pread) *)dlsym(RTLD_NEXT, "pread"))(file, data, bytes, offset);
}

ssize_t pread64(int file, void *data, size_t bytes, off64_t offset) {
    return pread(file, data, bytes, offset);
}
// NOLINTEND(readability-inconsistent-declaration-parameter-name)
