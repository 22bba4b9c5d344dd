/* A language model of the Llama family, wholly on one device.
 *
 * Each primitive is prepared once, with the number of tokens as the variable L. A prompt executes
 * them one by one. The step for one more token is a recording: its token, its position and the
 * length of the cache are in the device's memory, so it never changes. */

#ifndef PRIMULA_EXAMPLES_LLAMA_H
#define PRIMULA_EXAMPLES_LLAMA_H

#include <math.h>
#include <stdarg.h>

#include "common.h"

typedef struct {
    int vocabulary, hidden, layers, heads, key_heads, feed_forward;
    double theta, epsilon;
    bool tied; /* the embedding also makes the scores */
} llama_shape;

/* Gives the `count` numbers of the tensor that Hugging Face's Llama models have by this name. */
typedef void llama_reader(void *source, const char *name, size_t count, float *numbers);

typedef struct {
    prim_primitive *attention_norm, *project, *merge, *feed_norm, *gate, *up, *down;
    float *cache; /* the keys of each head, then the values */
} llama_layer;

typedef struct {
    prim_queue *queue;
    llama_shape shape;
    int capacity, length; /* in tokens */
    llama_layer *layers;
    prim_primitive *embed, *turn, *append, *attend, *last, *final_norm, *score, *choose, *advance;
    prim_recording *step;
    float *stream, *normed, *projected, *inner, *scores;
    int32_t *tokens, *counting, *position, *cached;
} llama;

/* Small weights have a scale for every so many of a row. */
enum { LLAMA_GROUP = 32 };

static inline void *llama_allocate(size_t bytes) {
    void *memory = calloc(bytes, 1);
    EXPECT(memory != NULL);
    return memory;
}

__attribute__((format(printf, 4, 5))) static inline prim_primitive *
llama_prepare(const llama *model, size_t count, const prim_operand *constants, const char *format,
              ...) {
    char problem[512];
    prim_op *op;
    prim_primitive *primitive;
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(problem, sizeof problem, format, arguments);
    va_end(arguments);
    CHECK(prim_op_parse(problem, &op));
    CHECK(prim_primitive_create(model->queue, op, count, constants, &primitive));
    prim_op_release(op);
    return primitive;
}

static inline uint32_t llama_bits(float x) {
    uint32_t bits;
    memcpy(&bits, &x, sizeof bits);
    return bits;
}

/* Rounds to bf16, in place. */
static inline void llama_narrow(float *numbers, size_t count) {
    for (size_t i = 0; i < count; i++) {
        uint32_t bits = llama_bits(numbers[i]);
        uint16_t rounded = (uint16_t)((bits + 0x7fff + (bits >> 16 & 1)) >> 16);
        memcpy((char *)numbers + 2 * i, &rounded, sizeof rounded);
    }
}

/* Rounds to f16; the number is far from its largest. */
static inline uint16_t llama_half(float x) {
    uint32_t bits = llama_bits(fabsf(x) * 0x1p-112f);
    return (uint16_t)((bits + 0xfff + (bits >> 13 & 1)) >> 13 | (x < 0 ? 0x8000 : 0));
}

/* Rounds to s8, or to u4 with the zero point 8, in place. Gives the scales of the groups, in f16. */
static inline uint16_t *llama_quantize(float *numbers, size_t count, int bits) {
    uint16_t *scales = llama_allocate(count / LLAMA_GROUP * sizeof *scales);
    unsigned char *bytes = (unsigned char *)numbers;
    for (size_t first = 0; first < count; first += LLAMA_GROUP) {
        float group[LLAMA_GROUP], extreme = 0;
        memcpy(group, numbers + first, sizeof group);
        for (int i = 0; i < LLAMA_GROUP; i++)
            extreme = fabsf(group[i]) > fabsf(extreme) ? group[i] : extreme;
        float scale = bits == 8 ? fabsf(extreme) / 127 : extreme / -8;
        float inverse = scale == 0 ? 0 : 1 / scale;
        scales[first / LLAMA_GROUP] = llama_half(scale);
        for (size_t i = 0, at = first; i < LLAMA_GROUP; i++, at++) {
            int nibble = (int)fminf(15, group[i] * inverse + 8.5f);
            if (bits == 8)
                bytes[at] = (unsigned char)(int)roundf(group[i] * inverse);
            else
                bytes[at / 2] = (unsigned char)(i % 2 ? bytes[at / 2] | nibble << 4 : nibble);
        }
    }
    return scales;
}

