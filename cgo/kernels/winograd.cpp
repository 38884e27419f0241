// 3 x 3 convolutions by Winograd's method. A tile of 2 x 2 outputs takes 16 multiplications in
// place of 36, and one of 4 x 4 takes 36 in place of 144.

#include "cgo/kernels/bands.h"
#include "cgo/kernels/product.h"
#include "cgo/kernels/terms.h"
#include "cgo/kernels/threads.h"

namespace ndt::kernel {
namespace {

// Terms of 8 bits have no precision to spare. This allows 8 times the usual error of a 2 x 2 tile.
constexpr float kCoarseSpread = 5.4F * 8 * 8;

class Winograd final : public Convolution {
 public:
  Winograd(const Format& format, const Filters& f, int side, Pair padding)
      : side_(side),
        padding_(padding),
        terms_(format, f, side, padding),
        transforms_(kernels_for()->winograd[side / 4]),
        spread_(format.bits == 8 && side == 2 ? kCoarseSpread : kWinogradSpread),
        zeros_(f.inputs) {
    std::fill_n(zeros_.get(), f.inputs, 0);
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
    if (!boxes.empty()) terms_.run_directly(job, boxes);
  }

  // Falling back to the direct sum needs the residual as it was.
  bool works_in_place() const override { return false; }

 private:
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
    const int64_t count = terms_.count(), depth = terms_[0].depth, columns = terms_[0].columns;
    const int64_t weights = count * terms_[0].size();
    const TileBands cut = cut_tiles(tiles, weights, thread_count());
    const int64_t bands = cut.count;
    // The terms lie an odd number of cache lines apart, so that they fall in different cache sets.
    const auto step = [&](int64_t words) {
      return round_up(divide_up(tiles, bands) * words, 32) + 16;
    };
    const int64_t in_step = step(depth), out_step = step(columns);

    parallel(bands, cut.apart ? tiles / bands * weights / 32 : 0, count * (in_step + out_step),
             [&](int64_t begin, int64_t end, float* scratch) {
               const Out in = {scratch, in_step}, out = {scratch + count * in_step, out_step};
               std::vector<Product> products;
               products.reserve(count);
               for (int64_t i = begin; i < end; ++i) {
                 const Range band = Range{0, tiles}.part(i, bands);
                 products.clear();
                 for (int t = 0; t < count; ++t) {
                   products.push_back(
                       {terms_[t], Images::rows(in.first + t * in.step, band.size(), depth, depth),
                        Images::rows(out.first + t * out.step, band.size(), columns, columns)});
                 }
                 static const bool on = !getenv("NOF");
                 if (on && cut.cached)
                   fetch_meanwhile(job, band, std::min(tiles, band.end + band.size()), products);
                 to_terms(job, band, in);
                 multiply(products);
                 from_terms(job, band, {out.first, out.step}, trusted + band.begin);
               }
             });
  }

  // The transforms would wait for a large image's memory, so a band's products fetch its outputs,
  // and the inputs that are new to the tiles from there to `end`.
  void fetch_meanwhile(const Convolving& job, Range band, int64_t end,
                       std::span<Product> products) const {
    Ahead lines[kMostTerms];
    int64_t count = 0, words = 0;
    const auto add = [&](const Images& of, Range tiles, Pair shift) {
      for (int64_t tile = tiles.begin, some; tile < tiles.end && of.pixel_step <= 2 * of.channels;
           tile += some) {
        const Box box = tile_box(job.out, tile);
        some = std::min(tiles.end - tile, divide_up(job.out.width - box[2].begin, side_));
        for (int64_t y = box[1].begin; y < box[1].end && count < std::ssize(products); ++y) {
          lines[count] = {of.at(box[0].begin, y + shift[0], box[2].begin + shift[1]),
                          some * side_ * of.pixel_step};
          words += lines[count++].words;
        }
      }
    };
    add(job.in, {band.end, end}, {2 - padding_[0], 2 - padding_[1]});
    add(job.out, band, {0, 0});
    int64_t done = 0;
    for (const Ahead line : std::span(lines, count)) {
      const int64_t first = done * std::ssize(products) / words;
      done += line.words;
      const int64_t parts = done * std::ssize(products) / words - first;
      for (int64_t i = 0; i < parts; ++i)
        products[first + i].ahead = {line.first + line.words / parts * i, line.words / parts};
    }
  }

  // Calls visit(number in the band, its outputs) for each tile of a band.
  template <class Visit>
  void each_tile(const Images& out, Range band, int64_t channels, Visit visit) const {
    parallel(band.size(), terms_.count() * channels / 4, [&](int64_t begin, int64_t end) {
      for (int64_t i = begin; i < end; ++i) visit(i, tile_box(out, band.begin + i));
    });
  }

  void to_terms(const Convolving& job, Range band, Out terms) const {
    const Images& in = job.in;
    each_tile(job.out, band, in.channels, [&](int64_t i, const Box& box) {
      const int64_t image = box[0].begin, top = box[1].begin, left = box[2].begin;
      const float *pixels[kMostTerms], **next = pixels;
      for (int64_t y = top - padding_[0]; y < top - padding_[0] + side_ + 2; ++y) {
        const int64_t width = y >= 0 && y < in.height ? in.width : 0;
        for (int64_t x = left - padding_[1]; x < left - padding_[1] + side_ + 2; ++x) {
          *next++ = x >= 0 && x < width ? in.at(image, y, x) : zeros_.get();
        }
      }
      const Out own = {terms.first + i * terms_[0].depth, terms.step};
      if (!terms_.converter()) return transforms_.input(pixels, in.channels, own);
      // Each term is rounded like a pixel, while it is in the first-level cache.
      alignas(64) float exact[kMostTerms * (kMostRoundedTerm + 16)];
      const int64_t step = round_up(in.channels, 32) + 16;
      transforms_.input(pixels, in.channels, {exact, step});
      terms_.converter()->round(0, {}, {exact, step}, terms_.count(), own);
    });
  }

  void from_terms(const Convolving& job, Range band, In terms, bool* trusted) const {
    const Images& out = job.out;
    each_tile(out, band, out.channels, [&](int64_t i, const Box& box) {
      const auto window = [&](const Images& of) {
        return Window{of.part(box).data, box[1].size(), box[2].size(), of.line_step, of.pixel_step};
      };
      trusted[i] = transforms_.output({terms.first + i * out.channels, terms.step}, out.channels,
                                      terms_.bias(), window(job.residual), job.activation, spread_,
                                      window(out));
    });
  }

  const int64_t side_;
  const Pair padding_;
  const Terms terms_;
  const WinogradTransforms transforms_;
  const float spread_;
  const Buffer<float> zeros_;
};

}  // namespace

std::unique_ptr<Convolution> winograd_convolution(const Format& format, const Filters& filters,
                                                  int side, Pair padding) {
  return std::make_unique<Winograd>(format, filters, side, padding);
}

}  // namespace ndt::kernel
