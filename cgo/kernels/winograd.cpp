// 3 x 3 convolutions by Winograd's method. A tile of 2 x 2 outputs takes 16 multiplications in
// place of 36, and one of 4 x 4 takes 36 in place of 144.

#include <cmath>

#include "cgo/kernels/bands.h"
#include "cgo/kernels/convolution.h"
#include "cgo/kernels/product.h"
#include "cgo/kernels/threads.h"

namespace ndt::kernel {
namespace {

constexpr int kMostTerms = 36;

// How three taps make the terms of one axis, and how the terms give the taps back.
template <int Terms>
struct Mixes {
  explicit Mixes(const std::array<double, Terms - 1>& points) {
    double divisors[Terms - 1];
    for (int i = 0; i < Terms - 1; ++i) {
      divisors[i] = 1;
      for (const double other : points) divisors[i] *= other == points[i] ? 1 : points[i] - other;
      to_terms[i][0] = 1 / divisors[i];
      to_terms[i][1] = points[i] / divisors[i];
      to_terms[i][2] = points[i] * points[i] / divisors[i];
    }
    to_terms[Terms - 1][2] = to_taps[2][Terms - 1] = 1;
    to_taps[0][0] = divisors[0];
    to_taps[1][2] = -(to_taps[1][1] = divisors[1] / (2 * points[1]));
  }
  float to_terms[Terms][3] = {}, to_taps[3][Terms] = {};
};

// Applies a mix along both axes of a square of arrays, and transposes the square. `count` is a
// multiple of 4.
template <int To, int From>
void mix_square(const float (&mix)[To][From], float* const* from, int64_t count, float* const* to) {
  using Four = float __attribute__((vector_size(16), aligned(4), may_alias));
  for (int64_t i = 0; i < count; i += 4) {
    Four half[From][To] = {};
#pragma GCC unroll 128
    for (int n = 0; n < From * To * From; ++n) {
      const int y = n / From / To, x = n / From % To, k = n % From;
      half[y][x] += mix[x][k] * *reinterpret_cast<const Four*>(from[y * From + k] + i);
    }
#pragma GCC unroll 36
    for (int n = 0; n < To * To; ++n) {
      Four sum = {};
#pragma GCC unroll 6
      for (int k = 0; k < From; ++k) sum += mix[n % To][k] * half[k][n / To];
      *reinterpret_cast<Four*>(to[n] + i) = sum;
    }
  }
}

// A tap comes back from the terms with the rounding of the other eight. One that is no more than
// that was 0, as in a masked convolution, and must not let a huge input through.
void restore_zeros(float* const* taps, int64_t count) {
#pragma omp simd
  for (int64_t i = 0; i < count; ++i) {
    float noise = 0;
#pragma GCC unroll 9
    for (int t = 0; t < 9; ++t) noise += std::abs(taps[t][i]) * 0x1p-22F;
#pragma GCC unroll 9
    for (int t = 0; t < 9; ++t) taps[t][i] = std::abs(taps[t][i]) < noise ? 0 : taps[t][i];
  }
}

class Winograd final : public Convolution {
 public:
  Winograd(const Matrix& weights, int side, Pair padding)
      : side_(side),
        terms_((side + 2) * (side + 2)),
        padding_(padding),
        shape_{&kFloat32, weights.columns, weights.depth / 9,
               nullptr,   nullptr,         weights.has_denormals},
        words_(terms_ * shape_.size(), Lifetime::kModel),
        bias_(shape_.columns),
        zeros_(shape_.depth) {
    std::fill_n(zeros_.get(), shape_.depth, 0);
    for (int64_t i = 0; i < shape_.columns; ++i)
      bias_.get()[i] = weights.bias ? weights.bias[i] : 0;
    each_panel(weights, [](const auto& mixes, auto taps, auto terms, int64_t count) {
      mix_square(mixes.to_terms, taps, count, terms);
    });
  }

  void run(const Convolving& job) const override {
    const int64_t tiles =
        job.out.count * divide_up(job.out.height, side_) * divide_up(job.out.width, side_);
    if (tiles == 0) return;
    const Buffer<bool> trusted(tiles);
    run_tiles(job, tiles, trusted.get());
    // The transforms spread the rounding of a huge input over its tile, and turn an infinity into
    // NaNs. Such tiles take the direct sum.
    const std::vector<Box> boxes = doubtful_boxes(job.out, {trusted.get(), trusted.get() + tiles});
    if (boxes.empty()) return;
    convolve_boxes(direct_weights(), {{3, 3}, {1, 1}, padding_, {1, 1}}, job, boxes);
  }

  // Falling back to the direct sum needs the residual as it was.
  bool works_in_place() const override { return false; }

 private:
  Panels term(int64_t index) const {
    Panels panels = shape_;
    panels.words = words_.get() + index * shape_.size();
    return panels;
  }

  // Calls visit(mixes, the 9 taps, the terms, their length) for each panel of direct weights.
  template <class Visit>
  void each_panel(const Matrix& weights, Visit visit) const {
    for (int64_t first = 0; first < shape_.columns; first += shape_.kernels->panel_width) {
      const int64_t count = shape_.width(first) * shape_.depth;
      float *taps[9], *terms[kMostTerms];
      for (int i = 0; i < 9; ++i) taps[i] = weights.panel(first) + i * count;
      for (int i = 0; i < terms_; ++i) terms[i] = term(i).panel(first);
      flushing_if(shape_.has_denormals, [&] {
        if (side_ == 2) return visit(Mixes<4>({0, 1, -1}), taps, terms, count);
        visit(Mixes<6>({0, kWinogradNear, -kWinogradNear, kWinogradFar, -kWinogradFar}), taps,
              terms, count);
      });
    }
  }

