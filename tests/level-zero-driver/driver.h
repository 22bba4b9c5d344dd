// A Level Zero driver for tests. It runs kernels on the first OpenCL device that takes SPIR-V, and
// calls itself a CPU. It is as unhelpful as the specification allows:
//
// - It aborts, with the rule's words, when a rule is broken.
// - A command runs only when something waits for it, and then only after what it was told to
//   follow. A missing dependency therefore gives a wrong result.
// - The host cannot touch device memory, new memory is not zero, and a guard page follows it.
// - Queue group 0 only copies, and kernels' timestamps have wrapped.
//
// With TEST_DRIVER_IMITATES it also has the ids and the faults of Intel's driver: see imitation.cpp.

#pragma once

#define CL_TARGET_OPENCL_VERSION 300
#include <CL/cl.h>
#include <level_zero/ze_ddi.h>

#include <algorithm>
#include <condition_variable>
#include <cstring>
#include <functional>
#include <memory>
#include <mutex>
#include <string>
#include <unordered_set>
#include <vector>

[[noreturn]] void violation(const char *function, const char *rule);
#define REQUIRE(condition, rule) ((condition) ? (void)0 : violation(__func__, rule))
#define TAGGED(pointer, tag) \
    REQUIRE((pointer)->stype == ZE_STRUCTURE_TYPE_##tag, "stype must be " #tag)
#define OK ZE_RESULT_SUCCESS

// One call runs at a time.
extern std::mutex big_lock;
#define LOCKED std::unique_lock<std::mutex> locked(big_lock)

// Marks a handle that two threads must not use at once. It is taken before the big lock.
struct Alone {
    Alone(const char *function, const void *handle);
    ~Alone();
    const void *handle;
};
#define ALONE(handle) Alone alone(__func__, handle); LOCKED

// Anything that is created and destroyed.
struct Object {
    explicit Object(Object *parent);
    virtual ~Object();
    Object *const parent;
    Object *const context;
    int children = 0;
    // How many commands that have not run refer to it.
    int uses = 0;
};
extern std::unordered_set<const void *> &live_objects;

template <class T> T *find_object(const char *function, const void *handle) {
    T *object = live_objects.count(handle) ? dynamic_cast<T *>((Object *)handle) : nullptr;
    if (!object)
        violation(function, "a handle must be live, and of the right kind");
    return object;
}
#define FIND(T, handle) find_object<T>(__func__, handle)

template <class Handle> ze_result_t give(Handle *out, Object *object) {
    *out = (Handle)object;
    return OK;
}
ze_result_t destroy(const char *function, Object *object);

// The two-call form of a list. `fill` writes one element.
template <class T, class Fill> ze_result_t give_list(uint32_t *count, T *out, uint32_t all, Fill fill) {
    uint32_t wanted = *count;
    *count = wanted == 0 ? all : std::min(wanted, all);
    for (uint32_t index = 0; out && wanted && index < *count; index++)
        fill(out[index], index);
    return OK;
}

// What is imitated. By default nothing is.
struct Imitation {
    const char *name;
    uint32_t vendor_id, device_id, driver_version;
    bool has_fp64;
    bool appends_block, misplaces_fills, keeps_patterns, is_stateful;
    // Memory runs out only when it is made resident, and modules are checked only when linked.
    bool is_lazy() const { return vendor_id != 0; }
};
extern const Imitation &imitation;

struct Context : Object {
    Context() : Object(nullptr) {}
};

struct Backing {
    cl_device_id device;
    cl_context context;
    cl_command_queue queue;
};
extern Backing opencl;

enum : uint32_t { COPY_GROUP, COMPUTE_GROUP, GROUP_COUNT };
constexpr size_t MAX_PATTERN[GROUP_COUNT] = {4, 16};
constexpr uint32_t MAX_GROUP_SIZE = 512, MAX_GROUP_COUNT = 0x7fffffff, LOCAL_MEMORY = 64 << 10;
constexpr uint64_t MAX_ALLOCATION = 1 << 30, ALL_MEMORY = 3ull << 30;
constexpr uint64_t KERNEL_STAMP_MASK = 0xffffffff;
bool is_device(ze_device_handle_t device);
uint64_t ticks();

struct Allocation : Object {
    using Object::Object;
    ~Allocation() override;
    ze_memory_type_t type;
    char *svm, *pages, *start;
    size_t page_bytes, size;
    bool is_resident = false;
};
// The allocation that holds `pointer`, or null for plain host memory.
Allocation *allocation_at(const void *pointer);
void open_device_memory(bool open);
ze_result_t make_resident(ze_context_handle_t, ze_device_handle_t, void *pointer, size_t size);

// A kernel with its arguments as they are now. `used` gets what it refers to.
std::function<void()> snapshot_launch(ze_kernel_handle_t kernel, ze_group_count_t groups,
                                      std::vector<Object *> &used);

// Defines the export through which the loader fetches one table.
#define TABLE(Name, name) \
    static void fill_##name(ze_##name##_dditable_t &table); \
    extern "C" ZE_DLLEXPORT ze_result_t zeGet##Name##ProcAddrTable(ze_api_version_t, \
                                                                   ze_##name##_dditable_t *table) { \
        fill_##name(*table); \
        return OK; \
    } \
    static void fill_##name(ze_##name##_dditable_t &table)
