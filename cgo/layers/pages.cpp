// Attention for generating text, which keeps each token's keys and values in pages, and those of
// any source that the text attends to.

#include "cgo/kernels/attention/pages.h"

#include "cgo/kernels/attention/shares.h"
#include "cgo/layers/page_types.h"
#include "cgo/layers/registration.h"
#include "cgo/layers/scoring.h"
#include "cgo/torch/values.h"

namespace ndt::layers {
namespace {

// One layer's part of some pages, and the texts that have them in turn.
class Pages {
 public:
  // Reads the arguments of kPlaces.
  Pages(const IValue* args, int64_t key_heads, int64_t features)
      : layout(page_type(type_of(args[0].toListRef())), features, features) {
    const auto pages = args[0].toListRef();
    const at::ScalarType type = type_of(pages);
    const int64_t layer = args[1].toInt(), layer_words = key_heads * layout.words;
    for (const IValue& item : pages) {
      const Tensor& page = item.toTensor();
      TORCH_CHECK(page.is_contiguous() && page.scalar_type() == type && layer >= 0 &&
                      static_cast<int64_t>(page.nbytes() / sizeof(Word)) / layer_words > layer,
                  "a page has no room for layer ", layer);
      memory_.push_back(static_cast<Word*>(page.data_ptr()) + layer * layer_words);
    }
  }

  // Adds a text that has some rows, and the pages of the keys that those see.
  void add(Range places, int64_t keys, const Scoring& scoring) {
    const Range seen = scoring.seen(places, keys, kPageTokens);
    const int64_t needed = divide_up(seen.size(), kPageTokens);
    TORCH_CHECK(needed <= std::ssize(memory_) - used_, "the slices need more than the ",
                memory_.size(), " pages");
    texts_.push_back({rows_, places.begin, places.size(), keys, seen.begin / kPageTokens,
                      memory_.data() + used_});
    rows_ += places.size();
    used_ += needed;
  }

  // Returns the texts, which must have so many rows, and all the pages.
  std::span<const TextSlice> texts(int64_t tokens) const {
    TORCH_CHECK(rows_ == tokens, "the slices do not fit the ", tokens, " tokens");
    TORCH_CHECK(used_ == std::ssize(memory_), "the slices need ", used_, " pages, but there are ",
                memory_.size());
    return {texts_.data(), texts_.size()};
  }

  const PageLayout layout;

 private:
  static at::ScalarType type_of(c10::ArrayRef<IValue> pages) {
    TORCH_CHECK(!pages.empty(), "the step is not well formed");
    return pages[0].toTensor().scalar_type();
  }

