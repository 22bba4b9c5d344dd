/* A worker that runs the examples' language model: cpu|gpu FOLDER TYPE CAPACITY. See worker.py. */

#include <time.h>

#include "llama_folder.h"

static double now(void) {
    struct timespec time;
    clock_gettime(CLOCK_MONOTONIC, &time);
    return (double)time.tv_sec + 1e-9 * (double)time.tv_nsec;
}

int main(int argc, char **argv) {
    EXPECT(argc == 5);
    llama model = llama_from_folder(example_queue(2, argv), argv[2], argv[3], atoi(argv[4]));
    int32_t *tokens = llama_allocate(sizeof *tokens * (size_t)model.capacity);
    float *scores = llama_allocate(sizeof *scores * (size_t)model.shape.vocabulary);
    char *line = NULL;
    for (size_t room; getline(&line, &room, stdin) > 0; fflush(stdout)) {
        const char *request = strtok(line, " \n");
        int count = 0;
        for (char *word; count < model.capacity && (word = strtok(NULL, " \n"));)
            tokens[count++] = atoi(word);
        double start = now();
        if (!strcmp(request, "scores")) {
            example_download(model.queue, scores, model.scores, sizeof *scores * (size_t)model.shape.vocabulary);
            for (int i = 0; i < model.shape.vocabulary; i++)
                printf("%.9g ", scores[i]);
            count = 0;
        } else if (!strcmp(request, "prompt")) {
            tokens[0] = llama_prompt(&model, tokens, count);
            count = 1;
        } else {
            count = tokens[0];
            for (int i = 0; i < count; i++)
                tokens[i] = llama_next(&model);
        }
        if (count > 0)
            printf("%.9f", now() - start);
        for (int i = 0; i < count; i++)
            printf(" %d", tokens[i]);
        putchar('\n');
    }
    return 0;
}
