// Simulates how many threads share the convolutions of published models, for one image. A thread's
// work is what it starts on.

#include <cstdio>
#include <vector>

#include "cgo/kernels/bands.h"
#include "shares.h"

using namespace ndt::kernel;

namespace {

enum Method { kDirect, kWinograd, kDepthwise, kChain };

// `side` is that of the output. A chain is a pointwise layer, a depthwise one and a pointwise one.
struct Layer {
  Method method;
  int64_t side, inputs, outputs, size = 3, stride = 1;
};

struct Model {
  const char* name;
  std::vector<Layer> layers;
};

const Model kModels[] = {
    {"ResNet-50's start",
     {{kDirect, 112, 3, 64, 7, 2},
      {kDirect, 56, 256, 64, 1},
      {kWinograd, 56, 64, 64},
      {kDirect, 56, 64, 256, 1},
      {kDirect, 28, 128, 128, 3, 2},
      {kWinograd, 28, 128, 128}}},
    {"MobileNetV2",
     {{kChain, 56, 24, 144},
      {kChain, 28, 32, 192},
      {kDirect, 14, 96, 576, 1},
      {kDepthwise, 14, 576, 576},
      {kDirect, 14, 576, 96, 1},
      {kDepthwise, 7, 960, 960}}},
    {"ConvNeXt's depthwise layers",
     {{kDepthwise, 56, 96, 96, 7},
      {kDepthwise, 28, 192, 192, 7},
      {kDepthwise, 14, 384, 384, 7},
      {kDepthwise, 7, 768, 768, 7}}},
    {"DeepLab's start",
     {{kChain, 260, 16, 64}, {kChain, 130, 24, 72}, {kDepthwise, 65, 120, 120, 5}}},
    {"U-Net",
     {{kWinograd, 256, 64, 32},
      {kWinograd, 128, 128, 64},
      {kWinograd, 64, 256, 128},
      {kWinograd, 32, 512, 256},
      {kDirect, 16, 512, 512}}},
    {"YOLOv8n",
     {{kDirect, 320, 3, 16, 3, 2},
      {kDirect, 160, 16, 32, 3, 2},
      {kWinograd, 160, 16, 16},
      {kDirect, 80, 128, 64, 1},
      {kWinograd, 80, 64, 80},
      {kWinograd, 40, 128, 128},
      {kDirect, 20, 512, 256, 1}}}};

struct Machine {
  int64_t threads, lanes, panel_width;
  bool int8;
};

// The cycles that the busiest thread and the mean one spend.
struct Load {
  double busiest = 0, mean = 0;