  c10::SmallVector<float*, 64> memory_;  // Words, whose attribute a template cannot take
  c10::SmallVector<TextSlice, 16> texts_;
  int64_t rows_ = 0, used_ = 0;
};

// Calls visit(some keys, some rows) for each text.
template <class Visit>
void each_slice(const IValue& given, Visit visit) {
  const Tensor slices = given.toTensor().contiguous();
  TORCH_CHECK(slices.dim() == 2 && slices.size(1) == 2, "the step is not well formed");
  for (const int64_t *pair = slices.data_ptr<int64_t>(), *end = pair + slices.numel(); pair < end;
       pair += 2) {
    TORCH_CHECK(pair[0] >= 0 && pair[0] < kFar && pair[1] > 0 && pair[1] < kFar,
                "the slices do not fit the tokens");
    visit(pair[0], pair[1]);
  }
}

In rows_of(const Held& x) { return {x.images.data, x.images.pixel_step}; }

// Returns the features in each of so many heads.
int64_t features_of(const Held& x, int64_t heads) {
  const int64_t width = x.images.channels;
  TORCH_CHECK(heads > 0 && width > 0 && width % heads == 0, width, " features do not make ", heads,
              " heads");
  return width / heads;
}

IValue attend_pages(const IValue* args) {
  const Held query = as_rows(args[0].toTensor()), key = as_rows(args[1].toTensor()),
             value = as_rows(args[2].toTensor());
  const int64_t heads = args[6].toInt(), tokens = query.images.width;
  const int64_t features = features_of(query, heads), key_heads = key.images.channels / features;
  TORCH_CHECK(key_heads > 0 && heads % key_heads == 0 &&
                  key_heads * features == key.images.channels && key.images.width == tokens &&
                  key.tensor.sizes() == value.tensor.sizes(),
              "the queries, keys and values do not make ", heads, " heads");
  HeldScoring held = read_scoring(args + 7, heads, features);
  held.scoring.causal = true;
  Pages pages(args + 4, key_heads, features);
  each_slice(args[3], [&](int64_t start, int64_t count) {
    pages.add({start, start + count}, start + count, held.scoring);
  });

  const Tensor out = empty(query.tensor.sizes());
  attend({pages.layout,
          rows_of(query),
          rows_of(key),
          rows_of(value),
          {floats(out), heads * features},
          heads,
          key_heads,
          held.scoring,
          pages.texts(tokens)});
  return out;
}

IValue store_source(const IValue* args) {
  const Held key = as_rows(args[0].toTensor()), value = as_rows(args[1].toTensor());
  TORCH_CHECK(key.tensor.sizes() == value.tensor.sizes(), "the keys and values differ in shape");
  const int64_t heads = args[5].toInt();
  Pages pages(args + 3, heads, features_of(key, heads));
  const Tensor lengths = args[2].toTensor().clone(at::MemoryFormat::Contiguous);
  for (const int64_t length : at::IntArrayRef(lengths.data_ptr<int64_t>(), lengths.numel())) {
    TORCH_CHECK(length > 0 && length < kFar, "a source cannot have ", length, " keys");
    pages.add({0, length}, length, {});
  }
  store({pages.layout,
         {},
         rows_of(key),
         rows_of(value),
         {},
         heads,
         heads,
         {},
         pages.texts(key.images.width)});
  return lengths;
}

IValue attend_source(const IValue* args) {
  const Held query = as_rows(args[0].toTensor());
  const int64_t heads = args[4].toInt(), features = features_of(query, heads);
  const HeldScoring held = read_scoring(args + 5, heads, features);
  TORCH_CHECK(args[7].isNone() && args[8].toInt() == 0, "a source's keys lie at no distance");
  Pages pages(args + 2, heads, features);
  each_slice(args[1], [&](int64_t keys, int64_t count) {
    TORCH_CHECK(keys > 0, "a source cannot have ", keys, " keys");
    pages.add({0, count}, keys, held.scoring);
  });

  const Tensor out = empty(query.tensor.sizes());
  attend({pages.layout,
          rows_of(query),
          {},
          {},
          {floats(out), heads * features},
          heads,
          heads,
          held.scoring,
          pages.texts(query.images.width)});
  return out;
}

// Calls visit(layout, offset) for each head of each layer in a page.
template <class Visit>
void each_head(const Tensor& page, int64_t features, Visit visit) {
  const PageLayout layout(page_type(page.scalar_type()), features, features);
  const auto words = static_cast<int64_t>(page.nbytes() / sizeof(Word));
  for (int64_t at = 0; at + layout.words <= words; at += layout.words) visit(layout, at);
}

Word* words_of(const Tensor& page) { return static_cast<Word*>(page.data_ptr()); }

IValue source_shares(const IValue* args) {
  const Held query = as_rows(args[0].toTensor());
  const int64_t heads = args[4].toInt(), features = features_of(query, heads);
  const std::vector<int64_t> chosen = args[5].toIntVector();
  const int64_t tokens = query.images.width, width = args[6].toInt();
  for (const int64_t head : chosen) TORCH_CHECK(head >= 0 && head < heads, "no head is ", head);
  const HeldScoring held = read_scoring(args + 7, heads, features);
  TORCH_CHECK(args[9].isNone() && args[10].toInt() == 0, "a source's keys lie at no distance");
  Pages pages(args + 2, heads, features);
  each_slice(args[1], [&](int64_t keys, int64_t count) {
    TORCH_CHECK(keys > 0 && keys == width, "a source has ", keys, " keys, and not ", width);
    pages.add({0, count}, keys, held.scoring);
  });

  const auto texts = pages.texts(tokens);
  const Tensor out = empty({tokens, width});
  std::fill_n(floats(out), tokens * width, 0);
  add_shares({pages.layout,
              rows_of(query),
              {},
              {},
              {floats(out), width},
              heads,
              heads,
              held.scoring,
              texts},
             chosen);
  return out;
}

// Part of a signature: the pages of some texts in turn, and which part of each is this layer's.
const std::string kPlaces = "Tensor[] pages, int layer";

}  // namespace

// dtype, key heads, features -> the bytes that a layer takes in a page
NDT_ENTRY(page_layer_bytes) {
  const auto type = static_cast<at::ScalarType>(in.integer());
  const int64_t key_heads = in.integer(), features = in.integer();
  supported(kFloat32);
  out.integer(key_heads * PageLayout(page_type(type), features, features).words * sizeof(Word));
}

// a new page, its heads' features ->
NDT_ENTRY(page_clear) {
  const Tensor page = read_tensor(in);
  Word* const words = words_of(page);
  each_head(page, in.integer(),
            [&](const PageLayout& layout, int64_t at) { layout.clear(words + at); });
}

// a page, another of its kind to copy from, the first token and the end, their heads' features ->
NDT_ENTRY(page_copy) {
  const Tensor page = read_tensor(in), other = read_tensor(in);
  const Range places = {in.integer(), in.integer()};
  TORCH_CHECK(page.nbytes() == other.nbytes() && 0 <= places.begin && places.begin <= places.end &&
                  places.end <= kPageTokens,
              "the pages or their tokens do not fit");
  Word *const to = words_of(page), *const from = words_of(other);
  each_head(page, in.integer(),
            [&](const PageLayout& layout, int64_t at) { layout.copy(to + at, from + at, places); });
}

TORCH_LIBRARY_FRAGMENT(ndtorch, library) {
  // Each row of `slices` is for one text: how many of its tokens came before, and how many of the
  // rows follow those. `pages` has each text's in turn, from the first that one of its rows sees.
  // The keys and values are written there, which the schema leaves unsaid, or the plan would copy
  // the pages.
  define<attend_pages>(library, "attend_pages",
                       "(Tensor query, Tensor key, Tensor value, Tensor slices, " + kPlaces +
                           ", int heads, " + kScoring + ") -> Tensor");
  // Writes all the keys and values of some sources to their pages. It returns their lengths, for
  // the next layer to take, so that no pass finds the call unused.
  define<store_source>(
      library, "store_source",
      "(Tensor key, Tensor value, Tensor lengths, " + kPlaces + ", int heads) -> Tensor");
  // Each row of `slices` is for one of those sources: how many keys it has, and how many of the
  // rows attend to it. They do so together, whichever texts they belong to.
  define<attend_source>(
      library, "attend_source",
      "(Tensor query, Tensor slices, " + kPlaces + ", int heads, " + kScoring + ") -> Tensor");
  // Gives each row's share of each key in that attention, summed over the chosen heads.
  define<source_shares>(library, "source_shares",
                        "(Tensor query, Tensor slices, " + kPlaces +
                            ", int heads, int[] chosen, int keys, " + kScoring + ") -> Tensor");
}

}  // namespace ndt::layers
