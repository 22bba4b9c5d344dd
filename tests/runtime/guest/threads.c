/* threads LIBRARY WAY [QUEUES [COUNT]] prints how many threads work, on queues that each have COUNT.
 *   products   the threads that spent time on products, on a blocking queue or in CBLAS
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

/* Counts the threads that ran for at least a fiftieth of the busiest one's time; with `all`, every one. */
static int count_threads(bool all) {
    long long times[1024], most = 0;
    int threads = 0, working = 0;
    DIR *tasks = opendir("/proc/self/task");
    for (struct dirent *task; (task = readdir(tasks)) && threads < 1024;) {
        if (task->d_name[0] == '.') continue;
        /* The kernel's name for the clock of one thread's running time. */
        clockid_t clock = ~(unsigned)atoi(task->d_name) << 3 | 6;
        struct timespec time;
        if (clock_gettime(clock, &time)) continue;
        times[threads] = time.tv_sec * 1000000000LL + time.tv_nsec;
        if (times[threads] > most) most = times[threads];
        threads++;
    }
    closedir(tasks);
    for (int i = 0; i < threads; i++) working += all || times[i] * 50 >= most;
    return working;
}

int main(int argc, char **argv) {
    static float results[MOST_QUEUES][CELLS];
    prim_queue *queues[MOST_QUEUES] = {0};
    REQUIRE(argc >= 3);
    bool products = !strcmp(argv[2], "products"), kernels = !strcmp(argv[2], "kernels");
    int queue_count = argc > 3 ? atoi(argv[3]) : 1;
    size_t items = 256 / queue_count, one = 1, wanted = argc > 4 ? atoi(argv[4]) : 0, given;
    load(argv[1]);
    for (int i = 0; i < queue_count; i++) {
        queues[i] = new_queue(products ? PRIM_QUEUE_BLOCKING : PRIM_QUEUE_OUT_OF_ORDER);
        if (!wanted) continue;
        MUST(prim_queue_set_threads, queues[i], wanted);
        MUST(prim_queue_threads, queues[i], &given);
        REQUIRE(given >= 1 && given <= wanted);
    }
    prim_primitive *product = new_product(queues[0]);
    for (int i = 0; i < queue_count; i++) {
        for (int n = 0; kernels && n < 2; n++)
            MUST(prim_queue_parallel_for, queues[i], count_in, NULL, 1, &items, &one, 0, 0, NULL, 0, NULL, NULL);
        for (int n = 0; !kernels && n < (products ? 3000 : 50); n++) {
            multiply(queues[i], product, results[i], NULL);
            if (!products) MUST(prim_queue_barrier, queues[i], 0, NULL, NULL);
        }
    }
    for (int i = 0; i < queue_count; i++) finish(queues[i]);
    printf("%d\n", kernels ? peak : products ? count_threads(false) : count_threads(true) - 1);
}