/* What a model is built from. `numbers` has room for its largest tensor. */
typedef struct {
    llama_reader *read;
    void *source;
    const char *type; /* of the weights: f32, bf16, s8 or u4 */
    float *numbers;
    int layer;
} llama_loader;

static inline void llama_load(const llama_loader *from, const char *part, size_t first,
                              size_t count) {
    char name[128];
    if (from->layer < 0)
        snprintf(name, sizeof name, "%s.weight", part);
    else
        snprintf(name, sizeof name, "model.layers.%d.%s.weight", from->layer, part);
    from->read(from->source, name, count, from->numbers + first);
}

/* A product with the loader's numbers, which have a row for each output, unless `part` names them. */
static inline prim_primitive *llama_linear(const llama *model, const llama_loader *from,
                                           const char *part, int inputs, int outputs,
                                           const char *post_ops) {
    size_t count = (size_t)inputs * (size_t)outputs;
    int bits = !strcmp(from->type, "s8") ? 8 : !strcmp(from->type, "u4") ? 4 : 0;
    char groups[128] = "";
    uint16_t *scales = NULL;
    if (part)
        llama_load(from, part, 0, count);
    if (!strcmp(from->type, "bf16"))
        llama_narrow(from->numbers, count);
    if (bits) {
        EXPECT(inputs % LLAMA_GROUP == 0);
        scales = llama_quantize(from->numbers, count, bits);
        snprintf(groups, sizeof groups, "weights_scales=f16:%dx%d:ba weights_zero=%d",
                 inputs / LLAMA_GROUP, outputs, bits == 4 ? 8 : 0);
    }
    prim_operand constants[] = {{PRIM_ARG_WEIGHTS, from->numbers},
                                {PRIM_ARG_WEIGHTS_SCALES, scales}};
    prim_primitive *product = llama_prepare(model, bits ? 2 : 1, constants,
                                            "matmul src=f32:Lx%d weights=%s:%dx%d:ba %s %s", inputs,
                                            from->type, inputs, outputs, groups, post_ops);
    free(scales);
    return product;
}

static inline prim_primitive *llama_norm(const llama *model, const llama_loader *from,
                                         const char *part) {
    llama_load(from, part, 0, (size_t)model->shape.hidden);
    return llama_prepare(model, 1, &(prim_operand){PRIM_ARG_SCALE, from->numbers},
                         "rms_norm src=f32:Lx%d scale=f32 epsilon=%g", model->shape.hidden,
                         model->shape.epsilon);
}

static inline int llama_width(const llama_shape *shape) { return shape->hidden / shape->heads; }

/* A token's queries, keys and values, which one product makes. */
static inline int llama_projected(const llama_shape *shape) {
    return (shape->heads + 2 * shape->key_heads) * llama_width(shape);
}

static inline size_t llama_cache_numbers(const llama *model) {
    return 2 * (size_t)model->capacity * (size_t)(model->shape.key_heads * llama_width(&model->shape));
}

