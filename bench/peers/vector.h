// The widest vector of the CPU that the compiler runs on.

#pragma once

inline constexpr int kLanes = __BIGGEST_ALIGNMENT__ / sizeof(float);
using Floats = float __attribute__((vector_size(__BIGGEST_ALIGNMENT__)));
