// Matrix products with a packed right-hand side, and the layers that are built on them.
// Arguments are trusted here: layers.cpp checks them.

#pragma once

#include <array>
#include <cstddef>
#include <memory>
#include <span>
#include <vector>

#include "kernel.h"

namespace ndt::kernel {

// What the kernels need from libtorch. layers.cpp defines these, so that no other file of theirs
// pays for its headers.
const Kernels* kernels_for(Precision precision);  // null if this CPU has none
void* allocate(size_t bytes);
void release(void* data);
int64_t thread_count();
void run_on_threads(int64_t count, int64_t grain, void (*body)(int64_t, int64_t, void*),
                    void* with);

constexpr int64_t divide_up(int64_t a, int64_t b) { return (a + b - 1) / b; }
constexpr int64_t round_up(int64_t a, int64_t b) { return divide_up(a, b) * b; }

// Calls body(begin, end) over parts of [0, count). An item takes about `cycles`.
template <class Body>
void parallel(int64_t count, int64_t cycles, Body body) {
  constexpr int64_t kCyclesWorthAThread = 30000;
  const int64_t grain = divide_up(kCyclesWorthAThread, cycles + 1);
  if (count <= grain) return body(0, count);
  run_on_threads(
      count, grain,
      [](int64_t begin, int64_t end, void* with) { (*static_cast<Body*>(with))(begin, end); },
      &body);
}

// Aligned memory that counts towards the engine's limit. It is not initialised.
template <class T>
class Buffer {
 public:
  Buffer() = default;
  explicit Buffer(int64_t count) : data_(allocate(count * sizeof(T))) {}
  T* get() const { return static_cast<T*>(data_.get()); }

 private:
  struct Release {
    void operator()(void* data) const { release(data); }
  };
  std::unique_ptr<void, Release> data_;
};

// The right-hand side of a product, in panels of columns that a tile reads straight through.
struct Matrix {
  // The bias starts as zeros, and the weights unset.
  Matrix(Precision precision, int64_t columns, int64_t depth);

  // Sets the weights from words: that of column c at depth k is from[c * column_step + k * step].
  void fill(const Word* from, int64_t column_step, int64_t step);
  void copy_column(int64_t column, Word* to) const;

  Precision precision;
  const Kernels* kernels;
  int64_t columns, depth;  // the depth is in words
  Buffer<float> panels, bias;
  Buffer<float> scales;  // for kInt8, as are the sums
  Buffer<int32_t> sums;
};

// Packs weights of shape [columns, taps, channels]. Each tap is padded to whole words.
Matrix pack(Precision precision, const float* weights, const float* bias, int64_t columns,
            int64_t taps, int64_t channels);

// Packs weights of shape [columns, depth] that have any strides.
Matrix pack_float32(const float* weights, const float* bias, int64_t columns, int64_t depth,
                    int64_t column_step, int64_t step);

inline constexpr int64_t kOneRun[] = {0};

// The left-hand side of a product. Its rows may be the windows of a convolution: they then lie
// `width` to a line and `height` lines to an image, and each is read in several runs.
struct Rows {
  const Word* first;
  int64_t count, step;
  int64_t width = count, line_step = 0, height = 1, image_step = 0;
  std::span<const int64_t> runs = kOneRun;
  const Quantization* quantization = nullptr;
};

// out = activation(rows x matrix + bias + residual). `residual` may be null, or `out` itself.
struct Product {
  const Matrix* matrix;
  Rows rows;
  float* out;
  int64_t out_stride = matrix->columns;
  const float* residual = nullptr;
  Activation activation = {};
  // To leave out the matrix's last columns (in whole panels), or the end of a single run.
  int64_t columns = matrix->columns, depth = matrix->depth;
};

// Computes products of as many rows each, sharing the work among the call's threads.
// A row's result depends neither on the other rows nor on the number of threads.
void multiply(std::span<const Product> products);

// Holds rows of float32 in the form that a precision multiplies.
class ConvertedRows {
 public:
  ConvertedRows(Precision precision, const float* values, int64_t count, int64_t length);
  Rows rows;

 private:
  Buffer<float> words_;
  Buffer<Quantization> quantization_;
};

using Pair = std::array<int64_t, 2>;  // height, width

// A contiguous, channels-last batch.
struct Images {
  float* data;
  int64_t count, height, width, channels;
};

// How a window slides over an image.
struct Sliding {
  Pair size, stride, padding, dilation;
};

struct Convolution {
  virtual ~Convolution() = default;
  // out = activation(convolution of in + residual). `residual` may be null.
  virtual void run(const Images& in, const float* residual, Activation activation,
                   const Images& out) const = 0;
  // Whether `residual` may be `out` itself.
  virtual bool works_in_place() const { return true; }
};

// The weights of these have the shape [outputs, height, width, inputs]. `bias` may be null.
std::unique_ptr<Convolution> direct_convolution(Precision precision, const float* weights,
                                                const float* bias, int64_t outputs, int64_t inputs,
                                                const Sliding& sliding);
// For one input to each output.
std::unique_ptr<Convolution> depthwise_convolution(const float* weights, const float* bias,
                                                   int64_t channels, const Sliding& sliding);
// For 3 x 3 weights, without stride or dilation.
std::unique_ptr<Convolution> winograd_convolution(const float* weights, const float* bias,
                                                  int64_t outputs, int64_t inputs, Pair padding);

void max_pool(const Images& in, const Sliding& sliding, const Images& out);

// A tensor of shape [batch, head, token, feature] whose features are contiguous.
struct Heads {
  float* data;
  int64_t batch_step, head_step, token_step;
  float* at(int64_t batch, int64_t head, int64_t token = 0) const {
    return data + batch * batch_step + head * head_step + token * token_step;
  }
};

struct Attention {
  Heads query, key, value, out;
  Heads mask;  // added to the scores; its data may be null
  int64_t batch, heads, queries, keys, features, value_features;
  float scale;
  bool causal;  // Query i sees keys 0 to i.
};

void attend(const Attention& attention);

}  // namespace ndt::kernel
