// In C++: a layer that is prepared once, and picks the best class for batches of any size.

#include <algorithm>
#include <iostream>
#include <string_view>

#include <primula.hpp>

constexpr std::size_t features = 24, classes = 10;

// Small integers keep every sum exact.
static std::vector<float> numbers(std::size_t count, std::size_t step) {
    std::vector<float> values(count);
    for (std::size_t i = 0; i < count; i++)
        values[i] = static_cast<float>(i * i % 101 * step % 13) - 6;
    return values;
}

static std::int32_t best_class(std::span<const float> sample, std::span<const float> weights) {
    std::vector<float> scores(classes);
    for (std::size_t i = 0; i < weights.size(); i++)
        scores[i % classes] += sample[i / classes] * weights[i];
    return static_cast<std::int32_t>(std::ranges::max_element(scores) - scores.begin());
}

static void classify(const primula::Queue &queue) {
    std::vector<float> weights = numbers(features * classes, 5);
    // B is given at execution, and each dst is inferred.
    primula::Primitive score(queue, primula::Op("matmul src=f32:Bx24 weights=f32:24x10"), {{PRIM_ARG_WEIGHTS, weights}});
    primula::Primitive choose(queue, primula::Op("argmax src=f32:Bx10"));

    for (std::size_t batch : {1u, 7u, 40u}) {
        std::vector<float> samples = numbers(batch * features, 3);
        primula::Memory<float> inputs(queue, samples), scores(queue, batch * classes);
        primula::Memory<std::int32_t> chosen(queue, batch);
        score.execute(queue, {{PRIM_ARG_SRC, inputs}, {PRIM_ARG_DST, scores}}, {{'B', batch}});
        choose.execute(queue, {{PRIM_ARG_SRC, scores}, {PRIM_ARG_DST, chosen}}, {{'B', batch}});
        std::vector<std::int32_t> results = queue.download(chosen);
        for (std::size_t i = 0; i < batch; i++) {
            if (results[i] != best_class(std::span(samples).subspan(i * features, features), weights))
                throw std::runtime_error("sample " + std::to_string(i) + " has the wrong class");
        }
    }
    queue.wait();
}

int main(int argc, char **argv) try {
    std::string_view wanted = argc == 2 ? argv[1] : "";
    if (wanted != "cpu" && wanted != "gpu") {
        std::cerr << "usage: " << argv[0] << " cpu|gpu\n";
        return 2;
    }
    primula::Device device(wanted == "gpu" ? PRIM_SELECT_GPU : PRIM_SELECT_CPU);
    classify(primula::Queue(device));
    const char *kind = device.type() == PRIM_DEVICE_GPU ? "GPU" : device.type() == PRIM_DEVICE_CPU ? "CPU" : "ACCELERATOR";
    std::cout << "Example passed on " << kind << ": " << device.info(PRIM_DEVICE_NAME) << " ("
              << device.info(PRIM_DEVICE_BACKEND_NAME) << ")\n";
} catch (const std::exception &error) {
    std::cerr << error.what() << '\n';
    return 1;
}
