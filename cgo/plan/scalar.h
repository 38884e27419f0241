// A plan's arithmetic on sizes and other numbers. It follows Python, except that an integer that
// outgrows 64 bits is an error.

#pragma once

#include <algorithm>
#include <cmath>
#include <functional>
#include <map>

#include "cgo/torch/values.h"

namespace ndt::scalar {

using c10::IValue;
using Arguments = const IValue*;

inline int64_t whole(const IValue& v) { return v.isBool() ? v.toBool() : v.toInt(); }
inline double real(const IValue& v) {
  return v.isDouble() ? v.toDouble() : static_cast<double>(whole(v));
}
inline bool any_real(Arguments a) { return a[0].isDouble() || a[1].isDouble(); }
inline void check_fits(bool overflowed) { TORCH_CHECK(!overflowed, "integer overflow"); }

inline int64_t to_integer(double x) {
  check_fits(!(std::abs(x) < 0x1p63));
  return static_cast<int64_t>(x);
}

inline int64_t times(int64_t a, int64_t b) {
  check_fits(__builtin_mul_overflow(a, b, &a));
  return a;
}

inline IValue add(Arguments a) {
  if (any_real(a)) return real(a[0]) + real(a[1]);
  int64_t sum;
  check_fits(__builtin_add_overflow(whole(a[0]), whole(a[1]), &sum));
  return sum;
}

inline IValue sub(Arguments a) {
  if (any_real(a)) return real(a[0]) - real(a[1]);
  int64_t difference;
  check_fits(__builtin_sub_overflow(whole(a[0]), whole(a[1]), &difference));
  return difference;
}

inline IValue mul(Arguments a) {
  if (any_real(a)) return real(a[0]) * real(a[1]);
  return times(whole(a[0]), whole(a[1]));
}

inline IValue neg(Arguments a) {
  if (a[0].isDouble()) return -a[0].toDouble();
  return times(whole(a[0]), -1);
}

inline double divisor(Arguments a) {
  TORCH_CHECK(real(a[1]) != 0, "division by zero");
  return real(a[1]);
}

// The result has the sign of the divisor.
inline IValue mod(Arguments a) {
  const double by = divisor(a);
  if (any_real(a)) {
    const double rest = std::fmod(real(a[0]), by);
    return rest != 0 && (rest < 0) != (by < 0) ? rest + by : rest;
  }
  const int64_t rest = by == -1 ? 0 : whole(a[0]) % whole(a[1]);
  return rest != 0 && (rest < 0) != (by < 0) ? rest + whole(a[1]) : rest;
}

inline IValue floordiv(Arguments a) {
  const double by = divisor(a);
  if (any_real(a)) return std::round((real(a[0]) - mod(a).toDouble()) / by);
  if (by == -1) return neg(a);
  const int64_t x = whole(a[0]), y = whole(a[1]);
  return x / y - (x % y != 0 && (x < 0) != (y < 0));
}

inline IValue pow(Arguments a) {
  if (any_real(a) || whole(a[1]) < 0) return std::pow(real(a[0]), real(a[1]));
  int64_t result = 1, base = whole(a[0]);
  for (int64_t exponent = whole(a[1]); exponent > 0; exponent /= 2) {
    if (exponent % 2) result = times(result, base);
    if (exponent > 1) base = times(base, base);
  }
  return result;
}

inline int64_t shift_count(Arguments a) {
  TORCH_CHECK(whole(a[1]) >= 0, "negative shift count");
  return std::min<int64_t>(whole(a[1]), 63);
}

inline IValue lshift(Arguments a) {
  const IValue power[] = {int64_t{2}, whole(a[0]) == 0 ? 0 : shift_count(a)};
  return times(whole(a[0]), pow(power).toInt());
}

template <class Compare>
IValue compare(Arguments a) {
  return any_real(a) ? Compare()(real(a[0]), real(a[1])) : Compare()(whole(a[0]), whole(a[1]));
}

// As torch.sym_max and torch.sym_min, which give a float if either argument is one.
template <class Compare>
IValue choose(Arguments a) {
  const IValue& chosen = compare<Compare>(a).toBool() ? a[0] : a[1];
  return any_real(a) ? IValue(real(chosen)) : chosen;
}

template <class Combine>
IValue bitwise(Arguments a) {
  const int64_t bits = Combine()(whole(a[0]), whole(a[1]));
  return a[0].isBool() && a[1].isBool() ? IValue(bits != 0) : IValue(bits);
}

template <double (*round)(double)>
IValue rounded(Arguments a) {
  return a[0].isDouble() ? to_integer(round(a[0].toDouble())) : whole(a[0]);
}

using Function = IValue (*)(Arguments);

// Go has the same names, with the number of arguments that each takes.
inline Function find(const std::string& name) {
  static const std::map<std::string_view, Function> functions = {
      {"add", add},
      {"sub", sub},
      {"mul", mul},
      {"neg", neg},
      {"mod", mod},
      {"pow", pow},
      {"floordiv", floordiv},
      {"truediv", [](Arguments a) { return IValue(real(a[0]) / divisor(a)); }},
      {"lshift", lshift},
      {"rshift", [](Arguments a) { return IValue(whole(a[0]) >> shift_count(a)); }},
      {"and", bitwise<std::bit_and<>>},
      {"or", bitwise<std::bit_or<>>},
      {"xor", bitwise<std::bit_xor<>>},
      {"max", choose<std::greater<>>},
      {"min", choose<std::less<>>},
      {"eq", compare<std::equal_to<>>},
      {"ne", compare<std::not_equal_to<>>},
      {"lt", compare<std::less<>>},
      {"le", compare<std::less_equal<>>},
      {"gt", compare<std::greater<>>},
      {"ge", compare<std::greater_equal<>>},
      {"trunc", rounded<::trunc>},
      {"floor", rounded<::floor>},
      {"ceil", rounded<::ceil>},
      {"round", rounded<::nearbyint>},
      {"pos", [](Arguments a) { return a[0]; }},
      {"abs", [](Arguments a) { return real(a[0]) < 0 ? neg(a) : a[0]; }},
      {"not", [](Arguments a) { return IValue(real(a[0]) == 0); }},
      {"float", [](Arguments a) { return IValue(real(a[0])); }},
      {"sqrt", [](Arguments a) { return IValue(std::sqrt(real(a[0]))); }},
      {"ite", [](Arguments a) { return real(a[0]) != 0 ? a[1] : a[2]; }},
  };
  return functions.at(name);
}

}  // namespace ndt::scalar
