// A C++ peer's side of the exchange that process.go describes.

#pragma once

#include <chrono>
#include <iostream>
#include <span>
#include <string>

template <class Call>
void serve(std::span<const float> output, Call call, const std::string& version = "",
           int64_t weight_bytes = 0) {
  std::string bytes;
  for (const std::byte byte : std::as_bytes(output)) {
    bytes += (bytes.empty() ? "" : ",") + std::to_string(static_cast<int>(byte));
  }
  std::cout << R"({"Version":")" << version << R"(","Facts":{"WeightBytes":)" << weight_bytes
            << R"(},"Output":[)" << bytes << "]}" << std::endl;

  using Clock = std::chrono::steady_clock;
  for (int64_t callers, nanoseconds; std::cin >> callers >> nanoseconds;) {
    std::string latencies;
    int64_t calls = 0, elapsed = 0;
    do {
      const auto start = Clock::now();
      call();
      const int64_t latency = std::chrono::nanoseconds(Clock::now() - start).count();
      latencies += (calls++ ? "," : "") + std::to_string(latency);
      elapsed += latency;
    } while (elapsed < nanoseconds);
    std::cout << R"({"Calls":)" << calls << R"(,"Rate":)" << calls * 1e9 / elapsed
              << R"(,"Latencies":[)" << latencies << "]}" << std::endl;
  }
}
