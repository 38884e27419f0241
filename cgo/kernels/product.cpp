// Sharing matrix products among threads, and the order in which each takes its pieces.

#include "cgo/kernels/product.h"

#include "cgo/kernels/blocks.h"
#include "cgo/kernels/threads.h"

namespace ndt::kernel {
namespace {

// Weights this few fit in the second-level cache whole. They take the rows in short blocks, which
// read and write about a first-level cache of memory, in order. More are fetched again for each
// block of rows, so they take long blocks.
constexpr int64_t kCachedWords = 131072, kShortBlockWords = 8192;
// Blocks are cut between whole tiles, of any height.
constexpr int64_t kBlockUnit = 24;
static_assert(kLongBlockRows % kBlockUnit == 0);

int64_t panel_count(const Product& p) {
  return divide_up(p.weights.columns, p.weights.kernels->panel_width);
}

// Walks over a range of the panels of some products, which are numbered end to end.
class Cursor {
 public:
  Cursor(std::span<const Product> products, Range panels, bool backwards)
      : product(products.data()),
        left(panels.size()),
        width_(product->weights.kernels->panel_width),
        backwards_(backwards) {
    int64_t panel = backwards ? panels.end - 1 : panels.begin;
    for (; panel > 0 && panel >= panel_count(*product); ++product) panel -= panel_count(*product);
    column = panel * width_;
  }

  void advance() {
    if (--left == 0) return;
    column += backwards_ ? -width_ : width_;
    if (column < 0) {
      column = (panel_count(*--product) - 1) * width_;
    } else if (column >= product->weights.columns) {
      ++product;
      column = 0;
    }
  }

  const Word* weights(int64_t depth) const {
    const Panels& w = product->weights;
    return w.panel(column) + w.format->words(depth * w.width(column));
  }

  const Product* product;
  int64_t column, left;

 private:
  int64_t width_;
  bool backwards_;
};

// A rectangle of the result that one thread starts on. Its tasks are each block of rows by each
// panel.
class Part {
 public:
  Part(std::span<const Product> products, const Slices& slices, Range rows, int64_t blocks,
       Range panels, bool cached, bool backwards)
      : products_(products),
        slices_(slices),
        rows_(rows),
        panels_(panels),
        blocks_(blocks),
        cached_(cached),
        backwards_(backwards) {}

  // Multiplies a block by some panels, which are numbered in the order of work.
  void multiply(int64_t b, Range some, Word* widened) const {
    const Range rows = rows_of(b);
    some.end = std::min(some.end, panels_.size());
    if (rows.size() <= 0 || some.size() <= 0) return;
    if (rows.size() <= kBlockUnit && blocks_ == 1) return stream(rows, some, widened);
    const Cursor start = cursor(some);
    Block block;
    const Product* found = nullptr;
    for (int64_t s = 0; s < slices_.count; ++s) {
      const Slices::Slice slice = slices_[s];
      for (Cursor at = start, next = start; at.left > 0; at = next) {
        if (at.product != found) block.find(*(found = at.product), rows);
        next.advance();
        const Panels& w = at.product->weights;
        Ahead ahead = {nullptr,
                       w.format->words(slice.run_count * slice.run_length * w.width(at.column))};
        if (cached_ && b > 0) {
          ahead = next_rows(*at.product, b, some.end - at.left);
        } else if (next.left > 0) {
          ahead.first = next.weights(slice.piece.depth);
        } else if (!slice.closes) {
          ahead.first = start.weights(slices_[s + 1].piece.depth);
        } else if (const int64_t panel = some.end % panels_.size(); panel > 0 || b + 1 < blocks_) {
          ahead.first = cursor({panel, panel + 1}).weights(slices_[0].piece.depth);
        }
        multiply_panel(*at.product, block, slice, at.column, ahead, widened);
      }
    }
  }

 private:
  // Few rows stay in the cache whole, and wait for their weights. So they finish each panel before
  // the next, which reads the weights in the order in which they lie.
  void stream(Range rows, Range some, Word* widened) const {
    Block block;
    const Product* found = nullptr;
    const Range onward = {some.begin, panels_.size()};
    for (Cursor at = cursor(onward), next = at; some.begin++ < some.end; at = next) {
      if (at.product != found) block.find(*(found = at.product), rows);
      next.advance();
      const Panels& w = at.product->weights;
      for (int64_t s = 0; s < slices_.count; ++s) {
        const Slices::Slice slice = slices_[s];
        const Word* const ahead = !slice.closes   ? at.weights(slices_[s + 1].piece.depth)
                                  : next.left > 0 ? next.weights(slices_[0].piece.depth)
                                                  : nullptr;
        const int64_t words =
            w.format->words(slice.run_count * slice.run_length * w.width(at.column));
        multiply_panel(*at.product, block, slice, at.column, {ahead, words}, widened);
      }
    }
  }