  // Recovers the weights from their terms, so that they need not be kept twice.
  std::vector<Matrix> direct_weights() const {
    std::vector<Matrix> group;
    group.emplace_back(kFloat32, shape_.columns, 9 * shape_.depth, bias_.get(), Lifetime::kCall);
    each_panel(group[0], [](const auto& mixes, auto taps, auto terms, int64_t count) {
      mix_square(mixes.to_taps, terms, count, taps);
      restore_zeros(taps, count);
    });
    return group;
  }

  // Joins the tiles that are not trusted where they lie side by side. No box leaves its image, so
  // the others in the batch have no effect on how it is summed.
  std::vector<Box> doubtful_boxes(const Images& out, std::span<const bool> trusted) const {
    std::vector<Box> boxes;
    for (int64_t tile = 0; tile < std::ssize(trusted); ++tile) {
      if (trusted[tile]) continue;
      const Box box = tile_box(out, tile);
      if (box[2].begin > 0 && !trusted[tile - 1]) {
        boxes.back()[2].end = box[2].end;
      } else {
        boxes.push_back(box);
      }
    }
    return boxes;
  }

  // Tiles are numbered line by line, in each image in turn.
  Box tile_box(const Images& out, int64_t tile) const {
    const int64_t down = divide_up(out.height, side_), across = divide_up(out.width, side_);
    const int64_t image = tile / across / down, top = tile / across % down * side_,
                  left = tile % across * side_;
    return {{{image, image + 1},
             {top, std::min(top + side_, out.height)},
             {left, std::min(left + side_, out.width)}}};
  }

  void run_tiles(const Convolving& job, int64_t tiles, bool* trusted) const {
    const int64_t weights = terms_ * shape_.size();
    const auto [bands, apart] = cut_tiles(tiles, weights, thread_count());
    // The terms lie an odd number of cache lines apart, so that they fall in different cache sets.
    const auto step = [&](int64_t channels) {
      return round_up(divide_up(tiles, bands) * channels, 32) + 16;
    };
    const int64_t in_step = step(shape_.depth), out_step = step(shape_.columns);

    parallel(bands, apart ? tiles / bands * weights / 32 : 0, terms_ * (in_step + out_step),
             [&](int64_t begin, int64_t end, float* scratch) {
               const Out in = {scratch, in_step}, out = {scratch + terms_ * in_step, out_step};
               std::vector<Product> products;
               products.reserve(terms_);
               for (int64_t i = begin; i < end; ++i) {
                 const Range band = Range{0, tiles}.part(i, bands);
                 products.clear();
                 for (int t = 0; t < terms_; ++t) {
                   products.push_back({term(t),
                                       Images::rows(in.first + t * in.step, band.size(),
                                                    shape_.depth, shape_.depth),
                                       Images::rows(out.first + t * out.step, band.size(),
                                                    shape_.columns, shape_.columns)});
                 }
                 to_terms(job, band, in);
                 multiply(products);
                 from_terms(job, band, {out.first, out.step}, trusted + band.begin);
               }
             });
  }

  // Calls visit(number in the band, its outputs) for each tile of a band.
  template <class Visit>
  void each_tile(const Images& out, Range band, int64_t channels, Visit visit) const {
    parallel(band.size(), terms_ * channels / 4, [&](int64_t begin, int64_t end) {
      for (int64_t i = begin; i < end; ++i) visit(i, tile_box(out, band.begin + i));
    });
  }

  void to_terms(const Convolving& job, Range band, Out terms) const {
    const Images& in = job.in;
    const auto transform = shape_.kernels->winograd[side_ / 4].input;
    each_tile(job.out, band, in.channels, [&](int64_t i, const Box& box) {
      const int64_t image = box[0].begin, top = box[1].begin, left = box[2].begin;
      const float *pixels[kMostTerms], **next = pixels;
      for (int64_t y = top - padding_[0]; y < top - padding_[0] + side_ + 2; ++y) {
        const int64_t width = y >= 0 && y < in.height ? in.width : 0;
        for (int64_t x = left - padding_[1]; x < left - padding_[1] + side_ + 2; ++x) {
          *next++ = x >= 0 && x < width ? in.at(image, y, x) : zeros_.get();
        }
      }
      transform(pixels, in.channels, {terms.first + i * in.channels, terms.step});
    });
  }

  void from_terms(const Convolving& job, Range band, In terms, bool* trusted) const {
    const Images& out = job.out;
    const auto transform = shape_.kernels->winograd[side_ / 4].output;
    each_tile(out, band, out.channels, [&](int64_t i, const Box& box) {
      const auto window = [&](const Images& of) {
        return Window{of.part(box).data, box[1].size(), box[2].size(), of.line_step, of.pixel_step};
      };
      trusted[i] = transform({terms.first + i * out.channels, terms.step}, out.channels,
                             bias_.get(), window(job.residual), job.activation, window(out));
    });
  }

  const int64_t side_, terms_;
  const Pair padding_;
  const Panels shape_;  // of each term
  const Buffer<float> words_, bias_, zeros_;
};

}  // namespace

std::unique_ptr<Convolution> winograd_convolution(const Matrix& weights, int side, Pair padding) {
  return std::make_unique<Winograd>(weights, side, padding);
}

}  // namespace ndt::kernel
