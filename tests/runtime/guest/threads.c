/* threads LIBRARY WAY [QUEUES [COUNT]] counts threads, on queues that each have COUNT.
 *   kernels    the most work-items that ran at once
 *   started    the threads that there are besides the main one, after products on every queue */
#include "host.h"
#include <dirent.h>

enum { MOST_QUEUES = 32 };
static atomic_int inside, peak;

static int count_in(const prim_item *item, void *unused) {
    int now = ++inside;
    for (int seen = peak; seen < now && !atomic_compare_exchange_weak(&peak, &seen, now);) {}
    usleep(2000);
    inside--;
    return (void)item, (void)unused, 0;
}

static int count_threads(void) {
    int threads = 0;
    DIR *tasks = opendir("/proc/self/task");
    for (struct dirent *task; (task = readdir(tasks));) threads += task->d_name[0] != '.';
    closedir(tasks);
    return threads;
}

int main(int argc, char **argv) {
    static float results[MOST_QUEUES][CELLS];
    prim_queue *queues[MOST_QUEUES] = {0};
    REQUIRE(argc >= 3);
    bool kernels = !strcmp(argv[2], "kernels");
    int queue_count = argc > 3 ? atoi(argv[3]) : 1;
    size_t items = 256 / queue_count, one = 1;
    load(argv[1]);
    for (int i = 0; i < queue_count; i++) {
        queues[i] = new_queue(PRIM_QUEUE_OUT_OF_ORDER);
        if (argc > 4) limit_threads(queues[i], atoi(argv[4]));
    }
    prim_primitive *product = new_product(queues[0]);
    for (int i = 0; i < queue_count; i++) {
        for (int n = 0; kernels && n < 2; n++)
            MUST(prim_queue_parallel_for, queues[i], count_in, NULL, 1, &items, &one, 0, 0, NULL, 0, NULL, NULL);
        for (int n = 0; !kernels && n < 50; n++) {
            multiply(queues[i], product, results[i], NULL);
            MUST(prim_queue_barrier, queues[i], 0, NULL, NULL);
        }
    }
    for (int i = 0; i < queue_count; i++) finish(queues[i]);
    printf("%d\n", kernels ? peak : count_threads() - 1);
}