static inline void llama_load_layer(llama *model, const llama_loader *from) {
    llama_layer *layer = &model->layers[from->layer];
    int hidden = model->shape.hidden, inner = model->shape.feed_forward;
    size_t queries = (size_t)hidden * (size_t)hidden;
    size_t keys = queries / (size_t)model->shape.heads * (size_t)model->shape.key_heads;
    layer->attention_norm = llama_norm(model, from, "input_layernorm");
    llama_load(from, "self_attn.q_proj", 0, queries);
    llama_load(from, "self_attn.k_proj", queries, keys);
    llama_load(from, "self_attn.v_proj", queries + keys, keys);
    layer->project = llama_linear(model, from, NULL, hidden, llama_projected(&model->shape), "");
    layer->merge = llama_linear(model, from, "self_attn.o_proj", hidden, hidden, "post=sum");
    layer->feed_norm = llama_norm(model, from, "post_attention_layernorm");
    char gating[64];
    snprintf(gating, sizeof gating, "post=swish post=mul:f32:Lx%d", inner);
    layer->up = llama_linear(model, from, "mlp.up_proj", hidden, inner, "");
    layer->gate = llama_linear(model, from, "mlp.gate_proj", hidden, inner, gating);
    layer->down = llama_linear(model, from, "mlp.down_proj", inner, hidden, "post=sum");
    layer->cache = example_upload(model->queue, NULL, llama_cache_numbers(model) * sizeof(float));
}

/* The three steps of attention have no weights, so all layers share them. */
static inline void llama_prepare_attention(llama *model) {
    const llama_shape *shape = &model->shape;
    int width = llama_width(shape), pairs = width / 2, capacity = model->capacity;
    float *cosines = llama_allocate(sizeof(float) * (size_t)capacity * (size_t)width);
    float *sines = cosines + capacity * pairs;
    for (int i = 0; i < capacity * pairs; i++) {
        float angle = (float)(i / pairs) / powf((float)shape->theta, (float)(i % pairs) / (float)pairs);
        cosines[i] = cosf(angle);
        sines[i] = sinf(angle);
    }
    char tokens[64];
    snprintf(tokens, sizeof tokens, "Lx%d@0x%dx%dx1", width, width, llama_projected(shape));
    prim_operand tables[] = {{PRIM_ARG_COS, cosines}, {PRIM_ARG_SIN, sines}};
    model->turn = llama_prepare(model, 2, tables, "rotary src=f32:1x%dx%s cos=f32:%dx%d positions=s32:L",
                                shape->heads + shape->key_heads, tokens, capacity, pairs);
    free(cosines);
    model->append = llama_prepare(model, 0, NULL, "append src=f32:1x%dx%s lengths=s32:1 dst=f32:1x%dx%dx%d",
                                  2 * shape->key_heads, tokens, 2 * shape->key_heads, capacity, width);
    model->attend = llama_prepare(
        model, 0, NULL,
        "attention query=f32:1x%dx%s key=f32:1x%dx%dx%d value=f32:1x%dx%dx%d lengths=s32:1 "
        "dst=f32:1x%dxLx%d:acbd causal=true",
        shape->heads, tokens, shape->key_heads, capacity, width, shape->key_heads, capacity, width,
        shape->heads, width);
}

static inline void llama_load_ends(llama *model, const llama_loader *from) {
    int hidden = model->shape.hidden, vocabulary = model->shape.vocabulary;
    size_t count = (size_t)hidden * (size_t)vocabulary;
    bool fits_bf16 = true;
    llama_load(from, "model.embed_tokens", 0, count);
    for (size_t i = 0; i < count; i++)
        fits_bf16 &= (llama_bits(from->numbers[i]) & 0xffff) == 0;
    if (fits_bf16)
        llama_narrow(from->numbers, count);
    model->embed = llama_prepare(model, 1, &(prim_operand){PRIM_ARG_SRC, from->numbers},
                                 "gather src=%s:%dx%d indices=s32:L dst=f32",
                                 fits_bf16 ? "bf16" : "f32", vocabulary, hidden);
    model->last = llama_prepare(model, 1, &(prim_operand){PRIM_ARG_INDICES, &(int32_t){-1}},
                                "gather src=f32:Lx%d indices=s32:1", hidden);
    model->final_norm = llama_norm(model, from, "model.norm");
    model->score = llama_linear(model, from, model->shape.tied ? "model.embed_tokens" : "lm_head",
                                hidden, vocabulary, "");
    model->choose = llama_prepare(model, 0, NULL, "argmax src=f32:1x%d", vocabulary);
    model->advance = llama_prepare(model, 0, NULL, "eltwise kind=linear:1:1 src=s32:1");
}