  Range rows_of(int64_t block) const {
    const Range units = Range{0, divide_up(rows_.size(), kBlockUnit)}.part(block, blocks_);
    return {rows_.begin + units.begin * kBlockUnit,
            std::min(rows_.end, rows_.begin + units.end * kBlockUnit)};
  }

  Cursor cursor(Range some) const {
    const int64_t first = backwards_ ? panels_.end - some.end : panels_.begin + some.begin;
    return {products_, {first, first + some.size()}, backwards_};
  }

  // A panel's share of the next block's rows, if those lie close together.
  Ahead next_rows(const Product& p, int64_t block, int64_t panel) const {
    if (block + 1 == blocks_ || products_.size() > 1 || !p.rows.is_one_line() ||
        p.rows.pixel_step > 2 * p.run_length)
      return {};
    const Range rows = rows_of(block + 1);
    const Range words = Range{rows.begin * p.rows.pixel_step, rows.end * p.rows.pixel_step}.part(
        panel, panels_.size());
    return {p.rows.data + words.begin, words.size()};
  }

  const std::span<const Product> products_;
  const Slices& slices_;
  const Range rows_, panels_;
  const int64_t blocks_;
  const bool cached_, backwards_;
};

// Some products, and how they are shared among the call's threads.
class Job {
 public:
  explicit Job(std::span<const Product> products)
      : products_(products),
        shape_(shape_of(products)),
        slices_(products[0], shape_.slices()),
        split_(split_product(shape_, threads_for(shape_.cycles(), 1))) {
    bool widens = false;
    for (const Product& p : products) {
      has_denormals_ |= p.weights.has_denormals;
      widens |= p.weights.format->widen && shape_.rows > kMostRowsUnwidened;
    }
    if (!widens) return;
    widened_step_ = slices_[0].run_length * shape_.width;
    widened_ = Buffer<float>(split_.threads * widened_step_);
  }

  void run(bool backwards) const { split_.by_slices() ? run_slices() : run_grid(backwards); }

 private:
  static ProductShape shape_of(std::span<const Product> products) {
    const Product& any = products[0];
    ProductShape shape = {.rows = any.out.pixels(),
                          .columns = 0,
                          .depth = std::ssize(any.runs) * any.run_length,
                          .panels = 0,
                          .width = 0,
                          .lanes = any.weights.kernels->lanes,
                          .for_few_rows = any.weights.for_few_rows};
    for (const Product& p : products) {
      shape.columns += p.weights.columns;
      shape.panels += panel_count(p);
      shape.width = std::max(shape.width, p.weights.width(0));
    }
    return shape;
  }

  int64_t words(int64_t depth) const {
    return products_[0].weights.format->words(depth * shape_.width);
  }
  Word* widened(int64_t thread) const { return widened_.get() + thread * widened_step_; }

  void run_grid(bool backwards) const {
    const int64_t part_rows = divide_up(shape_.rows, split_.row_parts),
                  part_panels = divide_up(shape_.panels, split_.column_parts);
    // A short block would widen the weights again too soon.
    const bool cached = widened_step_ == 0 && words(part_panels * shape_.depth) <= kCachedWords;
    const int64_t short_rows =
        kBlockUnit *
        std::clamp<int64_t>(
            kShortBlockWords / (shape_.depth + part_panels * shape_.width) / kBlockUnit, 1,
            kLongBlockRows / kBlockUnit);
    const int64_t blocks = divide_up(part_rows, cached ? short_rows : kLongBlockRows);
    const int64_t parts = split_.threads, cycles = (part_rows / blocks + 4) * shape_.row_cycles();
    for (int64_t i = 0; parts > 1 && i < parts; ++i) {
      const Cursor start(products_, split_.panels(shape_, i), backwards);
      will_read(i, start.weights(0), words(start.left * shape_.depth) * sizeof(Word));
    }
    on_threads(parts, parts * blocks * part_panels, cycles, [&](int64_t thread, Range tasks) {
      flushing_if(has_denormals_, [&] {
        for (int64_t line = tasks.begin / part_panels; line * part_panels < tasks.end;) {
          const int64_t index = line / blocks;
          const Part part(products_, slices_, split_.rows(shape_, index), blocks,
                          split_.panels(shape_, index), cached, backwards);
          for (int64_t b = line % blocks, first;
               b < blocks && (first = line * part_panels) < tasks.end; ++b, ++line) {
            part.multiply(b, {std::max<int64_t>(0, tasks.begin - first), tasks.end - first},
                          widened(thread));
          }
        }
      });
    });
  }

