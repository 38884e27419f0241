// Attention for generating text, which keeps each token's keys and values in pages.

#include "cgo/kernels/attention/pages.h"

#include "cgo/layers/page_types.h"
#include "cgo/layers/registration.h"
#include "cgo/layers/scoring.h"

namespace ndt::layers {
namespace {

IValue attend_pages(const IValue* args) {
  const Held query = as_rows(args[0].toTensor()), key = as_rows(args[1].toTensor()),
             value = as_rows(args[2].toTensor());
  const Tensor slices = args[3].toTensor().contiguous();
  const auto pages = args[4].toListRef();
  const int64_t layer = args[5].toInt(), heads = args[6].toInt();
  const int64_t tokens = query.images.width,
                features = query.images.channels / std::max<int64_t>(heads, 1);
  const int64_t key_heads = key.images.channels / std::max<int64_t>(features, 1);
  TORCH_CHECK(key_heads > 0 && heads % key_heads == 0 &&
                  heads * features == query.images.channels &&
                  key_heads * features == key.images.channels && key.images.width == tokens &&
                  key.tensor.sizes() == value.tensor.sizes(),
              "the queries, keys and values do not make ", heads, " heads");
  TORCH_CHECK(!pages.empty() && layer >= 0 && slices.dim() == 2 && slices.size(1) == 2,
              "the step is not well formed");

  HeldScoring held = read_scoring(args + 7, heads, features);
  held.scoring.causal = true;

  const at::ScalarType type = pages[0].toTensor().scalar_type();
  const PageLayout layout(page_type(type), features, features);
  const int64_t layer_words = key_heads * layout.words;
  c10::SmallVector<float*, 64> memory;
  for (const IValue& item : pages) {
    const Tensor& page = item.toTensor();
    TORCH_CHECK(page.is_contiguous() && page.scalar_type() == type &&
                    static_cast<int64_t>(page.nbytes() / sizeof(Word)) / layer_words > layer,
                "a page has no room for layer ", layer);
    memory.push_back(static_cast<Word*>(page.data_ptr()) + layer * layer_words);
  }

  c10::SmallVector<TextSlice, 16> texts;
  int64_t rows = 0, used = 0;
  for (const int64_t *pair = slices.data_ptr<int64_t>(), *end = pair + slices.numel(); pair < end;
       pair += 2) {
    const int64_t start = pair[0], count = pair[1];
    TORCH_CHECK(start >= 0 && start < kFar && count > 0 && count <= tokens - rows,
                "the slices do not fit the tokens");
    const Range seen = held.scoring.seen({start, start + count}, start + count, kPageTokens);
    const int64_t needed = divide_up(seen.size(), kPageTokens);
    TORCH_CHECK(needed <= std::ssize(memory) - used, "the slices need more than the ",
                memory.size(), " pages");
    texts.push_back({rows, start, count, seen.begin / kPageTokens, memory.data() + used});
    rows += count;
    used += needed;
  }
  TORCH_CHECK(rows == tokens, "the slices have fewer than the ", tokens, " tokens");
  TORCH_CHECK(used == std::ssize(memory), "the slices need ", used, " pages, but there are ",
              memory.size());

  const Tensor out = empty(query.tensor.sizes());
  const auto in = [](const Held& x) { return In{x.images.data, x.images.pixel_step}; };
  attend({layout,
          in(query),
          in(key),
          in(value),
          {floats(out), heads * features},
          heads,
          key_heads,
          held.scoring,
          {texts.data(), texts.size()}});
  return out;
}

}  // namespace

// dtype, key heads, features -> the bytes that a layer takes in a page
NDT_ENTRY(page_layer_bytes) {
  const auto type = static_cast<at::ScalarType>(in.integer());
  const int64_t key_heads = in.integer(), features = in.integer();
  supported(kFloat32);
  out.integer(key_heads * PageLayout(page_type(type), features, features).words * sizeof(Word));
}

TORCH_LIBRARY_FRAGMENT(ndtorch, library) {
  // Each row of `slices` is for one text: how many of its tokens came before, and how many of the
  // rows follow those. `pages` has each text's in turn, from the first that one of its rows sees.
  // The keys and values are written there, which the schema leaves unsaid, or the plan would copy
  // the pages.
  define<attend_pages>(library, "attend_pages",
                       "(Tensor query, Tensor key, Tensor value, Tensor slices, Tensor[] pages, "
                       "int layer, int heads, " +
                           kScoring + ") -> Tensor");
}

}  // namespace ndt::layers
