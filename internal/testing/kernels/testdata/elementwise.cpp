// Checks the loops in which each element is made alone.

#include <bit>
#include <cfloat>

#include "activations.h"
#include "checks.h"

namespace ndt::kernel {
namespace {

// Numbers of every size, many more where the activations bend, the ties, and the special ones.
std::vector<float> activation_inputs() {
  std::vector<float> inputs = {NAN, INFINITY, -INFINITY, FLT_MAX, -FLT_MAX, 0};
  for (uint32_t bits = 1; bits < 0x7f800000; bits += 0x2ffff) {
    inputs.push_back(std::bit_cast<float>(bits));
    inputs.push_back(-inputs.back());
  }
  for (int i = 0; i < 40000; ++i) inputs.push_back(real(i % 4 ? 6 : 110));
  for (int i = -20; i <= 20; ++i) inputs.push_back(i / 2.F);
  return inputs;
}

// The error that an activation may have at x, where its value is y.
double allowed_error(Activation a, double x, double y) {
  constexpr double kTiny = 1e-36;
  if (a.step != 0 && a.kind > Activation::kClamp) {  // Close to a tie, either neighbour will do.
    return std::abs(activated(a, x + 1e-5) - activated(a, x - 1e-5));
  }
  switch (a.kind) {
    case Activation::kNone:
    case Activation::kClamp:
    case Activation::kRound:
      return 0;
    case Activation::kLeakyRelu:
    case Activation::kHardSwish:
    case Activation::kHardSigmoid:
      return 2e-7 * std::abs(y) + kTiny;
    case Activation::kGelu:
    case Activation::kGeluTanh:  // As in PyTorch, the negative tail has only absolute accuracy.
      return 4e-7 * std::max(std::abs(y), std::min(std::abs(x), 1.0)) + kTiny;
    case Activation::kSilu:
    case Activation::kSigmoid:  // The exponent's rounding grows with it.
      return (4e-7 + 2e-7 * std::clamp(-x, 0.0, 100.0)) * std::abs(y) + kTiny;
    case Activation::kTanh:
      return 1e-6 * std::abs(y) + kTiny;
    case Activation::kRoughGelu:  // Near 0 it keeps its relative accuracy.
      return kRoughGeluError * std::min(4 * std::abs(x), 1.0) + 1e-5 * std::abs(y) + kTiny;
  }
  std::abort();
}

void check_accuracy(const Kernels& k, Activation a, const std::vector<float>& in) {
  std::vector<float> out(in.size());
  k.activate(a, {in.data()}, {1, std::ssize(in)}, {out.data()});
  for (size_t i = 0; i < in.size(); ++i) {
    describe("activation %ld of the float with bits %#lx", a.kind, std::bit_cast<uint32_t>(in[i]));
    const double want = activated(a, in[i]);
    expect("out", i, out[i], want, allowed_error(a, in[i], want));
  }
}

Sum calculated(Arithmetic how, double a, double b) {
  const double results[] = {a + b, a - b, a * b, a / b};
  return {static_cast<float>(results[static_cast<int>(how)]), 0};
}

// The gates and the state of a recurrent cell. Some gates are saturated, or not finite.
struct Step {
  Step(int64_t gates, int64_t width, int round)
      : input({gates, width}, 0), hidden({gates, width}, 0), state(width), out(width) {
    describe("width %ld, round %ld", width, round);
    for (int64_t i = 0; round % 2 == 1 && i < width; ++i) input.set(i % gates, i, real(200));
    if (round >= 2) spoil(input, {gates, width});
  }
  double gate(int64_t n, int64_t i) const { return input(n, i) + hidden(n, i); }
  void check(Cell cell) const {
    cell(input.data(), hidden.data(), out.step, state.data(), out.data());
    state.check("state");
    out.check();
  }
  Grid input, hidden, state, out;
};

}  // namespace

// It is the one activation that sums cannot be checked through, so kActivations lacks it.
void check_rough_gelu(const Kernels& k) {
  constexpr Activation kRough = {Activation::kRoughGelu};
  std::vector<float> in = activation_inputs();
  // Its limit at -inf is 0, and its factor for the largest float may be just over 1.
  std::erase_if(in, [](float x) { return x == -INFINITY || x == FLT_MAX; });
  check_accuracy(k, kRough, in);
}

void check_activate(const Kernels& k) {
  const std::vector<float> inputs = activation_inputs();
  for (const Activation activation : kActivations) check_accuracy(k, activation, inputs);
  for (const int64_t n : edge_lengths(k)) {
    for (const Activation activation : kActivations) {
      const Extent extent = {pick(1, 3), n};
      const bool in_place = pick(0, 1);
      describe("%ld rows of %ld, activation %ld, in place %ld", extent.rows, n, activation.kind,
               in_place);
      Grid in(extent), apart(extent), &out = in_place ? in : apart;
      for (int64_t r = 0; r < extent.rows; ++r) {
        for (int64_t c = 0; c < n; ++c) {
          out.want(r, c, activated(activation, Sum{in(r, c), std::abs(in(r, c))}));
        }
      }
      k.activate(activation, in.in(), extent, out.out());
      out.check();
    }
  }
}

void check_combine(const Kernels& k) {
  using enum Arithmetic;
  for (const int64_t n : edge_lengths(k)) {
    for (const Arithmetic how : {kAdd, kSubtract, kMultiply, kDivide}) {
      for (int repeats = 0; repeats < 4; ++repeats) {
        const bool a_repeats = repeats & 1, b_repeats = repeats & 2;
        const Extent extent = {pick(1, 3), n};
        const Extent a_extent = {extent.rows, a_repeats ? 1 : n};
        const int target = pick(0, 2);
        describe("%ld rows of %ld, arithmetic %ld, repeats %ld and %ld, target %ld", extent.rows, n,
                 how, a_repeats, b_repeats, target);
        Grid a(a_extent), b({extent.rows, b_repeats ? 1 : n}), apart(extent);
        Grid& out = target == 1 && !a_repeats ? a : target == 2 && !b_repeats ? b : apart;
        if (pick(0, 3) == 0) spoil(a, a_extent);
        if (pick(0, 3) == 0) b.set(0, 0, 0);
        // One row may serve for all.
        const bool b_is_shared = &out != &b && pick(0, 1);
        for (int64_t r = 0; r < extent.rows; ++r) {
          for (int64_t c = 0; c < n; ++c) {
            out.want(r, c,
                     calculated(how, a(r, a_repeats ? 0 : c),
                                b(b_is_shared ? 0 : r, b_repeats ? 0 : c)));
          }
        }
        k.combine(how, {a.in(), a_repeats}, {{b.data(), b_is_shared ? 0 : b.step}, b_repeats},
                  extent, out.out());
        out.check();
      }
    }
  }
}

void check_blend(const Kernels& k) {
  for (const int64_t n : edge_lengths(k)) {
    for (int target = 0; target < 3; ++target) {
      const Extent extent = {pick(1, 3), n};
      describe("%ld rows of %ld, target %ld", extent.rows, n, target);
      Grid a(extent), b(extent), apart(extent);
      Grid& out = target == 1 ? a : target == 2 ? b : apart;
      if (pick(0, 1)) spoil(b, extent);
      const float a_share = real(), b_share = real();
      for (int64_t r = 0; r < extent.rows; ++r) {
        for (int64_t c = 0; c < n; ++c) {
          Sum sum;
          sum.add(a(r, c) * a_share);
          sum.add(b(r, c) * b_share);
          out.want(r, c, sum);
        }
      }
      k.blend(a.in(), a_share, b.in(), b_share, extent, out.out());
      out.check();
    }
  }
}

void check_affine(const Kernels& k) {
  std::vector<int64_t> lengths = edge_lengths(k);
  lengths.push_back(2049);
  for (const int64_t n : lengths) {
    for (const Activation activation : kActivations) {
      // Many rows are taken in several parts.
      const Extent extent = {pick(0, 3) ? pick(1, 3) : 5000 / n, n};
      const bool shifts = pick(0, 1), in_place = pick(0, 1);
      describe("%ld rows of %ld, activation %ld, shift %ld, in place %ld", extent.rows, n,
               activation.kind, shifts, in_place);
      const Grid gain(n), shift(n);
      Grid in(extent), apart(extent), &out = in_place ? in : apart;
      if (pick(0, 1)) spoil(in, extent);
      for (int64_t r = 0; r < extent.rows; ++r) {
        for (int64_t c = 0; c < n; ++c) {
          Sum sum;
          sum.add(in(r, c) * gain[c]);
          if (shifts) sum.add(shift[c]);
          out.want(r, c, activated(activation, sum));
        }
      }
      k.affine(in.in(), gain.data(), shifts ? shift.data() : nullptr, activation, extent,
               out.out());
      out.check();
    }
  }
}

void check_transpose(const Kernels& k) {
  for (const int64_t rows : edge_lengths(k, 3)) {
    for (const int64_t n : edge_lengths(k, 3)) {
      for (const int64_t gap : {0, 1}) {
        describe("%ld rows of %ld, gap %ld", rows, n, gap);
        Grid in({n, rows}), out({rows, n}, gap);
        spoil(in, {n, rows});
        for (int64_t r = 0; r < rows; ++r) {
          for (int64_t c = 0; c < n; ++c) out.want(r, c, {in(c, r), 0});
        }
        k.transpose(in.in(), {rows, n}, out.out());
        out.check();
      }
    }
  }
}

// The gates are in PyTorch's order: input, forget, cell, output.
void check_lstm(const Kernels& k) {
  for (const int64_t n : edge_lengths(k)) {
    for (int round = 0; round < 6; ++round) {
      Step s(4, n, round);
      for (int64_t i = 0; i < n; ++i) {
        const double cell =
            logistic(s.gate(1, i)) * s.state[i] + logistic(s.gate(0, i)) * std::tanh(s.gate(2, i));
        s.state.want(0, i, {cell, 1});
        s.out.want(0, i, {logistic(s.gate(3, i)) * std::tanh(cell), 1});
      }
      s.check(k.lstm);
    }
  }
}

// The gates are in PyTorch's order: reset, update, new.
void check_gru(const Kernels& k) {
  for (const int64_t n : edge_lengths(k)) {
    for (int round = 0; round < 6; ++round) {
      Step s(3, n, round);
      for (int64_t i = 0; i < n; ++i) {
        const double fresh = std::tanh(s.input(2, i) + logistic(s.gate(0, i)) * s.hidden(2, i));
        const double update = logistic(s.gate(1, i));
        const Sum next = {(1 - update) * fresh + update * s.state[i], 1};
        s.state.want(0, i, next);
        s.out.want(0, i, next);
      }
      s.check(k.gru);
    }
  }
}

}  // namespace ndt::kernel
