#pragma once

#include <array>
#include <cstdint>
#include <limits>

namespace weft::testing {

/// Where sums, products, negations and narrowings of sizes go wrong.
constexpr auto kEdgeIntegers =
    std::to_array<int64_t>({0, 1, -1, -7, 1000, INT32_MAX, INT32_MIN, (int64_t{1} << 32) + 1,
                            int64_t{1} << 40, int64_t{1} << 62, -(int64_t{1} << 62), INT64_MAX, INT64_MIN});

constexpr auto kEdgeFloats = std::to_array<double>(
    {0, -1, 1e-30, 1e-320, 1e10, 1e30, -1e30, 1e308, std::numeric_limits<double>::infinity(),
     -std::numeric_limits<double>::infinity(), std::numeric_limits<double>::quiet_NaN()});

}  // namespace weft::testing
