/* Reads a Llama model from a folder with config.json and model.safetensors, as a model hub gives it. */

#ifndef PRIMULA_EXAMPLES_LLAMA_FOLDER_H
#define PRIMULA_EXAMPLES_LLAMA_FOLDER_H

#include <errno.h>

#include "llama.h"

enum { FOLDER_MAX_JSON = 1 << 26 };

typedef struct {
    FILE *file;
    char *header; /* JSON, which says where each tensor lies after it */
    long start;
} safetensors;

static inline FILE *folder_open(const char *folder, const char *name) {
    char path[4096];
    snprintf(path, sizeof path, "%s/%s", folder, name);
    FILE *file = fopen(path, "rb");
    if (!file)
        FAIL(path, strerror(errno));
    return file;
}

/* The value of the first such key in some JSON, or null. */
static inline const char *json_find(const char *json, const char *key) {
    char quoted[160];
    snprintf(quoted, sizeof quoted, "\"%s\"", key);
    const char *found = strstr(json, quoted);
    if (found)
        found += strlen(quoted);
    return found ? found + strspn(found, " \t\r\n:") : NULL;
}

static inline const char *json_value(const char *json, const char *key) {
    const char *value = json_find(json, key);
    if (!value)
        FAIL(key, "the model lacks it");
    return value;
}

static inline bool json_has(const char *json, const char *key, const char *start) {
    const char *value = json_find(json, key);
    return value && strncmp(value, start, strlen(start)) == 0;
}

static inline int json_size(const char *json, const char *key) {
    long size = strtol(json_value(json, key), NULL, 10);
    if (size < 1 || size > 1 << 20)
        FAIL(key, "it must be from 1 to 1048576");
    return (int)size;
}

static inline llama_shape folder_shape(const char *folder) {
    static char json[1 << 16];
    FILE *file = folder_open(folder, "config.json");
    json[fread(json, 1, sizeof json - 1, file)] = 0;
    fclose(file);
    bool is_scaled = json_find(json, "rope_type") ? !json_has(json, "rope_type", "\"default\"")
                                                  : json_has(json, "rope_scaling", "{");
    if (!json_has(json, "model_type", "\"llama\"") || !json_has(json, "hidden_act", "\"silu\"") ||
        json_has(json, "attention_bias", "true") || json_has(json, "mlp_bias", "true") || is_scaled)
        FAIL("config.json", "this runs Llama models with SiLU, no biases and no scaled positions");
    return (llama_shape){
        .vocabulary = json_size(json, "vocab_size"),
        .hidden = json_size(json, "hidden_size"),
        .layers = json_size(json, "num_hidden_layers"),
        .heads = json_size(json, "num_attention_heads"),
        .key_heads = json_size(json, "num_key_value_heads"),
        .feed_forward = json_size(json, "intermediate_size"),
        .theta = strtod(json_value(json, "rope_theta"), NULL),
        .epsilon = strtod(json_value(json, "rms_norm_eps"), NULL),
        .tied = json_has(json, "tie_word_embeddings", "true"),
    };
}

static inline void safetensors_read(void *source, const char *name, size_t count, float *numbers) {
    const safetensors *from = source;
    const char *entry = json_value(from->header, name);
    size_t size = json_has(entry, "dtype", "\"BF16\"") ? 2 : json_has(entry, "dtype", "\"F32\"") ? 4 : 0;
    size_t begin, end;
    if (sscanf(json_value(entry, "data_offsets"), "[%zu ,%zu", &begin, &end) != 2 || size == 0 ||
        end - begin != count * size)
        FAIL(name, "it should be BF16 or F32, with the shape that config.json implies");
    if (fseek(from->file, (long)((size_t)from->start + begin), SEEK_SET) != 0 ||
        fread(numbers, size, count, from->file) != count)
        FAIL(name, "model.safetensors ends before it does");
    for (size_t i = count; size == 2 && i-- > 0;) {
        uint16_t halves[2] = {0};
        memcpy(&halves[1], (char *)numbers + 2 * i, sizeof *halves);
        memcpy(&numbers[i], halves, sizeof halves);
    }
}

static inline llama llama_from_folder(prim_queue *queue, const char *folder, const char *type,
                                      int capacity) {
    llama_shape shape = folder_shape(folder);
    safetensors from = {folder_open(folder, "model.safetensors"), NULL, 0};
    uint64_t length;
    if (fread(&length, sizeof length, 1, from.file) != 1 || length > FOLDER_MAX_JSON)
        FAIL("model.safetensors", "it does not start as such a file does");
    from.header = llama_allocate(length + 1);
    EXPECT(fread(from.header, 1, length, from.file) == length);
    from.start = ftell(from.file);
    llama model = llama_create(queue, shape, safetensors_read, &from, type, capacity);
    free(from.header);
    fclose(from.file);
    return model;
}

#endif
