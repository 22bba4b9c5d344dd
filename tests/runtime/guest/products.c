/* products LIBRARY [COUNT] prints how many threads work on products, on a queue with COUNT or in CBLAS. */

/* The caller does what no helper comes in time for, so on a busy host a product must outlast many time slices. */
#define SIDE 1536
#include "host.h"
#include <dirent.h>

enum { MOST_THREADS = 1024 };

/* Those that ran for at least a fiftieth of the busiest one's time. */
static int count_working(void) {
    long long times[MOST_THREADS], most = 0;
    int threads = 0, working = 0;
    DIR *tasks = opendir("/proc/self/task");
    for (struct dirent *task; (task = readdir(tasks)) && threads < MOST_THREADS;) {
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
    for (int i = 0; i < threads; i++) working += times[i] * 50 >= most;
    return working;
}

int main(int argc, char **argv) {
    static float result[CELLS];
    REQUIRE(argc >= 2);
    load(argv[1]);
    prim_queue *queue = new_queue(PRIM_QUEUE_BLOCKING);
    if (argc > 2) limit_threads(queue, atoi(argv[2]));
    prim_primitive *product = new_product(queue);
    for (int n = 0; n < 6; n++) multiply(queue, product, result, NULL);
    finish(queue);
    REQUIRE(is_product(result));
    printf("%d\n", count_working());
}
