/* Continues a prompt with a language model, always by the likeliest token.
 *
 *   decoder cpu|gpu                                a small model of its own, checked in plain C
 *   decoder cpu|gpu FOLDER TYPE COUNT TOKEN...     a model such as SmolLM2-135M; prints COUNT tokens
 *
 * FOLDER has config.json and model.safetensors. The weights are kept as TYPE: f32, bf16, s8 or u4. */

#include "llama_folder.h"

enum { VOCABULARY = 96, HIDDEN = 256, LAYERS = 2, HEADS = 8, KEY_HEADS = 2, INNER = 96 };
enum { WIDTH = HIDDEN / HEADS, PROMPT = 11, TOKENS = 16 };

static const llama_shape small = {VOCABULARY, HIDDEN, LAYERS, HEADS, KEY_HEADS, INNER, 1e4, 1e-5, false};

/* Numbers that follow from the name. Each group has a -8, so four bits hold them exactly. */
static void invent(void *source, const char *name, size_t count, float *numbers) {
    uint32_t seed = 0;
    (void)source;
    for (const char *letter = name; *letter; letter++)
        seed = seed * 31 + (uint32_t)*letter;
    for (size_t i = 0; i < count; i++) {
        seed = seed * 1664525 + 1013904223;
        int level = i % LLAMA_GROUP == 0 ? -8 : (int)(seed >> 16) % 15 - 7;
        numbers[i] = (float)level / 64 + (count == HIDDEN ? 1 : 0);
    }
}

static const float *tensor(int layer, const char *part, size_t count) {
    static float numbers[HIDDEN * HIDDEN];
    llama_load(&(llama_loader){invent, NULL, "f32", numbers, layer}, part, 0, count);
    return numbers;
}

typedef float rows[TOKENS][HIDDEN];

/* Adds to `to` if `adds`. */
static void multiply(rows from, int layer, const char *part, int inputs, int outputs, bool adds, rows to) {
    const float *weights = tensor(layer, part, (size_t)(inputs * outputs));
    for (int token = 0; token < TOKENS; token++) {
        for (int output = 0; output < outputs; output++) {
            float sum = adds ? to[token][output] : 0;
            for (int i = 0; i < inputs; i++)
                sum += from[token][i] * weights[output * inputs + i];
            to[token][output] = sum;
        }
    }
}

static void normalize(rows from, int layer, const char *part, rows to) {
    const float *scale = tensor(layer, part, HIDDEN);
    for (int token = 0; token < TOKENS; token++) {
        float squares = 0;
        for (int i = 0; i < HIDDEN; i++)
            squares += from[token][i] * from[token][i];
        for (int i = 0; i < HIDDEN; i++)
            to[token][i] = from[token][i] * scale[i] / sqrtf(squares / HIDDEN + (float)small.epsilon);
    }
}

static void turn(rows heads, int count) {
    for (int token = 0; token < TOKENS; token++) {
        for (int i = 0; i < count * WIDTH / 2; i++) {
            int pair = i % (WIDTH / 2);
            float *x = &heads[token][2 * i - pair], *y = x + WIDTH / 2, first = *x;
            float angle = (float)token * powf((float)small.theta, -2.0f * (float)pair / WIDTH);
            *x = first * cosf(angle) - *y * sinf(angle);
            *y = first * sinf(angle) + *y * cosf(angle);
        }
    }
}

static void attend(rows queries, rows keys, rows values, rows to) {
    for (int task = 0; task < TOKENS * HEADS; task++) {
        int token = task / HEADS, own = task % HEADS * WIDTH;
        int shared = task % HEADS / (HEADS / KEY_HEADS) * WIDTH;
        float sums[WIDTH] = {0}, total = 0;
        for (int seen = 0; seen <= token; seen++) {
            float product = 0;
            for (int i = 0; i < WIDTH; i++)
                product += queries[token][own + i] * keys[seen][shared + i];
            float power = expf(product / sqrtf(WIDTH));
            total += power;
            for (int i = 0; i < WIDTH; i++)
                sums[i] += power * values[seen][shared + i];
        }
        for (int i = 0; i < WIDTH; i++)
            to[token][own + i] = sums[i] / total;
    }
}