/* Executes a primitive on so many tokens, or adds that to a recording. */
#define LLAMA_RUN(primitive, ...)                                                                  \
    do {                                                                                           \
        prim_operand operands[] = {__VA_ARGS__};                                                   \
        size_t used = sizeof operands / sizeof *operands;                                          \
        CHECK(recording ? prim_recording_add(recording, primitive, 1, &size, used, operands)       \
                        : prim_primitive_execute_sized(model->queue, primitive, 1, &size, used,    \
                                                       operands, 0, NULL, NULL));                  \
    } while (0)
#define LLAMA_MAP(primitive, from, to) LLAMA_RUN(primitive, {PRIM_ARG_SRC, from}, {PRIM_ARG_DST, to})

/* From the first `count` of the model's tokens to the one that follows, which becomes the first. */
static inline void llama_forward(const llama *model, prim_recording *recording, size_t count,
                                 const int32_t *positions) {
    prim_size size = {'L', count};
    float *stream = model->stream, *normed = model->normed, *projected = model->projected;
    LLAMA_RUN(model->embed, {PRIM_ARG_INDICES, model->tokens}, {PRIM_ARG_DST, stream});
    for (int i = 0; i < model->shape.layers; i++) {
        const llama_layer *layer = &model->layers[i];
        LLAMA_MAP(layer->attention_norm, stream, normed);
        LLAMA_MAP(layer->project, normed, projected);
        LLAMA_RUN(model->turn, {PRIM_ARG_SRC, projected}, {PRIM_ARG_POSITIONS, positions},
                  {PRIM_ARG_DST, projected});
        LLAMA_RUN(model->append, {PRIM_ARG_SRC, projected + model->shape.hidden},
                  {PRIM_ARG_LENGTHS, model->cached}, {PRIM_ARG_DST, layer->cache});
        LLAMA_RUN(model->attend, {PRIM_ARG_SRC, projected}, {PRIM_ARG_SRC + 1, layer->cache},
                  {PRIM_ARG_SRC + 2, layer->cache + llama_cache_numbers(model) / 2},
                  {PRIM_ARG_LENGTHS, model->cached}, {PRIM_ARG_DST, normed});
        LLAMA_MAP(layer->merge, normed, stream);
        LLAMA_MAP(layer->feed_norm, stream, normed);
        LLAMA_MAP(layer->up, normed, projected);
        LLAMA_RUN(layer->gate, {PRIM_ARG_SRC, normed}, {PRIM_ARG_POST_OP + 1, projected},
                  {PRIM_ARG_DST, model->inner});
        LLAMA_MAP(layer->down, model->inner, stream);
    }
    LLAMA_MAP(model->last, stream, normed);
    size.size = 1;
    LLAMA_MAP(model->final_norm, normed, normed);
    LLAMA_MAP(model->score, normed, model->scores);
    LLAMA_MAP(model->choose, model->scores, model->tokens);
}

static inline void llama_record_step(llama *model) {
    prim_size size = {'L', 1};
    CHECK(prim_recording_create(model->queue, &model->step));
    prim_recording *recording = model->step;
    LLAMA_MAP(model->advance, model->position, model->position);
    LLAMA_MAP(model->advance, model->cached, model->cached);
    llama_forward(model, recording, 1, model->position);
}

static inline size_t llama_larger(int a, int b) { return (size_t)(a > b ? a : b); }

