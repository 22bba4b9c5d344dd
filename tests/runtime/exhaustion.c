/* With the address space used up, calls fail with a status, and the queue works on afterwards. */

#include <sys/resource.h>

#include "common.h"

enum { PIECE = 16 << 20, MOST = 128 };

static int meet(const prim_item *item, void *user) {
    return (void)user, (int)prim_group_barrier(item, PRIM_WORK_GROUP);
}

/* Each work-item needs a stack of its own: 300 MiB in all. */
static prim_status run_wide_group(prim_queue *queue) {
    size_t size = 1024;
    CHECK(prim_queue_parallel_for(queue, meet, NULL, 1, &size, &size, 0, 0, NULL, 0, NULL, NULL));
    return prim_queue_wait(queue);
}

int main(int argc, char **argv) {
    prim_queue *queue = example_queue(argc, argv);
    EXPECT(setrlimit(RLIMIT_AS, &(struct rlimit){(rlim_t)MOST * PIECE, RLIM_INFINITY}) == 0);

    void *pieces[MOST];
    prim_buffer *buffer;
    prim_status status;
    int count = 0;
    while ((status = prim_malloc(queue, PRIM_MEMORY_DEVICE, PIECE, &pieces[count])) == PRIM_SUCCESS)
        EXPECT(++count < MOST);
    EXPECT(status == PRIM_ERROR_OUT_OF_MEMORY && strstr(prim_last_error(), "16777216 bytes"));
    EXPECT(prim_buffer_create(NULL, PIECE, &buffer) == PRIM_ERROR_OUT_OF_MEMORY);
    CHECK(prim_free(pieces[--count]));
    EXPECT(run_wide_group(queue) == PRIM_ERROR_OUT_OF_MEMORY);

    while (count > 0)
        CHECK(prim_free(pieces[--count]));
    CHECK(run_wide_group(queue));
    return example_passed(queue);
}
