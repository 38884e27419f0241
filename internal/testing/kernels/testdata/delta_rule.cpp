// The gated delta rule.

#include "checks.h"
#include "tester.h"

namespace ndt::kernel {
namespace {

struct Tokens {
  Tokens(int64_t count, int64_t depth, int64_t columns)
      : depth(depth),
        columns(columns),
        queries({count, depth}),
        keys({count, depth}),
        values({count, columns}),
        decays(count),
        rates(count) {
    for (int64_t t = 0; t < count; ++t) {  // With these, the matrix cannot grow out of hand.
      for (int64_t i = 0; i < depth; ++i) keys.set(t, i, real(1) / std::sqrt(depth));
      decays.set(0, t, t == 3 ? 0 : 1 - std::abs(real(0.3F)));
      rates.set(0, t, std::abs(real(1)));
    }
  }

  void run(const Kernels& k, int64_t first, int64_t count, const float* from, float* to,
           const Grid& out) const {
    const auto rest = [&](const Grid& g) { return In{g.data() + first * g.step, g.step}; };
    k.delta_rule({rest(queries), rest(keys), rest(values), decays.data() + first,
                  rates.data() + first, count, depth, columns, from, to,
                  Out{out.data() + first * out.step, out.step}});
  }

  // The rule, as its paper has it, for one column.
  void want(int64_t count, int64_t column, Grid& out) const {
    std::vector<double> state(depth);
    for (int64_t t = 0; t < count; ++t) {
      double recalled = 0, answer = 0;
      for (int64_t i = 0; i < depth; ++i) recalled += keys(t, i) * (state[i] *= decays[t]);
      const double change = rates[t] * (values(t, column) - recalled);
      for (int64_t i = 0; i < depth; ++i)
        answer += queries(t, i) * (state[i] += keys(t, i) * change);
      // Each token so far adds terms of up to 4 / sqrt(depth), of which there are `depth`.
      out.want(t, column, {answer, 4 * std::sqrt(depth) * (t + 1)});
    }
  }

  const int64_t depth, columns;
  Grid queries, keys, values, decays, rates;
};

}  // namespace

void check_delta_rule(const Kernels& k) {
  constexpr int64_t kCount = 9;
  for (const int64_t columns : edge_lengths(k)) {
    for (const int64_t depth : {1, 7, 32}) {
      describe("depth %ld, columns %ld", depth, columns);
      const Tokens tokens(kCount, depth, columns);
      Array<float> zeros(depth * columns), whole(depth * columns), cut(depth * columns);
      Grid out({kCount, columns}), out_of_cut({kCount, columns});
      for (int64_t column = 0; column < columns; ++column) tokens.want(kCount, column, out);
      tokens.run(k, 0, kCount, zeros.data(), whole.data(), out);
      out.check();

      const int64_t first = pick(1, kCount - 1);
      tokens.run(k, 0, first, zeros.data(), cut.data(), out_of_cut);
      tokens.run(k, first, kCount - first, cut.data(), cut.data(), out_of_cut);
      for (int64_t i = 0; i < depth * columns; ++i) {
        expect("the state that it started from", i, zeros[i], 0);
        expect("the state of a text that was cut", i, cut[i], whole[i]);
      }
      for (int64_t i = 0; i < kCount * columns; ++i) {
        const int64_t t = i / columns, column = i % columns;
        expect("out of a text that was cut", i, out_of_cut(t, column), out(t, column));
      }
    }
  }
}

}  // namespace ndt::kernel
