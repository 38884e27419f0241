// Simulates how many threads share the attention of published models. A thread's work is the
// multiplications that it starts on. Helping others, which evens that further, is left out.

#include <cstdio>
#include <string>

#include "cgo/kernels/attention/split.h"

using namespace ndt::kernel;

namespace {

struct Shape {
  const char* name;
  int64_t heads, key_heads, features;
  int64_t texts = 1, queries = 0, keys = queries;
};

constexpr Shape kEncoders[] = {{"MiniLM", 12, 12, 32, 1, 32},
                               {"DistilBERT", 12, 12, 64, 16, 32},
                               {"MPNet", 12, 12, 64, 1, 128},
                               {"ModernBERT", 12, 12, 64, 1, 256},
                               {"BERT", 12, 12, 64, 1, 384},
                               {"T5", 8, 8, 64, 2, 512},
                               {"ViT", 12, 12, 64, 1, 197},
                               {"Swin, first", 3, 3, 32, 64, 49},
                               {"Swin, last", 24, 24, 32, 1, 49},
                               {"DDPM", 1, 1, 256, 1, 256},
                               {"SegFormer, first", 1, 1, 32, 1, 16384, 256},
                               {"SegFormer, last", 8, 8, 32, 1, 256},
                               {"DETR, encoder", 8, 8, 32, 1, 300},
                               {"DETR, decoder", 8, 8, 32, 1, 100, 300},
                               {"Whisper", 6, 6, 64, 1, 1500},
                               {"Wav2Vec2", 12, 12, 64, 1, 249}};

constexpr Shape kDecoders[] = {{"SmolLM2-135M", 9, 3, 64},   {"SmolLM2-360M", 15, 5, 64},
                               {"SmolLM2-1.7B", 32, 32, 64}, {"Qwen2.5-0.5B", 14, 2, 64},
                               {"Qwen2.5-1.5B", 12, 2, 128}, {"Qwen3-0.6B", 16, 8, 128},
                               {"Llama-3.2-1B", 32, 8, 64},  {"Gemma-3-1B", 4, 1, 256}};

constexpr double kMostOverMean = 1.25;
// With fewer multiplications than this for each thread, about 3 microseconds' worth, starting and
// joining them takes much of the time. Some are then left idle.
constexpr double kLittleWork = 320000;
// Even shares are no gain if cutting them adds much work.
constexpr double kMostWork = 1.5;

struct Simulated {
  double sum = 0, busiest = 0;     // in multiplications
  int64_t threads = 0, pairs = 0;  // The last counts each query with each key up to its own.
};

Simulated simulate(const AttentionWork& work, int64_t threads) {
  const AttentionSplit split(work, threads);
  Simulated all = {.threads = split.threads()};
  for (int64_t thread = 0; thread < split.threads(); ++thread) {
    double own = 0;
    for (int64_t i = 0; i < split.task_count(thread); ++i) {
      const AttentionTask task = split.task(thread, i);
      const int64_t first = task.keys.begin + task.pages.begin * kPageTokens;
      const int64_t end = std::min(task.keys.end, task.keys.begin + task.pages.end * kPageTokens);
      // Reading a key is like two more queries.
      own += (task.rows() + 2) * (end - first) * work.features;
      for (int64_t place = task.places.begin; place < task.places.end; ++place) {
        const int64_t seen = work.scoring.causal ? std::clamp(place + 1, first, end) : end;
        all.pairs += task.heads.size() * (seen - first);
      }
    }
    all.sum += own;
    all.busiest = std::max(all.busiest, own);
  }
  return all;
}

// The most work that is not worth cutting: a page for a step's queries, and for others a tile, or
// the heads of one token.
double grain(const AttentionWork& work) {
  int64_t most = 0;
  for (const auto& [queries, keys] : work.texts) {
    const bool is_step = work.cuts_pages && queries.size() <= 8;
    const int64_t rows = is_step ? queries.size() * work.group : std::max<int64_t>(6, work.group);
    most = std::max(most, (rows + 2) * (is_step ? kPageTokens : keys));
  }
  return most * work.features;
}

// Prints the busiest thread's work beside the mean, and returns whether each is as it should be.
// Where the mean is little or is under four grains, it says so, and the busiest may have a grain
// more.
bool check(const std::string& name, const AttentionWork& work) {
  const Simulated alone = simulate(work, 1);
  bool passes = true;
  std::printf("%-42s", name.c_str());
  for (const int64_t threads : {16, 32, 64}) {
    const Simulated shared = simulate(work, threads);
    const double mean = shared.sum / threads;
    bool fits = shared.busiest <= kMostOverMean * mean && shared.sum <= kMostWork * alone.sum;
    const char* note = "";
    if (!fits && alone.sum < kLittleWork * threads) {
      note = "little";
      fits = shared.busiest <= kLittleWork + grain(work);
    } else if (!fits && mean < 4 * grain(work)) {
      note = "coarse";
      fits = shared.busiest <= mean + grain(work) && shared.sum <= kMostWork * alone.sum;
    }
    fits = fits && shared.pairs == alone.pairs;
    std::printf(" | %2d of %d: %5.2f x %-6s", static_cast<int>(shared.threads),
                static_cast<int>(threads), shared.busiest / mean, fits ? note : "FAILS");
    passes = passes && fits;
  }
  std::printf("\n");
  return passes;
}

}  // namespace

int main() {
  int failures = 0;
  for (const Shape& s : kEncoders) {
    const std::vector<AttentionWork::Text> texts(s.texts, {{0, s.queries}, s.keys});
    failures += !check(s.name, {texts, s.heads, 1, 2 * s.features, {1}, false});
  }
  const auto step = [](int64_t start, int64_t count) {
    return AttentionWork::Text{{start, start + count}, start + count};
  };
  std::vector<AttentionWork::Text> uneven;
  for (const int64_t start : {20, 2048, 300, 90, 1200, 700, 64, 1800})
    uneven.push_back(step(start, 1));
  std::vector<AttentionWork::Text> joined = uneven;
  joined[0] = step(0, 200);
  const std::pair<const char*, std::vector<AttentionWork::Text>> loads[] = {
      {"one caller at 100", {step(100, 1)}},
      {"one caller at 2,048", {step(2048, 1)}},
      {"one caller at 2,200", {step(2200, 1)}},
      {"8 guesses at 2,048", {step(2048, 8)}},
      {"eight callers at 100", {8, step(100, 1)}},
      {"eight callers at 2,048", {8, step(2048, 1)}},
      {"eight uneven callers", uneven},
      {"seven callers and a prompt", joined},
      {"a prompt of 512", {step(0, 512)}},
      {"256 more after 2,048", {step(2048, 256)}}};
  for (const Shape& s : kDecoders) {
    for (const auto& [load, texts] : loads) {
      failures += !check(std::string(s.name) + ", " + load, {texts,
                                                             s.key_heads,
                                                             s.heads / s.key_heads,
                                                             2 * s.features,
                                                             {.scale = 1, .causal = true},
                                                             true});
    }
  }
  return failures > 0;
}
