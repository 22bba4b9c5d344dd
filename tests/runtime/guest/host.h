/* A program that loads primula, or its CBLAS, with dlopen, and multiplies matrices with it. */
#define _GNU_SOURCE
#include <dlfcn.h>
#include <execinfo.h>
#include <primula.h>
#include <pthread.h>
#include <signal.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

#define REQUIRE(holds) ((holds) ? (void)0 : broken(__LINE__, #holds))
#define TRY(function, ...) (__extension__(__typeof__(&function)) dlsym(library, #function))(__VA_ARGS__)
#define MUST(function, ...) REQUIRE(TRY(function, __VA_ARGS__) == PRIM_SUCCESS)

/* Large enough for several threads. */
#ifndef SIDE
#define SIDE 160
#endif
enum { CELLS = SIDE * SIDE };
#define TEXT(number) #number
#define SQUARE(side) "f32:" TEXT(side) "x" TEXT(side)
#define PROBLEM "matmul src=" SQUARE(SIDE) " weights=" SQUARE(SIDE) " dst=" SQUARE(SIDE)

void cblas_sgemm(int, int, int, int, int, int, float, const float *, int, const float *, int, float, float *, int);

static void *library;
static bool is_blas;
static float ones[CELLS];

static inline void broken(int line, const char *claim) {
    dprintf(2, "line %d: %s\n", line, claim);
    _exit(1);
}

static inline void load(const char *path) {
    REQUIRE(library = dlopen(path, RTLD_NOW));
    is_blas = dlsym(library, "cblas_sgemm");
    for (int i = 0; i < CELLS; i++) ones[i] = 1;
}

/* CBLAS has neither queues nor primitives: they are null then. */
static inline prim_queue *new_queue(unsigned flags) {
    const prim_device *device;
    prim_queue *queue = NULL;
    if (is_blas) return NULL;
    MUST(prim_device_select, PRIM_SELECT_CPU, &device);
    MUST(prim_queue_create, device, flags, &queue);
    return queue;
}

static inline void limit_threads(prim_queue *queue, size_t wanted) {
    size_t given;
    MUST(prim_queue_set_threads, queue, wanted);
    MUST(prim_queue_threads, queue, &given);
    REQUIRE(given >= 1 && given <= wanted);
}

static inline prim_primitive *new_product(prim_queue *queue) {
    prim_op *op;
    prim_primitive *product = NULL;
    if (is_blas) return NULL;
    MUST(prim_op_parse, PROBLEM, &op);
    MUST(prim_primitive_create, queue, op, 0, NULL, &product);
    TRY(prim_op_release, op);
    return product;
}

static inline void multiply(prim_queue *queue, prim_primitive *product, float *result, prim_event **event) {
    enum { ROW_MAJOR = 101, AS_IS = 111 };
    prim_operand operands[] = {{PRIM_ARG_SRC, ones}, {PRIM_ARG_WEIGHTS, ones}, {PRIM_ARG_DST, result}};
    if (is_blas)
        TRY(cblas_sgemm, ROW_MAJOR, AS_IS, AS_IS, SIDE, SIDE, SIDE, 1, ones, SIDE, ones, SIDE, 0, result, SIDE);
    else
        MUST(prim_primitive_execute, queue, product, 3, operands, 0, NULL, event);
}

static inline void finish(prim_queue *queue) {
    if (queue) MUST(prim_queue_wait, queue);
}

static inline bool is_product(const float *result) {
    for (int i = 0; i < CELLS; i++)
        if (result[i] != SIDE) return false;
    return true;
}

static inline void start_thread(void *(*body)(void *), void *argument) {
    pthread_t thread;
    REQUIRE(pthread_create(&thread, NULL, body, argument) == 0 && pthread_detach(thread) == 0);
}

static inline void show_the_hang(int signal) {
    void *frames[40];
    backtrace_symbols_fd(frames, backtrace(frames, 40), 2);
    _exit(signal);
}

/* Runs `body` in a child, which must exit with 0 in time. */
static inline bool child_succeeds(void (*body)(int), int round) {
    int status;
    pid_t child = fork();
    REQUIRE(child >= 0);
    if (!child) {
        signal(SIGALRM, show_the_hang);
        alarm(60);
        body(round);
        exit(0);
    }
    REQUIRE(waitpid(child, &status, 0) == child);
    if (status) dprintf(2, "round %d: wait status %#x\n", round, status);
    return status == 0;
}
