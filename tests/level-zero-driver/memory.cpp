// Allocations: OpenCL's SVM, placed right before a guard page.

#include <map>
#include <sys/mman.h>
#include <unistd.h>

#include "driver.h"

static auto &allocations = *new std::map<const char *, Allocation *>;
static uint64_t in_use;
static const size_t page = sysconf(_SC_PAGESIZE);
// Spoiling all of a large allocation would make tests of exhaustion slow.
constexpr size_t MAX_SPOILED = 4 << 20;

Allocation *allocation_at(const void *pointer) {
    auto after = allocations.upper_bound((const char *)pointer);
    if (after == allocations.begin())
        return nullptr;
    Allocation *found = std::prev(after)->second;
    return (const char *)pointer <= found->start + found->size ? found : nullptr;
}

static void protect(Allocation *allocation, bool open) {
    if (allocation->type == ZE_MEMORY_TYPE_DEVICE)
        mprotect(allocation->pages, allocation->page_bytes, open ? PROT_READ | PROT_WRITE : PROT_NONE);
}

void open_device_memory(bool open) {
    for (auto &entry : allocations)
        protect(entry.second, open);
}

Allocation::~Allocation() {
    allocations.erase(start);
    in_use -= is_resident ? size : 0;
    if (size > MAX_ALLOCATION) {
        munmap(svm, page_bytes + 2 * page);
        return;
    }
    mprotect(pages, page_bytes + page, PROT_READ | PROT_WRITE);
    clSVMFree(opencl.context, svm);
}

static size_t round_up(size_t value, size_t step) { return (value + step - 1) / step * step; }

static ze_result_t allocate(ze_context_handle_t handle, ze_memory_type_t type, size_t size,
                            size_t alignment, void **out, bool is_relaxed = false) {
    LOCKED;
    Context *context = FIND(Context, handle);
    REQUIRE(size > 0 && (size <= MAX_ALLOCATION || is_relaxed), "the size must be from 1 to maxMemAllocSize");
    REQUIRE((alignment & (alignment - 1)) == 0, "the alignment must be a power of two");
    if (alignment > page)
        return ZE_RESULT_ERROR_UNSUPPORTED_ALIGNMENT;
    size_t page_bytes = round_up(size, page);
    cl_svm_mem_flags flags = CL_MEM_READ_WRITE | CL_MEM_SVM_FINE_GRAIN_BUFFER;
    bool is_resident = size <= MAX_ALLOCATION && !(imitation.is_lazy() && type == ZE_MEMORY_TYPE_DEVICE);
    void *svm = nullptr;
    // PoCL's kernels reach any memory of the host, and a test touches little of this much.
    if (size > MAX_ALLOCATION)
        svm = mmap(nullptr, page_bytes + 2 * page, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
    else if (!is_resident || in_use + size <= ALL_MEMORY)
        svm = clSVMAlloc(opencl.context, flags, page_bytes + 2 * page, 0);
    if (!svm || svm == MAP_FAILED)
        return ZE_RESULT_ERROR_OUT_OF_DEVICE_MEMORY;
    auto *made = new Allocation(context);
    made->type = type;
    made->svm = (char *)svm;
    made->pages = (char *)round_up((size_t)svm, page);
    made->page_bytes = page_bytes;
    made->start = made->pages + page_bytes - round_up(size, std::max<size_t>(alignment, 64));
    made->size = size;
    memset(made->start, 0xff, std::min(size, MAX_SPOILED));
    mprotect(made->pages + page_bytes, page, PROT_NONE);
    protect(made, false);
    allocations[made->start] = made;
    made->is_resident = is_resident;
    in_use += is_resident ? size : 0;
    *out = made->start;
    return OK;
}

ze_result_t make_resident(ze_context_handle_t, ze_device_handle_t, void *pointer, size_t size) {
    LOCKED;
    Allocation *found = allocation_at(pointer);
    REQUIRE(found && size <= found->size, "the range must be in an allocation");
    if (!found->is_resident && in_use + found->size > ALL_MEMORY)
        return ZE_RESULT_ERROR_OUT_OF_DEVICE_MEMORY;
    in_use += found->is_resident ? 0 : found->size;
    found->is_resident = true;
    return OK;
}

static ze_result_t alloc_host(ze_context_handle_t context, const ze_host_mem_alloc_desc_t *desc,
                              size_t size, size_t alignment, void **out) {
    TAGGED(desc, HOST_MEM_ALLOC_DESC);
    return allocate(context, ZE_MEMORY_TYPE_HOST, size, alignment, out);
}

static ze_result_t alloc_device(ze_context_handle_t context, const ze_device_mem_alloc_desc_t *desc,
                                size_t size, size_t alignment, ze_device_handle_t device, void **out) {
    TAGGED(desc, DEVICE_MEM_ALLOC_DESC);
    REQUIRE(is_device(device), "the device must be this driver's");
    auto *next = (const ze_base_desc_t *)desc->pNext;
    bool is_relaxed = next && next->stype == ZE_STRUCTURE_TYPE_RELAXED_ALLOCATION_LIMITS_EXP_DESC;
    return allocate(context, ZE_MEMORY_TYPE_DEVICE, size, alignment, out, is_relaxed);
}

static ze_result_t alloc_shared(ze_context_handle_t context, const ze_device_mem_alloc_desc_t *desc,
                                const ze_host_mem_alloc_desc_t *host_desc, size_t size,
                                size_t alignment, ze_device_handle_t, void **out) {
    TAGGED(desc, DEVICE_MEM_ALLOC_DESC);
    TAGGED(host_desc, HOST_MEM_ALLOC_DESC);
    return allocate(context, ZE_MEMORY_TYPE_SHARED, size, alignment, out);
}

static Allocation *allocation_in(ze_context_handle_t context, const void *pointer) {
    Allocation *found = allocation_at(pointer);
    return found && found->context == FIND(Context, context) ? found : nullptr;
}

static ze_result_t mem_free(ze_context_handle_t context, void *pointer) {
    LOCKED;
    Allocation *found = allocation_in(context, pointer);
    REQUIRE(found && found->start == pointer, "the pointer must be an allocation of the context");
    return destroy(__func__, found);
}

static ze_result_t get_properties(ze_context_handle_t context, const void *pointer,
                                  ze_memory_allocation_properties_t *out, ze_device_handle_t *) {
    LOCKED;
    TAGGED(out, MEMORY_ALLOCATION_PROPERTIES);
    Allocation *found = allocation_in(context, pointer);
    *out = {out->stype, out->pNext, found ? found->type : ZE_MEMORY_TYPE_UNKNOWN, (uint64_t)found, page};
    return OK;
}

static ze_result_t get_range(ze_context_handle_t context, const void *pointer, void **base, size_t *size) {
    LOCKED;
    Allocation *found = allocation_in(context, pointer);
    if (!found)
        return ZE_RESULT_ERROR_INVALID_ARGUMENT;
    if (base)
        *base = found->start;
    if (size)
        *size = found->size;
    return OK;
}

TABLE(Mem, mem) {
    table.pfnAllocHost = alloc_host;
    table.pfnAllocDevice = alloc_device;
    table.pfnAllocShared = alloc_shared;
    table.pfnFree = mem_free;
    table.pfnGetAllocProperties = get_properties;
    table.pfnGetAddressRange = get_range;
}