/* The scores of what follows each token. */
static void plain_model(const int32_t *tokens, rows scores) {
    static rows stream, normed, a, b, c;
    const float *embedding = tensor(-1, "model.embed_tokens", VOCABULARY * HIDDEN);
    for (int token = 0; token < TOKENS; token++)
        memcpy(stream[token], embedding + tokens[token] * HIDDEN, sizeof *stream);
    for (int layer = 0; layer < LAYERS; layer++) {
        normalize(stream, layer, "input_layernorm", normed);
        multiply(normed, layer, "self_attn.q_proj", HIDDEN, HIDDEN, false, a);
        multiply(normed, layer, "self_attn.k_proj", HIDDEN, KEY_HEADS * WIDTH, false, b);
        multiply(normed, layer, "self_attn.v_proj", HIDDEN, KEY_HEADS * WIDTH, false, c);
        turn(a, HEADS);
        turn(b, KEY_HEADS);
        attend(a, b, c, normed);
        multiply(normed, layer, "self_attn.o_proj", HIDDEN, HIDDEN, true, stream);
        normalize(stream, layer, "post_attention_layernorm", normed);
        multiply(normed, layer, "mlp.gate_proj", HIDDEN, INNER, false, a);
        multiply(normed, layer, "mlp.up_proj", HIDDEN, INNER, false, b);
        for (int i = 0; i < TOKENS * INNER; i++) {
            float *gate = &a[i / INNER][i % INNER];
            *gate = *gate / (1 + expf(-*gate)) * b[i / INNER][i % INNER];
        }
        multiply(a, layer, "mlp.down_proj", INNER, HIDDEN, true, stream);
    }
    normalize(stream, -1, "model.norm", normed);
    multiply(normed, -1, "lm_head", HIDDEN, VOCABULARY, false, scores);
}

static void check_small_model(prim_queue *queue) {
    static rows scores, expected;
    int32_t tokens[TOKENS + 1] = {3, 14, 15, 92, 65, 35, 89, 79, 32, 38, 46};
    llama model = llama_create(queue, small, invent, NULL, "u4", TOKENS);
    /* A shorter prompt first leaves the cache with keys that must not be seen. */
    llama_prompt(&model, tokens + 2, 3);
    for (int last = PROMPT - 1; last < TOKENS; last++) {
        tokens[last + 1] = last < PROMPT ? llama_prompt(&model, tokens, PROMPT) : llama_next(&model);
        EXPECT(tokens[last + 1] >= 0 && tokens[last + 1] < VOCABULARY);
        example_download(queue, scores[last], model.scores, VOCABULARY * sizeof(float));
    }
    llama_release(&model);
    plain_model(tokens, expected);
    for (int last = PROMPT - 1; last < TOKENS; last++) {
        for (int i = 0; i < VOCABULARY; i++) {
            EXPECT(fabsf(scores[last][i] - expected[last][i]) < 1e-3f);
            EXPECT(scores[last][i] <= scores[last][tokens[last + 1]]);
        }
    }
}

static int number(const char *text, int least, int most) {
    char *end;
    long value = strtol(text, &end, 10);
    if (end == text || *end || value < least || value > most) {
        fprintf(stderr, "`%s` is not a number from %d to %d\n", text, least, most);
        exit(2);
    }
    return (int)value;
}

int main(int argc, char **argv) {
    if (argc != 2 && argc < 6) {
        fprintf(stderr, "usage: %s cpu|gpu [FOLDER f32|bf16|s8|u4 COUNT TOKEN...]\n", argv[0]);
        return 2;
    }
    prim_queue *queue = example_queue(2, argv);
    if (argc == 2) {
        check_small_model(queue);
        return example_passed(queue);
    }
    int count = number(argv[4], 1, 1 << 16), length = argc - 5;
    int32_t *prompt = llama_allocate(sizeof *prompt * (size_t)length);
    llama model = llama_from_folder(queue, argv[2], argv[3], length + count);
    for (int i = 0; i < length; i++)
        prompt[i] = number(argv[5 + i], 0, model.shape.vocabulary - 1);
    for (int i = 0; i < count; i++)
        printf("%d%c", i ? llama_next(&model) : llama_prompt(&model, prompt, length), i + 1 < count ? ' ' : '\n');
    free(prompt);
    llama_release(&model);
    prim_queue_release(queue);
    return 0;
}
