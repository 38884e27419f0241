// Runs the checks in checks.h on each table of kernels.
//
//   tester         prints each check's name, and whether this CPU can run it
//   tester NAME    runs that check

#include "tester.h"

#include <csignal>
#include <string>
#include <tuple>

#include "checks.h"

using namespace ndt::kernel;

namespace {

struct Check {
  const char* name;
  void (*run)(const Kernels&);
  Numbers numbers = Numbers::kFloat32;
};

constexpr Check kChecks[] = {
    {"float32_tiles", check_float32_tiles},
    {"bfloat16_tiles", check_bfloat16_tiles, Numbers::kBFloat16},
    {"int8_tiles", check_int8_tiles, Numbers::kInt8},
    {"bfloat16_halves_tiles", check_bfloat16_halves_tiles},
    {"float16_halves_tiles", check_float16_halves_tiles},
    {"five_bit_tiles", check_five_bit_tiles, Numbers::kInt8},
    {"pixel8_tiles", check_pixel8_tiles, Numbers::kInt8},
    {"pixel16_tiles", check_pixel16_tiles, Numbers::kInt8},
    {"widen_five_bits", check_widen_five_bits, Numbers::kInt8},
    {"narrow_bfloat16", check_narrow_bfloat16},
    {"widen_bfloat16", check_widen_bfloat16},
    {"narrow_float16", check_narrow_float16},
    {"widen_float16", check_widen_float16},
    {"to_bfloat16", check_to_bfloat16, Numbers::kBFloat16},
    {"find_bounds", check_find_bounds},
    {"to_levels", check_to_levels},
    {"rotate", check_rotate},
    {"rotate_products", check_rotate_products},
    {"to_pixels8", check_to_pixels8, Numbers::kInt8},
    {"to_pixels16", check_to_pixels16, Numbers::kInt8},
    {"activate", check_activate},
    {"rough_gelu", check_rough_gelu},
    {"combine", check_combine},
    {"blend", check_blend},
    {"affine", check_affine},
    {"normalize", check_normalize},
    {"transpose", check_transpose},
    {"moments", check_moments},
    {"log_softmax", check_log_softmax},
    {"first_above", check_first_above},
    {"to_shorts", check_to_shorts},
    {"scale_scores", check_scale_scores},
    {"join_softmax", check_join_softmax},
    {"join_mixed", check_join_mixed},
    {"float32_pages_multiply_keys", PageChecks<1>::multiply_keys},
    {"float32_pages_multiply_values", PageChecks<1>::multiply_values},
    {"float32_pages_put_values", PageChecks<1>::put_values},
    {"float32_pages_share", PageChecks<1>::share},
    {"int16_pages_multiply_keys", PageChecks<2>::multiply_keys, Numbers::kInt8},
    {"int16_pages_multiply_values", PageChecks<2>::multiply_values, Numbers::kInt8},
    {"int16_pages_put_values", PageChecks<2>::put_values, Numbers::kInt8},
    {"int16_pages_share", PageChecks<2>::share, Numbers::kInt8},
    {"int8_pages_multiply_keys", PageChecks<4>::multiply_keys, Numbers::kInt8},
    {"int8_pages_multiply_values", PageChecks<4>::multiply_values, Numbers::kInt8},
    {"int8_pages_put_values", PageChecks<4>::put_values, Numbers::kInt8},
    {"int8_pages_share", PageChecks<4>::share, Numbers::kInt8},
    {"max_pool", check_max_pool},
    {"average_pool", check_average_pool},
    {"depthwise", check_depthwise},
    {"winograd2_input", check_winograd2_input},
    {"winograd2_output", check_winograd2_output},
    {"winograd4_input", check_winograd4_input},
    {"winograd4_output", check_winograd4_output},
    {"lstm", check_lstm},
    {"gru", check_gru},
    {"delta_rule", check_delta_rule},
    {"without_denormals", check_without_denormals},
};

// The tiles come first in the table. Each layout has a check of them, and each pointer after them
// has one check. `activate` has a second, for the rough GELU.
constexpr size_t kTilesEnd = offsetof(Kernels, widen_five_bits);
static_assert(std::size(kChecks) == (kTilesEnd - offsetof(Kernels, float32)) / sizeof(Tiles) +
                                        (sizeof(Kernels) - kTilesEnd) / sizeof(void*) + 1,
              "every kernel in the table needs a check");

// Returns the variants to check. Every table has the float32 kernels, even one that is listed only
// for other numbers.
std::vector<Variant> checked_variants() {
  std::vector<Variant> all = variants("");
  for (const Variant& listed : variants("")) {
    const auto is_its_float32 = [&](const Variant& v) {
      return v.kernels == listed.kernels && v.numbers == Numbers::kFloat32;
    };
    if (std::ranges::none_of(all, is_its_float32)) {
      all.push_back({listed.kernels, Numbers::kFloat32, listed.usable});
    }
  }
  return all;
}

void report_crash(int) {
  constexpr char kText[] = ": touched memory outside its arrays\n";
  std::ignore = write(STDOUT_FILENO, current, std::strlen(current));
  std::ignore = write(STDOUT_FILENO, kText, sizeof kText - 1);
  _exit(1);
}

}  // namespace

int main(int argc, char** argv) {
  std::signal(SIGSEGV, report_crash);
  for (const Variant& variant : checked_variants()) {
    for (const Check& check : kChecks) {
      if (check.numbers != variant.numbers) continue;
      const std::string name = std::string(variant.kernels->name) + "/" + check.name;
      if (argc == 1) {
        std::printf("%s %s\n", name.c_str(), variant.usable ? "usable" : "unusable");
      } else if (name == argv[1]) {
        check.run(*variant.kernels);
        std::printf("%ld comparisons\n", static_cast<long>(comparisons));
      }
    }
  }
  return argc > 1 && comparisons == 0;
}
