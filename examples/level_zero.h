/* What the Level Zero examples share: a program's own device, context and memory. */

#ifndef PRIMULA_EXAMPLES_LEVEL_ZERO_H
#define PRIMULA_EXAMPLES_LEVEL_ZERO_H

#include <level_zero/ze_api.h>

#include "common.h"

#define ZE(call) EXPECT((call) == ZE_RESULT_SUCCESS)

typedef struct {
    ze_device_handle_t device;
    ze_context_handle_t context;
    /* For a queue in the first group that runs kernels. */
    ze_command_queue_desc_t queue_desc;
} example_ze;

static inline uint32_t example_ze_compute_group(ze_device_handle_t device) {
    ze_command_queue_group_properties_t groups[16] = {0};
    uint32_t count = 16;
    for (uint32_t i = 0; i < count; i++)
        groups[i].stype = ZE_STRUCTURE_TYPE_COMMAND_QUEUE_GROUP_PROPERTIES;
    ZE(zeDeviceGetCommandQueueGroupProperties(device, &count, groups));
    for (uint32_t i = 0; i < count; i++) {
        if (groups[i].flags & ZE_COMMAND_QUEUE_GROUP_PROPERTY_FLAG_COMPUTE)
            return i;
    }
    FAIL("zeDeviceGetCommandQueueGroupProperties", "no queue group runs kernels");
}

/* A new context for the first device of the type that the argument asks for. */
static inline example_ze example_ze_open(int argc, char **argv) {
    ze_device_type_t type = example_wants_gpu(argc, argv) ? ZE_DEVICE_TYPE_GPU : ZE_DEVICE_TYPE_CPU;
    ze_driver_handle_t drivers[16];
    uint32_t driver_count = 16;
    if (zeInit(0) != ZE_RESULT_SUCCESS)
        FAIL("zeInit", "Level Zero has no driver that finds a device");
    ZE(zeDriverGet(&driver_count, drivers));
    for (uint32_t i = 0; i < driver_count; i++) {
        example_ze own = {0};
        uint32_t count = 1;
        ze_device_properties_t facts = {.stype = ZE_STRUCTURE_TYPE_DEVICE_PROPERTIES};
        ZE(zeDeviceGet(drivers[i], &count, &own.device));
        if (count == 0 || zeDeviceGetProperties(own.device, &facts) || facts.type != type)
            continue;
        ze_context_desc_t desc = {.stype = ZE_STRUCTURE_TYPE_CONTEXT_DESC};
        ZE(zeContextCreate(drivers[i], &desc, &own.context));
        own.queue_desc.stype = ZE_STRUCTURE_TYPE_COMMAND_QUEUE_DESC;
        own.queue_desc.ordinal = example_ze_compute_group(own.device);
        own.queue_desc.mode = ZE_COMMAND_QUEUE_MODE_ASYNCHRONOUS;
        return own;
    }
    FAIL("zeDeviceGet", "Level Zero has no device of this type");
}

static inline void *example_ze_allocate(const example_ze *own, size_t bytes) {
    ze_device_mem_alloc_desc_t desc = {.stype = ZE_STRUCTURE_TYPE_DEVICE_MEM_ALLOC_DESC};
    void *memory;
    ZE(zeMemAllocDevice(own->context, &desc, bytes, 64, own->device, &memory));
    return memory;
}

#endif
