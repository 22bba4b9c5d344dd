/* Makes the mistake that its argument names, to show that the Level Zero test driver catches it. */

#include "level_zero.h"

int main(int argc, char **argv) {
    EXPECT(argc == 2);
#define MISTAKE(name) (strcmp(argv[1], name) == 0)
    example_ze own = example_ze_open(2, (char *[]){argv[0], "cpu"});
    ze_event_pool_desc_t pool_desc = {ZE_STRUCTURE_TYPE_EVENT_POOL_DESC, NULL,
                                      ZE_EVENT_POOL_FLAG_HOST_VISIBLE, 2};
    ze_event_pool_handle_t pool;
    ze_event_handle_t events[2];
    ze_command_list_handle_t list;
    ZE(zeEventPoolCreate(own.context, &pool_desc, 0, NULL, &pool));
    for (uint32_t i = 0; i < 2; i++)
        ZE(zeEventCreate(pool, &(ze_event_desc_t){ZE_STRUCTURE_TYPE_EVENT_DESC, NULL, i, 0, 0}, &events[i]));
    if (MISTAKE("pattern-too-long"))
        own.queue_desc.ordinal = 0;
    ZE(zeCommandListCreateImmediate(own.context, own.device, &own.queue_desc, &list));

    uint64_t value = 7, back = 0, *memory = example_ze_allocate(&own, 8);
    if (MISTAKE("blocking-append"))
        ZE(zeCommandListAppendWaitOnEvents(list, 1, events));
    for (int i = 0; i < 300 && MISTAKE("many-fills"); i++)
        ZE(zeCommandListAppendMemoryFill(list, memory, &value, 8, 8, NULL, 0, NULL));
    ZE(zeCommandListAppendMemoryFill(list, memory, &value, 8, 8, events[0], 0, NULL));
    ZE(zeCommandListAppendMemoryCopy(list, &back, memory, MISTAKE("copy-past-the-end") ? 9 : 8,
                                     events[MISTAKE("event-used-twice") ? 0 : 1],
                                     MISTAKE("missing-dependency") ? 0 : 1, events));
    if (MISTAKE("free-in-use"))
        zeMemFree(own.context, memory);
    if (MISTAKE("reset-in-use"))
        zeEventHostReset(events[0]);
    if (MISTAKE("destroy-in-use"))
        zeCommandListDestroy(list);
    if (!MISTAKE("no-wait"))
        ZE(zeEventHostSynchronize(events[1], UINT64_MAX));
    if (MISTAKE("context-first"))
        zeContextDestroy(own.context);
    if (MISTAKE("host-reads-device-memory"))
        back = *(volatile uint64_t *)memory;
    EXPECT(back == value);
    return 0;
}