/* A model with weights of `type`, and room for `capacity` tokens. */
static inline llama llama_create(prim_queue *queue, llama_shape shape, llama_reader *read,
                                 void *source, const char *type, int capacity) {
    llama model = {.queue = queue, .shape = shape, .capacity = capacity};
    size_t widest = llama_larger(shape.feed_forward, llama_projected(&shape));
    size_t rows = llama_larger(shape.vocabulary, (int)widest), tokens = (size_t)capacity;
    llama_loader from = {read, source, type, llama_allocate(sizeof(float) * rows * (size_t)shape.hidden), -1};
    llama_load_ends(&model, &from);
    model.layers = llama_allocate(sizeof *model.layers * (size_t)shape.layers);
    for (from.layer = 0; from.layer < shape.layers; from.layer++)
        llama_load_layer(&model, &from);
    free(from.numbers);
    llama_prepare_attention(&model);

    model.stream = example_upload(queue, NULL, sizeof(float) * tokens * (size_t)shape.hidden);
    model.normed = example_upload(queue, NULL, sizeof(float) * tokens * (size_t)shape.hidden);
    model.projected = example_upload(queue, NULL, sizeof(float) * tokens * widest);
    model.inner = example_upload(queue, NULL, sizeof(float) * tokens * (size_t)shape.feed_forward);
    model.scores = example_upload(queue, NULL, sizeof(float) * (size_t)shape.vocabulary);
    int32_t *counting = llama_allocate(sizeof *counting * tokens);
    for (int i = 0; i < capacity; i++)
        counting[i] = i;
    model.counting = example_upload(queue, counting, sizeof *counting * tokens);
    free(counting);
    model.tokens = example_upload(queue, NULL, sizeof(int32_t) * tokens);
    model.position = example_upload(queue, NULL, sizeof(int32_t));
    model.cached = example_upload(queue, NULL, sizeof(int32_t));
    llama_record_step(&model);
    return model;
}

static inline int32_t llama_token(const llama *model) {
    int32_t token;
    example_download(model->queue, &token, model->tokens, sizeof token);
    return token;
}

/* Starts anew with these tokens, and gives the likeliest to follow. */
static inline int32_t llama_prompt(llama *model, const int32_t *tokens, int count) {
    EXPECT(count > 0 && count <= model->capacity);
    int32_t position = count - 1, cached = model->length = count;
    CHECK(prim_queue_copy(model->queue, model->tokens, tokens, sizeof *tokens * (size_t)count, 0, NULL, NULL));
    CHECK(prim_queue_copy(model->queue, model->position, &position, sizeof position, 0, NULL, NULL));
    CHECK(prim_queue_copy(model->queue, model->cached, &cached, sizeof cached, 0, NULL, NULL));
    llama_forward(model, NULL, (size_t)count, model->counting);
    return llama_token(model);
}

/* Takes the last token that it gave, and gives the likeliest to follow. */
static inline int32_t llama_next(llama *model) {
    EXPECT(model->length++ < model->capacity);
    CHECK(prim_recording_replay(model->queue, model->step, 0, NULL, NULL));
    return llama_token(model);
}

static inline void llama_release(llama *model) {
    prim_recording_release(model->step);
    for (int i = 0; i < model->shape.layers; i++) {
        llama_layer *it = &model->layers[i];
        prim_primitive *own[] = {it->attention_norm, it->project, it->merge, it->feed_norm,
                                 it->gate, it->up, it->down};
        for (size_t j = 0; j < sizeof own / sizeof *own; j++)
            prim_primitive_release(own[j]);
        prim_free(it->cache);
    }
    free(model->layers);
    prim_primitive *shared[] = {model->embed, model->turn, model->append, model->attend, model->last,
                                model->final_norm, model->score, model->choose, model->advance};
    for (size_t i = 0; i < sizeof shared / sizeof *shared; i++)
        prim_primitive_release(shared[i]);
    void *memory[] = {model->stream, model->normed, model->projected, model->inner, model->scores,
                      model->counting, model->tokens, model->position, model->cached};
    for (size_t i = 0; i < sizeof memory / sizeof *memory; i++)
        prim_free(memory[i]);
}

#endif
