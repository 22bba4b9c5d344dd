/* The witness: a library that is preloaded into an example and its children, and notes each device on
 * which a driver accepted a kernel. It is compiled with one gpu-witness-API.c for each API to watch.
 *
 * It appends to the file $GPU_WITNESS a line "GPU: NAME (DRIVER)" for a real GPU, which must be of
 * $GPU_WITNESS_VENDOR if that is set, and "OTHER: NAME [WHY]" for any other device.
 */
#include "gpu-devices.h"

#include <fcntl.h>
#include <link.h>
#include <unistd.h>

/* A function of a loader's that we stand in for. */
struct hook {
    const char *library, *name;
    void *ours, *theirs;
};
extern struct hook __start_hooks[], __stop_hooks[];

#define HOOK(result, function, ...)                                                                       \
    result function(__VA_ARGS__);                                                                         \
    static struct hook hook_##function __attribute__((used, section("hooks"), aligned(sizeof(void *)))) = \
        {LIBRARY, #function, (void *)function, NULL};                                                     \
    result function(__VA_ARGS__)
#define THEIRS(function) ((__typeof__(function) *)theirs(&hook_##function))

typedef void *lookup_function(void *, const char *);

static lookup_function *libc_dlsym(void) {
    static const char *const versions[] = {"GLIBC_2.34", "GLIBC_2.36", "GLIBC_2.2.5", "GLIBC_2.17"};
    static lookup_function *found;
    for (size_t i = 0; !found && i < COUNT(versions); i++)
        found = dlvsym(RTLD_NEXT, "dlsym", versions[i]);
    return found;
}

static void *lookup(void *library, const char *name) {
    return library ? libc_dlsym()(library, name) : NULL;
}

static int find_object(struct dl_phdr_info *object, size_t size, void *name_then_path) {
    const char **name = name_then_path, *slash = strrchr(object->dlpi_name, '/');
    (void)size;
    if (!slash || strncmp(slash + 1, *name, strlen(*name)) != 0)
        return 0;
    *name = object->dlpi_name;
    return 1;
}

/* The library whose file's name begins so, if the program has loaded it. From then on it stays. */
static void *loaded(const char *name) {
    return dl_iterate_phdr(find_object, &name) ? dlopen(name, RTLD_LAZY | RTLD_NOLOAD) : NULL;
}

static void *theirs(struct hook *hook) {
    if (!hook->theirs)
        hook->theirs = lookup(loaded(hook->library), hook->name);
    return hook->theirs ? hook->theirs : lookup(RTLD_NEXT, hook->name);
}

static struct hook *hook_named(const char *name) {
    for (struct hook *hook = __start_hooks; hook < __stop_hooks; hook++)
        if (strcmp(hook->name, name) == 0)
            return hook;
    return NULL;
}

/* A loader looks up the same names in its drivers, and must get theirs. */
__attribute__((noinline)) static void *stand_in(struct hook *hook, void *found) {
    if (!found)
        return NULL;
    void *real = theirs(hook);
    if (!real && found == hook->ours)
        return NULL;
    dlerror();
    return found == real ? hook->ours : found;
}

/* Preloading alone misses programs that open their loader at run time. */
void *dlsym(void *restrict library, const char *restrict name) {
    struct hook *hook = library == RTLD_NEXT ? NULL : hook_named(name);
    if (hook)
        return stand_in(hook, libc_dlsym()(library, name));
    /* A tail call, since the answer depends on who asks. */
    return libc_dlsym()(library, name);
}

/* What is known of a driver's queue, command list or device. */
struct object {
    struct object *next;
    void *handle, *device;
    int runs_at_once, has_kernel, is_noted;
};

/* The list only grows, and so needs no lock that a fork could leave taken. */
static struct object *object(struct object **list, void *handle) {
    struct object *found = __atomic_load_n(list, __ATOMIC_ACQUIRE);
    while (found && found->handle != handle)
        found = found->next;
    if (found)
        return found;
    if (!(found = calloc(1, sizeof *found)))
        abort();
    found->handle = handle;
    while (!__atomic_compare_exchange_n(list, &found->next, found, 0, __ATOMIC_RELEASE, __ATOMIC_RELAXED))
        continue;
    return found;
}

/* A driver gives the address of a freed object to a new one. */
static inline struct object *new_object(struct object **list, void *handle, void *device) {
    struct object *made = object(list, handle);
    made->device = device;
    made->runs_at_once = made->has_kernel = made->is_noted = 0;
    return made;
}

/* Tells once for each object that it is yet to be noted. */
static int is_news(struct object *runner) {
    return !__atomic_exchange_n(&runner->is_noted, 1, __ATOMIC_RELAXED);
}

static uint32_t wanted_vendor(void) {
    const char *name = getenv("GPU_WITNESS_VENDOR");
    return name ? parse_vendor(name) : 0;
}

static void note(const struct device *device) {
    const char *path = getenv("GPU_WITNESS"), *why = objection(device, wanted_vendor());
    int file = path ? open(path, O_WRONLY | O_APPEND | O_CLOEXEC) : -1;
    if (file < 0)
        return;
    if (why)
        dprintf(file, "OTHER: %s [%s]\n", device->name, why);
    else
        dprintf(file, "GPU: %s (%s)\n", device->name, device->driver);
    close(file);
}

static inline const struct device *listed(const struct devices *list, void *handle) {
    for (size_t i = 0; i < list->count; i++)
        if (list->at[i].handle == handle)
            return &list->at[i];
    return NULL;
}

static inline void note_numbered(void *library, const char *prefix, int number, struct device device) {
    if (describe_numbered(library, prefix, number, &device))
        note(&device);
}

/* Whether the program is to take any device for a GPU. The witness itself is never deceived. */
static inline int poses(void) {
    return getenv("GPU_WITNESS_POSE") != NULL;
}
