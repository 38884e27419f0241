// 3 x 3 convolutions by Winograd's F(2 x 2, 3 x 3), which takes 16 multiplications for four
// pixels in place of 36. Its transforms only add and halve, so it rounds about as little as the
// direct sum; those for larger tiles do not.

#include <algorithm>
#include <atomic>
#include <vector>

#include "cgo/kernels/convolution.h"
#include "cgo/kernels/product.h"

namespace ndt::kernel {
namespace {

constexpr int kTerms = 16;

// Turns three weights, `step` apart, into four terms.
void spread(const float* g, float* terms, int64_t step, int64_t term_step, int64_t count) {
  for (int64_t i = 0; i < count; ++i) {
    const float left = g[i], middle = g[step + i], right = g[2 * step + i];
    terms[i] = left;
    terms[term_step + i] = (left + right + middle) / 2;
    terms[2 * term_step + i] = (left + right - middle) / 2;
    terms[3 * term_step + i] = right;
  }
}

class Winograd final : public Convolution {
 public:
  Winograd(const float* weights, const float* bias, int64_t outputs, int64_t inputs, Pair padding)
      : padding_(padding), bias_(outputs), zeros_(inputs) {
    std::fill_n(zeros_.get(), inputs, 0);
    const Buffer<float> terms(outputs * kTerms * inputs), down(4 * 3 * inputs);
    for (int64_t o = 0; o < outputs; ++o) {
      bias_.get()[o] = bias ? bias[o] : 0;
      spread(weights + o * 9 * inputs, down.get(), 3 * inputs, 3 * inputs, 3 * inputs);
      for (int64_t y = 0; y < 4; ++y) {
        spread(down.get() + y * 3 * inputs, terms.get() + (o * kTerms + 4 * y) * inputs, inputs,
               inputs, inputs);
      }
    }
    for (int64_t t = 0; t < kTerms; ++t) {
      matrices_.emplace_back(Precision::kFloat32, outputs, inputs)
          .fill(terms.get() + t * inputs, kTerms * inputs, 1);
    }
  }

  void run(const Images& in, const float* residual, Activation activation,
           const Images& out) const override {
    // The transforms can turn an infinity into a NaN, so such an input takes the direct sum.
    if (!run_finite(in, residual, activation, out)) direct()->run(in, residual, activation, out);
  }

  // Falling back to the direct sum needs the residual as it was.
  bool works_in_place() const override { return false; }

 private:
  // The image, line and column of a tile's first output pixel.
  static std::array<int64_t, 3> locate(int64_t tile, const Images& out) {
    const int64_t down = divide_up(out.height, 2), across = divide_up(out.width, 2);
    return {tile / across / down, tile / across % down * 2, tile % across * 2};
  }

  bool run_finite(const Images& in, const float* residual, Activation activation,
                  const Images& out) const {
    const Kernels& kernels = *matrices_[0].kernels;
    const int64_t tiles = out.count * divide_up(out.height, 2) * divide_up(out.width, 2);
    if (tiles == 0) return true;

    // Tiles go in groups whose terms stay in the cache. The terms lie an odd number of cache
    // lines apart, so that they fall in different cache sets.
    constexpr int64_t kGroupTiles = 54;
    const int64_t group = divide_up(tiles, divide_up(tiles, kGroupTiles * thread_count()));
    const int64_t in_step = round_up(group * in.channels, 32) + 16;
    const int64_t out_step = round_up(group * out.channels, 32) + 16;
    const Buffer<float> in_terms(kTerms * in_step), out_terms(kTerms * out_step);

    std::atomic<bool> finite = true;
    for (int64_t first = 0; first < tiles && finite; first += group) {
      const int64_t count = std::min(group, tiles - first);
      parallel(count, 4 * in.channels, [&](int64_t begin, int64_t end) {
        for (int64_t i = begin; i < end; ++i) {
          const auto [image, top, left] = locate(first + i, out);
          const float* pixels[kTerms];
          for (int t = 0; t < kTerms; ++t) {
            const int64_t y = top + t / 4 - padding_[0], x = left + t % 4 - padding_[1];
            const bool inside = y >= 0 && y < in.height && x >= 0 && x < in.width;
            pixels[t] = inside ? in.data + ((image * in.height + y) * in.width + x) * in.channels
                               : zeros_.get();
          }
          kernels.winograd_input(pixels, in.channels, in_terms.get() + i * in.channels, in_step);
        }
      });

      std::vector<Product> products;
      products.reserve(kTerms);
      for (int t = 0; t < kTerms; ++t) {
        products.push_back({&matrices_[t],
                            {in_terms.get() + t * in_step, count, in.channels},
                            out_terms.get() + t * out_step});
      }
      multiply(products);

      parallel(count, 4 * out.channels, [&](int64_t begin, int64_t end) {
        for (int64_t i = begin; i < end; ++i) {
          const auto [image, top, left] = locate(first + i, out);
          int64_t offsets[4];
          for (int p = 0; p < 4; ++p) {
            const int64_t y = top + p / 2, x = left + p % 2;
            const bool inside = y < out.height && x < out.width;
            offsets[p] = inside ? ((image * out.height + y) * out.width + x) * out.channels : -1;
          }
          if (!kernels.winograd_output(out_terms.get() + i * out.channels, out_step, out.channels,
                                       bias_.get(), residual, activation, out.data, offsets)) {
            finite = false;
          }
        }
      });
    }
    return finite;
  }

  // Recovers the weights from their terms, so that they need not be kept twice.
  std::unique_ptr<Convolution> direct() const {
    const int64_t outputs = matrices_[0].columns, inputs = matrices_[0].depth;
    const auto gather = [](int tap, auto term) {
      return tap == 0 ? term(0) : tap == 1 ? term(1) - term(2) : term(3);
    };
    const Buffer<float> weights(outputs * 9 * inputs), terms(kTerms * inputs);
    float* next = weights.get();
    for (int64_t o = 0; o < outputs; ++o) {
      for (int t = 0; t < kTerms; ++t) matrices_[t].copy_column(o, terms.get() + t * inputs);
      for (int tap = 0; tap < 9; ++tap) {
        for (int64_t i = 0; i < inputs; ++i) {
          *next++ = gather(tap / 3, [&](int y) {
            return gather(tap % 3, [&](int x) { return terms.get()[(4 * y + x) * inputs + i]; });
          });
        }
      }
    }
    return direct_convolution(
        pack(Precision::kFloat32, weights.get(), bias_.get(), outputs, 9, inputs),
        {{3, 3}, {1, 1}, padding_, {1, 1}});
  }

  const Pair padding_;
  const Buffer<float> bias_, zeros_;
  std::vector<Matrix> matrices_;  // one for each term
};

}  // namespace

std::unique_ptr<Convolution> winograd_convolution(const float* weights, const float* bias,
                                                  int64_t outputs, int64_t inputs, Pair padding) {
  return std::make_unique<Winograd>(weights, bias, outputs, inputs, padding);
}

}  // namespace ndt::kernel