  // A task is one slice of one panel. The first slice is summed in the output, and each later one
  // in memory of its own. Adding them in order then gives the bits that one thread would.
  void run_slices() const {
    const int64_t count = slices_.count, tasks = shape_.panels * count;
    const int64_t row_floats = shape_.panels * shape_.width;
    const Buffer<float> later((count - 1) * shape_.rows * row_floats);
    const auto sums = [&](int64_t panel, int64_t slice) {
      return later.get() + (slice - 1) * shape_.rows * row_floats + panel * shape_.width;
    };
    const auto at_task = [&](int64_t task) {
      return Cursor(products_, {task / count, task / count + 1}, false);
    };
    const auto weights = [&](int64_t task) {
      return at_task(task).weights(slices_[task % count].piece.depth);
    };
    for (int64_t i = 0; i < split_.threads; ++i) {
      const Range own = Range{0, tasks}.part(i, split_.threads);
      will_read(i, weights(own.begin), words(own.size() * shape_.depth / count) * sizeof(Word));
    }
    const auto run_task = [&](int64_t thread, int64_t task, bool is_last) {
      const Cursor at = at_task(task);
      Slices::Slice slice = slices_[task % count];
      slice.closes = slice.resumes = false;
      Product own = *at.product;
      if (!slice.opens) {
        own.out = Images::rows(sums(task / count, task % count) - at.column, shape_.rows,
                               shape_.width, row_floats);
        own.residual = {};
      }
      Block block;
      block.find(own, {0, shape_.rows});
      const Ahead ahead = {is_last ? nullptr : weights(task + 1),
                           words(slice.run_count * slice.run_length)};
      multiply_panel(own, block, slice, at.column, ahead, widened(thread));
    };
    const int64_t cycles = shape_.cycles() / tasks;
    on_threads(split_.threads, tasks, cycles, [&](int64_t thread, Range some) {
      flushing_if(has_denormals_, [&] {
        for (int64_t i = some.begin; i < some.end; ++i) run_task(thread, i, i + 1 == tasks);
      });
    });
    parallel(shape_.panels, count * shape_.rows * shape_.width, [&](int64_t begin, int64_t end) {
      flushing_if(has_denormals_, [&] {
        for (int64_t panel = begin; panel < end; ++panel) {
          add_slices(at_task(panel * count), {sums(panel, 1), row_floats});
        }
      });
    });
  }

  // `later` has the rows of the second slice, and then those of the others.
  void add_slices(const Cursor& at, In later) const {
    const Product& p = *at.product;
    const Kernels& kernels = *p.weights.kernels;
    Block block;
    block.find(p, {0, shape_.rows});
    for (const auto& stretch : std::span(block.stretches, block.stretch_count)) {
      const Extent extent = {stretch.count, std::min(shape_.width, p.weights.columns - at.column)};
      const Out out = {stretch.out + at.column, p.out.pixel_step};
      for (int64_t i = 0; i + 1 < slices_.count; ++i) {
        const In sums = {later.first + i * shape_.rows * later.step, later.step};
        kernels.combine(Arithmetic::kAdd, {sums}, {{out.first, out.step}}, extent, out);
      }
      kernels.activate(p.activation, {out.first, out.step}, extent, out);
      later.first += stretch.count * later.step;
    }
  }

  const std::span<const Product> products_;
  const ProductShape shape_;
  const Slices slices_;
  const Split split_;
  bool has_denormals_ = false;
  int64_t widened_step_ = 0;
  Buffer<float> widened_;
};

}  // namespace

void multiply(std::span<const Product> products, bool backwards) {
  if (products[0].out.pixels() > 0) Job(products).run(backwards);
}

}  // namespace ndt::kernel