  // A loop that leaves each thread less than is worth waking two for counts as even.
  void add(double cycles, double share, int64_t threads) {
    const double own = cycles * share;
    busiest += own;
    mean += own < 2 * kCyclesWorthAThread ? own : cycles / static_cast<double>(threads);
  }
};

int64_t repaid(int64_t cycles, int64_t threads) {
  return std::clamp<int64_t>(cycles / kCyclesWorthAThread, 1, threads);
}

// The share of the thread with the most, where task i has size(i).
template <class Size>
double largest_share(int64_t tasks, int64_t threads, Size size) {
  double most = 0, all = 0;
  for (int64_t thread = 0; thread < threads; ++thread) {
    const Range own = Range{0, tasks}.part(thread, threads);
    double sum = 0;
    for (int64_t i = own.begin; i < own.end; ++i) sum += size(i);
    most = std::max(most, sum);
    all += sum;
  }
  return most / all;
}

double even_bands(int64_t items, int64_t bands, int64_t threads) {
  return largest_share(bands, threads,
                       [&](int64_t i) { return Range{0, items}.part(i, bands).size(); });
}

// The shape of so many products of the same rows.
ProductShape products(const Machine& m, int64_t count, int64_t rows, int64_t depth,
                      int64_t columns) {
  return {.rows = rows,
          .columns = count * columns,
          .depth = depth,
          .panels = count * divide_up(columns, m.panel_width),
          .width = divide_up(columns, divide_up(columns, m.panel_width)),
          .lanes = m.lanes,
          .for_few_rows = false};
}

void add_product(const Machine& m, const ProductShape& shape, Load& load) {
  const Split split = split_product(shape, repaid(shape.cycles(), m.threads));
  load.add(shape.cycles(), busiest_share(shape, split), m.threads);
}

void add_direct(const Machine& m, const Layer& l, Load& load) {
  const int64_t words = m.int8 && l.inputs >= 16 ? l.inputs / 4 + 1 : l.inputs;
  const auto shape = [&](int64_t rows) {
    return products(m, 1, rows, l.size * l.size * words, l.outputs);
  };
  if (l.size == 1 && !m.int8) return add_product(m, shape(l.side * l.side), load);
  const Box all = {{{0, 1}, {0, l.side}, {0, l.side}}};
  const auto [boxes, apart] = cut_bands(all, volume(all) * l.stride * l.stride * words, m.threads);
  if (apart) {
    const auto pixels = [&](int64_t i) { return volume(boxes[i]); };
    return load.add(shape(volume(all)).cycles(), largest_share(boxes.size(), m.threads, pixels),
                    m.threads);
  }
  for (const Box& box : boxes) add_product(m, shape(volume(box)), load);
}

void add_winograd(const Machine& m, const Layer& l, Load& load) {
  const int64_t tiles = divide_up(l.side, 4) * divide_up(l.side, 4),
                words = m.int8 ? l.inputs / 2 + 1 : l.inputs;
  const auto [bands, apart, cached] = cut_tiles(tiles, 36 * words * l.outputs, m.threads);
  const ProductShape shape = products(m, 36, tiles, words, l.outputs);
  if (!apart) return add_product(m, shape, load);
  load.add(shape.cycles(), even_bands(tiles, bands, m.threads), m.threads);
}

void add_depthwise(const Machine& m, const Layer& l, Load& load) {
  const int64_t vectors = divide_up(l.outputs, m.lanes);
  const int64_t cycles = l.side * l.side * l.outputs * (8 + l.size * l.size) / 16;
  const int64_t threads = repaid(cycles, m.threads);
  const auto [across, by_channels] = cut_lines(l.side, l.side, vectors, threads);
  const auto channels = [&](int64_t i) {
    return Range{0, vectors}.part(i / l.side % by_channels, by_channels).size();
  };
  load.add(cycles, largest_share(l.side * across * by_channels, threads, channels), m.threads);
}

void add_chain(const Machine& m, const Layer& l, Load& load) {
  const int64_t bands = chain_bands(1, l.side, 4, m.threads);
  if (bands > 0) {
    const int64_t cycles = 2 * products(m, 1, l.side * l.side, l.inputs, l.outputs).cycles();
    return load.add(cycles, even_bands(l.side, bands, m.threads), m.threads);
  }
  add_direct(m, {kDirect, l.side, l.inputs, l.outputs, 1}, load);
  add_depthwise(m, l, load);
  add_direct(m, {kDirect, l.side, l.outputs, l.inputs, 1}, load);
}

double unevenness(const Model& model, const Machine& machine) {
  constexpr void (*kAdd[])(const Machine&, const Layer&, Load&) = {add_direct, add_winograd,
                                                                   add_depthwise, add_chain};
  Load load;
  for (const Layer& layer : model.layers) kAdd[layer.method](machine, layer, load);
  return load.busiest / load.mean;
}

}  // namespace

int main() {
  bool passes = true;
  std::printf("%-43s%-21s%s\n", "The busiest over the mean, at 16, 32, 64:", " AVX-512", " AVX2");
  for (const Model& model : kModels) {
    for (const bool int8 : {false, true}) {
      std::printf("%-35s %-7s", model.name, int8 ? "int8" : "float32");
      for (const auto& [width, lanes] : {std::pair{64, 16}, {16, 8}}) {
        for (const int64_t threads : {16, 32, 64}) {
          const double ratio = unevenness(model, {threads, lanes, width, int8});
          std::printf(" %5.2f%c", ratio, ratio > kMostOverMean ? '!' : ' ');
          passes &= ratio <= kMostOverMean;
        }
      }
      std::printf("\n");
    }
  }
  return passes ? 0 : 1;
}
