// Answers a prompt greedily with llama.cpp, plainly or in one of its speculative modes.
// llama_guess GGUF THREADS TOKENS PROMPT plain
// llama_guess GGUF THREADS TOKENS PROMPT ngram-cache MOST
// llama_guess GGUF THREADS TOKENS PROMPT ngram-simple MOST MATCH
// llama_guess GGUF THREADS TOKENS PROMPT draft MOST LEAST_PROBABILITY DRAFT_GGUF
// The two lookups are llama.cpp's own code. The loop is that of its examples, with a cheaper choice
// of tokens. The prompt stays in the cache, and the result is the answer, a number for each byte.
#include <log.h>
#include <ngram-cache.h>
#include <ngram-map.h>

#include <algorithm>
#include <cmath>
#include <functional>
#include <memory>

#include "llama_model.h"
#include "serve.h"

// The lookups' log would bring in the rest of llama.cpp's tools.
int common_log_get_verbosity_thold() { return -1; }
common_log* common_log_main() { return nullptr; }
void common_log_add(common_log*, ggml_log_level, const char*, ...) {}

namespace {

using Tokens = std::vector<llama_token>;
using Arguments = std::span<const std::string>;

// Guesses at most so many tokens after a text.
using Guesser = std::function<Tokens(Tokens& text, size_t most)>;

// A model that computes only what its cache lacks of a text.
class Reader {
 public:
  explicit Reader(const Settings& settings) : model(settings) {}

  // Returns the rows of the logits that follow each of the text's last tokens.
  std::vector<int> read(const Tokens& text, size_t wanted) {
    const size_t first_wanted = text.size() - wanted;
    const size_t shared = std::ranges::mismatch(text, cached_).in1 - text.begin();
    const size_t start = std::min(shared, first_wanted);
    model.forget(start);
    std::vector<int> rows;
    for (size_t i = start; i < text.size(); ++i) {
      const int row = model.add(0, i, text[i], i >= first_wanted);
      if (i >= first_wanted) rows.push_back(row);
    }
    model.step();
    cached_ = text;
    return rows;
  }

  Model model;

 private:
  Tokens cached_;
};

Guesser ngram_cache() {
  return [context = common_ngram_cache(), seen = size_t{0}](Tokens& text, size_t most) mutable {
    common_ngram_cache_update(context, LLAMA_NGRAM_MIN, LLAMA_NGRAM_MAX, text, text.size() - seen,
                              false);
    seen = text.size();
    common_ngram_cache none;
    Tokens guesses{text.back()};
    common_ngram_cache_draft(text, guesses, most, LLAMA_NGRAM_MIN, LLAMA_NGRAM_MAX, context, none,
                             none);
    return Tokens(guesses.begin() + 1, guesses.end());
  };
}

Guesser ngram_simple(common_ngram_simple_config config) {
  return [config](Tokens& text, size_t most) {
    Tokens guesses = common_ngram_simple_draft(config, {text.begin(), text.end() - 1}, text.back());
    guesses.resize(std::min(guesses.size(), most));
    return guesses;
  };
}

float top_probability(std::span<const float> logits, llama_token top) {
  float total = 0;
  for (const float logit : logits) {
    if (logit > logits[top] - 8) total += std::exp(logit - logits[top]);
  }
  return 1 / total;
}

Guesser draft(std::shared_ptr<Reader> small, float least_probability) {
  return [=](Tokens& text, size_t most) {
    Tokens longer = text;
    while (longer.size() < text.size() + most) {
      const int row = small->read(longer, 1)[0];
      const llama_token token = small->model.likeliest(row);
      if (top_probability(small->model.logits(row), token) < least_probability) break;
      longer.push_back(token);
    }
    return Tokens(longer.begin() + text.size(), longer.end());
  };
}

// Each answer takes a copy of the result, and so learns nothing from the one before.
Guesser guesser_of(Arguments mode, Settings settings) {
  if (mode[0] == "ngram-cache") return ngram_cache();
  if (mode[0] == "ngram-simple") {
    return ngram_simple(
        {static_cast<uint16_t>(std::stoi(mode[2])), static_cast<uint16_t>(std::stoi(mode[1]))});
  }
  if (mode[0] == "draft") {
    settings.file = mode[3];
    return draft(std::make_shared<Reader>(settings), std::stof(mode[2]));
  }
  checked(mode[0] == "plain", "know the mode");
  return [](Tokens&, size_t) { return Tokens(); };
}

Tokens answer(Reader& large, Tokens text, size_t count, Guesser guess, size_t most) {
  const size_t end = text.size() + count;
  while (text.size() < end) {
    const Tokens guesses = guess(text, std::min(most, end - text.size() - 1));
    Tokens longer = text;
    longer.insert(longer.end(), guesses.begin(), guesses.end());
    for (const int row : large.read(longer, 1 + guesses.size())) {
      text.push_back(large.model.likeliest(row));
      if (text.size() > longer.size() || text.back() != longer[text.size() - 1]) break;
    }
  }
  return {text.end() - count, text.end()};
}

}  // namespace

int main(int argc, char** argv) {
  const std::vector<std::string> args(argv + 1, argv + argc);
  const Settings settings{args.at(0), std::stoi(args.at(1)), true};
  const Arguments mode = Arguments(args).subspan(4);
  const size_t count = std::stoi(args.at(2)), most = mode.size() > 1 ? std::stoi(mode[1]) : 0;
  llama_backend_init();
  Reader large(settings);
  const Tokens prompt = large.model.tokenize(args.at(3));
  const Guesser guess = guesser_of(mode, settings);
  const auto call = [&] { return answer(large, prompt, count, guess, most); };
  std::string text;
  for (const llama_token token : call()) text += large.model.text(token);
  serve(std::vector<float>(text.begin(), text.end()), call,
        std::string("llama.cpp ") + llama_version());
}
