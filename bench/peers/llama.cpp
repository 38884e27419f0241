// Generates with llama.cpp, with its default settings. generation.go describes a load.
// llama GGUF TOKENS THREADS CALLERS PROMPT ANSWER WINDOWS WINDOW FLASH_ATTENTION
#include <llama.h>

#include <algorithm>
#include <cmath>
#include <fstream>
#include <iterator>
#include <stdexcept>
#include <vector>

#include "serve.h"

namespace {

template <class T>
T checked(T result, const char* what) {
  if (!result) throw std::runtime_error(what);
  return result;
}

class Model {
 public:
  Model(const char* file, const llama_context_params& params)
      : model_(checked(llama_model_load_from_file(file, llama_model_default_params()), "load")),
        context_(checked(llama_init_from_model(model_, params), "make a context")),
        batch_(llama_batch_ext_init(context_)) {}

  void forget() { llama_memory_clear(llama_get_memory(context_), false); }

  // Returns the token's row in the next step.
  int add(llama_seq_id caller, llama_pos position, llama_token token, bool wanted) {
    const int row = llama_batch_ext_add_token(batch_, caller, token);
    checked(row >= 0 && llama_batch_ext_set_pos(batch_, row, &position) &&
                llama_batch_ext_set_output_logits(batch_, row, wanted),
            "add a token");
    return row;
  }

  void step() {
    checked(llama_process(context_, LLAMA_PROCESS_TYPE_DECODE, batch_) == 0, "decode");
    llama_batch_ext_clear(batch_);
  }

  std::span<const float> logits(int row) {
    const size_t size = llama_vocab_n_tokens(llama_model_get_vocab(model_));
    return {checked(llama_get_logits_ith(context_, row), "read logits"), size};
  }

 private:
  llama_model* model_;
  llama_context* context_;
  llama_batch_ext* batch_;
};

void score(Model& model, std::span<const llama_token> window, std::vector<float>& scores) {
  model.forget();
  for (size_t i = 0; i + 1 < window.size(); ++i) model.add(0, i, window[i], true);
  model.step();
  for (size_t i = 0; i + 1 < window.size(); ++i) {
    const auto logits = model.logits(i);
    double total = 0;
    for (const double logit : logits) total += std::exp(logit);
    scores.push_back(logits[window[i + 1]] - std::log(total));
  }
}

}  // namespace

int main(int argc, char** argv) {
  if (argc != 10) return 2;
  std::ifstream file(argv[2]);
  const std::vector<llama_token> prose{std::istream_iterator<llama_token>(file), {}};
  const int callers = std::stoi(argv[4]), prompt = std::stoi(argv[5]), answer = std::stoi(argv[6]);
  const int windows = std::stoi(argv[7]), window = std::stoi(argv[8]);

  llama_backend_init();
  llama_context_params params = llama_context_default_params();
  params.n_ctx = 2048;
  params.n_seq_max = callers;
  params.n_threads = params.n_threads_batch = std::stoi(argv[3]);
  params.flash_attn_type = argv[9] == std::string("true") ? LLAMA_FLASH_ATTN_TYPE_ENABLED
                                                          : LLAMA_FLASH_ATTN_TYPE_DISABLED;
  Model model(argv[1], params);
  std::vector<float> scores;
  for (int i = 0; i < windows; ++i)
    score(model, std::span(prose).subspan(i * window, window), scores);

  size_t start = 0;
  std::vector<int> rows(callers);
  const auto call = [&] {
    model.forget();
    for (int caller = 0; caller < callers; ++caller) {
      start = (start + 1) % (prose.size() - prompt);
      for (int i = 0; i < prompt; ++i) {
        rows[caller] = model.add(caller, i, prose[start + i], i == prompt - 1);
      }
    }
    for (int made = 1; made <= answer; ++made) {
      model.step();
      for (int caller = 0; caller < callers; ++caller) {
        const auto logits = model.logits(rows[caller]);
        llama_token best = 0;
        float top = logits[0];
        for (size_t i = 1; i < logits.size(); ++i) {
          if (logits[i] > top) [[unlikely]]
            top = logits[best = i];
        }
        if (made < answer) rows[caller] = model.add(caller, prompt + made - 1, best, true);
      }
    }
  };
  serve(scores, call, std::string("llama.cpp ") + llama_version());
}
