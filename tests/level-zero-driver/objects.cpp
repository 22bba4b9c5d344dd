// The lifetimes of handles, and who may use them when.

#include <cstdio>

#include "driver.h"

std::mutex big_lock;
// Never destroyed, as other threads may still call while the process exits.
std::unordered_set<const void *> &live_objects = *new std::unordered_set<const void *>;
static std::unordered_set<const void *> &busy = *new std::unordered_set<const void *>;
static std::mutex busy_lock;

void violation(const char *function, const char *rule) {
    fprintf(stderr, "Level Zero test driver: %s: %s\n", function, rule);
    abort();
}

Alone::Alone(const char *function, const void *handle) : handle(handle) {
    std::lock_guard<std::mutex> locked(busy_lock);
    if (!busy.insert(handle).second)
        violation(function, "two threads must not use this handle at once");
}

Alone::~Alone() {
    std::lock_guard<std::mutex> locked(busy_lock);
    busy.erase(handle);
}

Object::Object(Object *parent) : parent(parent), context(parent ? parent->context : this) {
    live_objects.insert(this);
    if (parent)
        parent->children++;
}

Object::~Object() {
    live_objects.erase(this);
    if (parent)
        parent->children--;
}

ze_result_t destroy(const char *function, Object *object) {
    if (object->uses)
        violation(function, "the device must have finished with it");
    if (object->children)
        violation(function, "what was made from it must be destroyed first");
    delete object;
    return OK;
}

static ze_result_t context_create(ze_driver_handle_t, const ze_context_desc_t *desc,
                                  ze_context_handle_t *out) {
    LOCKED;
    TAGGED(desc, CONTEXT_DESC);
    return give(out, new Context);
}

static ze_result_t context_destroy(ze_context_handle_t context) {
    ALONE(context);
    return destroy(__func__, FIND(Context, context));
}

static ze_result_t context_get_status(ze_context_handle_t context) {
    LOCKED;
    FIND(Context, context);
    return OK;
}

TABLE(Context, context) {
    table.pfnCreate = context_create;
    table.pfnDestroy = context_destroy;
    table.pfnGetStatus = context_get_status;
    table.pfnMakeMemoryResident = make_resident;
}

// Lets a test see whether what it handed over was destroyed.
extern "C" ZE_DLLEXPORT size_t test_driver_live_objects() {
    LOCKED;
    return live_objects.size();
}
