// A model in llama.cpp, with its context and the batch of its next step.

#pragma once

#include <llama.h>

#include <span>
#include <stdexcept>
#include <string>
#include <vector>

template <class T>
T checked(T result, const char* what) {
  if (!result) throw std::runtime_error(what);
  return result;
}

// What may differ from llama.cpp's defaults.
struct Settings {
  std::string file;
  int threads;
  bool flash_attention;
  int callers = 1;
  int context = 2048;  // tokens, of all callers together
};

class Model {
 public:
  explicit Model(const Settings& settings)
      : model_(
            checked(llama_model_load_from_file(settings.file.c_str(), llama_model_default_params()),
                    "load")),
        vocabulary_(llama_model_get_vocab(model_)),
        context_(checked(llama_init_from_model(model_, params(settings)), "make a context")),
        batch_(llama_batch_ext_init(context_)) {}

  int64_t weight_bytes() const { return llama_model_size(model_); }

  std::vector<llama_token> tokenize(const std::string& text) const {
    std::vector<llama_token> tokens(text.size() + 1);
    tokens.resize(llama_tokenize(vocabulary_, text.data(), text.size(), tokens.data(),
                                 tokens.size(), true, true));
    return tokens;
  }

  std::string text(llama_token token) const {
    std::string text(256, 0);
    text.resize(llama_token_to_piece(vocabulary_, token, text.data(), text.size(), 0, true));
    return text;
  }

  // Drops every caller's tokens from a position on.
  void forget(llama_pos first) {
    // A hybrid's memory does not take -1 for all of them.
    for (uint32_t caller = 0; caller < llama_n_seq_max(context_); ++caller) {
      checked(llama_memory_seq_rm(llama_get_memory(context_), caller, first, -1), "forget");
    }
  }

  // Returns the token's row in the next step.
  int add(llama_seq_id caller, llama_pos position, llama_token token, bool wanted) {
    const int row = llama_batch_ext_add_token(batch_, caller, token);
    checked(row >= 0 && llama_batch_ext_set_pos(batch_, row, &position) &&
                llama_batch_ext_set_output_logits(batch_, row, wanted),
            "add a token");
    return row;
  }

  // Returns the last token's row, which alone gets logits.
  int add_prompt(llama_seq_id caller, llama_pos position, std::span<const llama_token> tokens) {
    for (const llama_token token : tokens.first(tokens.size() - 1))
      add(caller, position++, token, false);
    return add(caller, position, tokens.back(), true);
  }

  void step() {
    checked(llama_process(context_, LLAMA_PROCESS_TYPE_DECODE, batch_) == 0, "decode");
    llama_batch_ext_clear(batch_);
  }

  std::span<const float> logits(int row) {
    const size_t size = llama_vocab_n_tokens(vocabulary_);
    return {checked(llama_get_logits_ith(context_, row), "read logits"), size};
  }

  llama_token likeliest(int row) {
    const auto all = logits(row);
    llama_token best = 0;
    float top = all[0];
    for (size_t i = 1; i < all.size(); ++i) {
      if (all[i] > top) [[unlikely]]
        top = all[best = i];
    }
    return best;
  }

  // Writes the first caller's keys and values, which are those of these tokens.
  void save(const std::string& path, std::span<const llama_token> tokens) {
    checked(llama_state_seq_save_file(context_, path.c_str(), 0, tokens.data(), tokens.size()),
            "save keys and values");
  }

  // Reads what save wrote, and returns the number of tokens.
  int restore(const std::string& path) {
    std::vector<llama_token> tokens(llama_n_ctx(context_));
    size_t count = 0;
    checked(
        llama_state_seq_load_file(context_, path.c_str(), 0, tokens.data(), tokens.size(), &count),
        "restore keys and values");
    return count;
  }

 private:
  static llama_context_params params(const Settings& settings) {
    llama_context_params params = llama_context_default_params();
    params.n_ctx = settings.context;
    params.n_seq_max = settings.callers;
    params.n_threads = params.n_threads_batch = settings.threads;
    params.flash_attn_type =
        settings.flash_attention ? LLAMA_FLASH_ATTN_TYPE_ENABLED : LLAMA_FLASH_ATTN_TYPE_DISABLED;
    return params;
  }

  llama_model* model_;
  const llama_vocab* vocabulary_;
  llama_context* context_;
  llama_batch_ext* batch_;
};
