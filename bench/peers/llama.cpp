// Generates with llama.cpp, with its default settings. generation.go describes a load.
// llama GGUF THREADS FLASH_ATTENTION generate TOKENS WINDOWS WINDOW CALLERS PROMPT ANSWER [PAST]
// llama GGUF THREADS FLASH_ATTENTION remember TOKENS COUNT PAST
// llama GGUF THREADS FLASH_ATTENTION start TEXT
// PAST is a file with the keys and values of the first COUNT tokens, which every prompt follows.
#include <cmath>
#include <fstream>
#include <iterator>
#include <string>
#include <vector>

#include "llama_model.h"
#include "serve.h"

namespace {

using Arguments = std::span<const std::string>;

std::vector<llama_token> read_tokens(const std::string& path) {
  std::ifstream file(path);
  return {std::istream_iterator<llama_token>(file), {}};
}

std::string version() { return std::string("llama.cpp ") + llama_version(); }

void score(Model& model, std::span<const llama_token> window, std::vector<float>& scores) {
  model.forget(0);
  for (size_t i = 0; i + 1 < window.size(); ++i) model.add(0, i, window[i], true);
  model.step();
  for (size_t i = 0; i + 1 < window.size(); ++i) {
    const auto logits = model.logits(i);
    double total = 0;
    for (const double logit : logits) total += std::exp(logit);
    scores.push_back(logits[window[i + 1]] - std::log(total));
  }
}

void generate(Settings settings, Arguments args) {
  const auto prose = read_tokens(args[0]);
  const int windows = std::stoi(args[1]), window = std::stoi(args[2]);
  const int callers = std::stoi(args[3]), prompt = std::stoi(args[4]), answer = std::stoi(args[5]);
  const bool has_past = args.size() > 6;
  settings.callers = callers;
  if (has_past) settings.context *= 2;
  Model model(settings);
  std::vector<float> scores;
  for (int i = 0; i < windows; ++i)
    score(model, std::span(prose).subspan(i * window, window), scores);
  const int past = has_past ? model.restore(args[6]) : 0;

  size_t start = 0;
  std::vector<int> rows(callers);
  const auto call = [&] {
    model.forget(past);
    for (int caller = 0; caller < callers; ++caller) {
      start = (start + 1) % (prose.size() - prompt);
      rows[caller] = model.add_prompt(caller, past, std::span(prose).subspan(start, prompt));
    }
    for (int made = 1; made <= answer; ++made) {
      model.step();
      for (int caller = 0; caller < callers; ++caller) {
        const llama_token best = model.likeliest(rows[caller]);
        if (made < answer) rows[caller] = model.add(caller, past + prompt + made - 1, best, true);
      }
    }
  };
  serve(scores, call, version(), model.weight_bytes());
}

void remember(const Settings& settings, Arguments args) {
  auto past = read_tokens(args[0]);
  past.resize(std::stoi(args[1]));
  Model model(settings);
  model.add_prompt(0, 0, past);
  model.step();
  model.save(args[2], past);
}

// Its result is the first token's text, a number for each byte.
void start(const Settings& settings, Arguments args) {
  Model model(settings);
  const int row = model.add_prompt(0, 0, model.tokenize(args[0]));
  model.step();
  const std::string text = model.text(model.likeliest(row));
  serve(std::vector<float>(text.begin(), text.end()), [] {}, version());
}

}  // namespace

int main(int argc, char** argv) {
  const std::vector<std::string> args(argv + 1, argv + argc);
  const Settings settings{args.at(0), std::stoi(args.at(1)), args.at(2) == "true"};
  const std::string& task = args.at(3);
  const Arguments rest = Arguments(args).subspan(4);
  llama_backend_init();
  if (task == "generate") {
    generate(settings, rest);
  } else if (task == "remember") {
    remember(settings, rest);
  } else if (task == "start") {
    start(settings, rest);
  } else {
    return 2;
  }
}
