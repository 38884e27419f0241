// LSTM and GRU layers.

#include "cgo/kernels/recurrence.h"

#include "cgo/kernels/product.h"
#include "cgo/kernels/threads.h"

namespace ndt::kernel {

void recur(const Recurrence& r) {
  const int64_t steps = r.out.height, sequences = r.out.width, width = r.out.channels;
  const int64_t columns = r.weights.columns;
  const Buffer<float> scratch(sequences * columns);
  const Images all_gates = Images::rows(scratch.get(), sequences, columns, columns);

  // Threads take whole sequences if there are enough, and so meet only once. Otherwise they share
  // each step's product.
  constexpr int64_t kFewestSequences = 4;
  const int64_t parts = sequences >= kFewestSequences * thread_count() ? thread_count() : 1;
  parallel(parts, steps * sequences / parts * r.weights.size() / 32,
           [&](int64_t begin, int64_t end) {
             const Range own = {Range{0, sequences}.part(begin, parts).begin,
                                Range{0, sequences}.part(end - 1, parts).end};
             const auto line = [&](const Images& of, int64_t y) {
               return of.part({Range{0, 1}, {y, y + 1}, own});
             };
             const Images gates = line(all_gates, 0);
             Images last = line(r.first, 0);
             for (int64_t i = 0; i < steps; ++i) {
               const int64_t step = r.reversed ? steps - 1 - i : i;
               const ConvertedRows rows(r.weights, last);
               const Product product = {
                   .weights = r.weights, .rows = rows.rows, .out = gates, .steps = rows.steps};
               multiply({&product, 1}, /*backwards=*/i % 2 == 1);
               for (int64_t s = own.begin; s < own.end; ++s) {
                 r.cell(r.gates.at(0, step, s), all_gates.at(0, 0, s), width, r.state + s * width,
                        r.out.at(0, step, s));
               }
               last = line(r.out, step);
             }
           });
}

}  // namespace ndt::kernel
