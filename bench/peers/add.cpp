// The plain C++ peer: add REPEAT. It adds two tensors of 16 floats and frees the result.
// process.go describes the exchange.
#include <ATen/Parallel.h>
#include <ATen/core/Tensor.h>
#include <ATen/ops/add.h>
#include <ATen/ops/arange.h>
#include <ATen/ops/ones.h>
#include <c10/core/InferenceMode.h>

#include <chrono>
#include <iostream>
#include <string>

int main(int argc, char** argv) {
  if (argc != 2) return 2;
  const int repeat = std::stoi(argv[1]);
  at::set_num_threads(1);
  c10::InferenceMode inference;
  const at::Tensor a = at::arange(16, at::kFloat), b = at::ones({16});

  const at::Tensor sum = at::add(a, b);
  std::cout << R"({"Output":[)";
  for (int i = 0; i < 16; i++) std::cout << (i ? "," : "") << sum[i].item<float>();
  std::cout << "]}" << std::endl;

  using Clock = std::chrono::steady_clock;
  for (int64_t callers, nanoseconds; std::cin >> callers >> nanoseconds;) {
    std::string latencies;
    int64_t calls = 0, elapsed = 0;
    do {
      const auto start = Clock::now();
      for (int i = 0; i < repeat; i++) at::add(a, b);
      const int64_t latency = std::chrono::nanoseconds(Clock::now() - start).count();
      latencies += (calls++ ? "," : "") + std::to_string(latency);
      elapsed += latency;
    } while (elapsed < nanoseconds);
    std::cout << R"({"Calls":)" << calls << R"(,"Rate":)" << calls * 1e9 / elapsed
              << R"(,"Latencies":[)" << latencies << "]}" << std::endl;
  }
}
