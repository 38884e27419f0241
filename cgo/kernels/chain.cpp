// Running convolutions that each feed the next, a band of lines at a time.

#include "cgo/kernels/chain.h"

#include <cstring>
#include <numeric>

#include "cgo/kernels/bands.h"
#include "cgo/kernels/threads.h"

namespace ndt::kernel {
namespace {

// The lines of its input that a link reads for some of its output's.
Range lines_read(const Link& link, Range lines) {
  const Sliding& s = link.sliding;
  const auto inside = [&](int64_t y) { return std::clamp<int64_t>(y, 0, link.job.in.height); };
  return {inside(s.place(0, lines.begin)), inside(s.place(0, lines.end - 1, s.size[0] - 1) + 1)};
}

// How many floats each link's input takes, for so many lines of the last one's output. The first
// link's takes none.
std::vector<int64_t> input_floats(std::span<const Link> links, int64_t lines) {
  std::vector<int64_t> floats(links.size());
  for (size_t i = links.size() - 1; i > 0; --i) {
    const Sliding& s = links[i].sliding;
    const Images& in = links[i].job.in;
    lines = std::min(in.height, s.place(0, lines - 1, s.size[0] - 1) + 1 - s.place(0, 0));
    floats[i] = round_up(lines * in.line_step, 16);
  }
  return floats;
}

int64_t total(const std::vector<int64_t>& floats) {
  return std::reduce(floats.begin(), floats.end());
}

// The most lines of the last link's output in a band. A band is long beside the lines that it
// shares with the next, and has enough pixels to repay reading the weights.
int64_t band_lines(std::span<const Link> links) {
  constexpr int64_t kCachedFloats = 65536, kFewestPixels = 96;
  const Images& out = links.back().job.out;
  int64_t lines = divide_up(kFewestPixels, out.width);
  for (const auto& [kernel, s, job] : links.subspan(1)) {
    lines = std::max(lines, 2 * ((s.size[0] - 1) * s.dilation[0] + 1 - s.stride[0]));
  }
  while (lines < out.height && total(input_floats(links, lines + 1)) <= kCachedFloats) ++lines;
  return lines;
}

// One thread's way down the images. It keeps the lines that the next band reads again.
class Descent {
 public:
  Descent(std::span<const Link> links, const std::vector<int64_t>& floats, float* scratch)
      : links_(links) {
    for (const int64_t some : floats) {
      inputs_.push_back({scratch, -1, {}});
      scratch += some;
    }
  }

  void run(int64_t image, Range lines) {
    run(links_.size() - 1, image, lines, one(links_.back().job.out, image));
  }

 private:
  struct Held {
    float* data;
    int64_t image;
    Range lines;
  };

  static Images one(const Images& all, int64_t image) {
    return all.part({{{image, image + 1}, {0, all.height}, {0, all.width}}});
  }

  void run(size_t index, int64_t image, Range lines, const Images& out) {
    Convolving job = links_[index].job;
    job.in =
        index == 0 ? one(job.in, image) : input(index, image, lines_read(links_[index], lines));
    job.out = out;
    job.residual = one(job.residual, image);
    if (job.prelude.gain.first) job.prelude.gain.first += image * job.prelude.gain.step;
    job.lines = lines;
    links_[index].kernel->run(job);
  }

  // Returns a link's input, of which only some lines exist.
  Images input(size_t index, int64_t image, Range lines) {
    Images in = links_[index].job.in;
    Held& held = inputs_[index];
    Range missing = lines;
    if (held.image == image && held.lines.begin <= lines.begin && lines.begin < held.lines.end) {
      missing.begin = std::min(held.lines.end, lines.end);
      std::memmove(held.data, held.data + (lines.begin - held.lines.begin) * in.line_step,
                   (missing.begin - lines.begin) * in.line_step * sizeof(float));
    }
    held = {held.data, image, lines};
    in.data = held.data - lines.begin * in.line_step;
    in.count = 1;
    if (missing.size() > 0) run(index - 1, image, missing, in);
    return in;
  }

  std::span<const Link> links_;
  std::vector<Held> inputs_;
};

void run_whole(std::span<const Link> links) {
  Buffer<float> in;
  for (const Link& link : links) {
    Convolving job = link.job;
    Buffer<float> out(job.out.data ? 0 : job.out.count * job.out.image_step);
    if (!job.in.data) job.in.data = in.get();
    if (!job.out.data) job.out.data = out.get();
    link.kernel->run(job);
    in = std::move(out);
  }
}

}  // namespace

void run_chain(std::span<const Link> links) {
  if (links.size() == 1) return links[0].kernel->run(links[0].job);
  const Images& out = links.back().job.out;
  if (out.pixels() == 0) return;
  const int64_t threads = thread_count();
  const int64_t bands = chain_bands(out.count, out.height, band_lines(links), threads);
  if (bands == 0) return run_whole(links);
  const std::vector<int64_t> floats = input_floats(links, divide_up(out.height, bands));
  const int64_t each = total(floats);
  const Buffer<float> scratch(threads * each);
  std::vector<Descent> descents;
  for (int64_t i = 0; i < threads; ++i)
    descents.emplace_back(links, floats, scratch.get() + i * each);
  on_threads(threads, out.count * bands, each, [&](int64_t thread, Range some) {
    for (int64_t i = some.begin; i < some.end; ++i) {
      descents[thread].run(i / bands, Range{0, out.height}.part(i % bands, bands));
    }
  });
}

}  // namespace ndt::kernel
