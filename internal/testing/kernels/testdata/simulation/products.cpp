// Simulates how many threads share the matrix products of published models. A thread's work is the
// multiplications that it starts on. Helping others, which evens that further, is left out.

#include <cstdio>
#include <vector>

#include "shares.h"

using namespace ndt::kernel;

namespace {

struct Layer {
  int64_t rows, inputs, outputs;
};

struct Model {
  const char* name;
  std::vector<Layer> layers;
  bool for_few_rows = false;
};

Model encoder(const char* name, int64_t tokens, int64_t width, int64_t inner) {
  return {name,
          {{tokens, width, 3 * width},
           {tokens, width, width},
           {tokens, width, inner},
           {tokens, inner, width}}};
}

// `queries` and `keys` are the features of all the heads.
Model decoder(const char* name, int64_t rows, int64_t width, int64_t queries, int64_t keys,
              int64_t inner) {
  return {name,
          {{rows, width, queries + 2 * keys},
           {rows, queries, width},
           {rows, width, 2 * inner},
           {rows, inner, width}},
          true};
}

std::vector<Model> models() {
  std::vector<Model> all = {
      encoder("MiniLM", 32, 384, 1536),
      encoder("MPNet", 128, 768, 3072),
      encoder("BERT", 384, 768, 3072),
      encoder("ModernBERT", 256, 768, 1152),
      encoder("T5", 1024, 512, 2048),
      encoder("ViT", 197, 768, 3072),
      encoder("Whisper", 1500, 384, 1536),
      encoder("Wav2Vec2", 249, 768, 3072),
      encoder("Swin's first stage", 3136, 96, 384),
      encoder("Swin's last stage", 49, 768, 3072),
      {"ResNet-50's second stage", {{784, 512, 128}, {784, 1152, 128}, {784, 128, 512}}},
      {"ResNet-50's third stage", {{196, 1024, 256}, {196, 2304, 256}, {196, 256, 1024}}},
      {"ResNet-50's last stage", {{49, 2048, 512}, {49, 4608, 512}, {49, 512, 2048}}},
      {"MobileNetV2's last stage", {{49, 160, 960}, {49, 960, 160}, {49, 320, 1280}}}};
  for (const int64_t rows : {1, 8, 512}) {
    all.push_back(decoder("SmolLM2-135M", rows, 576, 576, 192, 1536));
    all.push_back(decoder("SmolLM2-360M", rows, 960, 960, 320, 2560));
    all.push_back(decoder("SmolLM2-1.7B", rows, 2048, 2048, 2048, 8192));
    all.push_back(decoder("Qwen2.5-0.5B", rows, 896, 896, 128, 4864));
    all.push_back(decoder("Qwen2.5-1.5B", rows, 1536, 1536, 256, 8960));
    all.push_back(decoder("Qwen3-0.6B", rows, 1024, 2048, 1024, 3072));
    all.push_back(decoder("Llama-3.2-1B", rows, 2048, 2048, 512, 8192));
    all.push_back(decoder("Llama-3.2-3B", rows, 3072, 3072, 1024, 8192));
    all.push_back(decoder("Gemma-3-1B", rows, 1152, 1024, 256, 6912));
  }
  return all;
}

// Returns the busiest thread's work over the mean of all the threads, through a model's layers.
// A layer that leaves each thread less than is worth waking two for counts as even.
double unevenness(const Model& model, int64_t values_in_word, int64_t width, int64_t lanes,
                  int64_t threads) {
  double busiest = 0, mean = 0;
  for (const Layer& layer : model.layers) {
    const ProductShape shape = {.rows = layer.rows,
                                .columns = layer.outputs,
                                .depth = layer.inputs / values_in_word,
                                .panels = divide_up(layer.outputs, width),
                                .width = width,
                                .lanes = lanes,
                                .for_few_rows = model.for_few_rows};
    const double cycles = static_cast<double>(shape.cycles());
    const int64_t repaid = std::clamp<int64_t>(shape.cycles() / kCyclesWorthAThread, 1, threads);
    const double own = cycles * busiest_share(shape, split_product(shape, repaid));
    busiest += own;
    mean += own < 2 * kCyclesWorthAThread ? own : cycles / static_cast<double>(threads);
  }
  return busiest / mean;
}

}  // namespace

int main() {
  bool passes = true;
  std::printf("%-43s%-21s%s\n", "The busiest over the mean, at 16, 32, 64:", " AVX-512", " AVX2");
  for (const Model& model : models()) {
    for (const auto& [name, values_in_word] : {std::pair{"float32", 1}, {"int8", 4}}) {
      std::printf("%-25s %4ld rows %-7s", model.name, model.layers[0].rows, name);
      for (const auto& [width, lanes] : {std::pair{64, 16}, {16, 8}}) {
        for (const int64_t threads : {16, 32, 64}) {
          const double ratio = unevenness(model, values_in_word, width, lanes, threads);
          std::printf(" %5.2f%c", ratio, ratio > kMostOverMean ? '!' : ' ');
          passes &= ratio <= kMostOverMean;
        }
      }
      std::printf("\n");
    }
  }
  return passes ? 0 : 1;
}
