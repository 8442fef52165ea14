// Making and comparing tensors in tests.
#pragma once

#include <gtest/gtest.h>

#include <string_view>
#include <vector>

#include "base/function_ref.h"
#include "ops/core/copy.h"
#include "ops/core/evaluate.h"
#include "tests/support/values.h"

namespace weft::testing {

/// Equal dtypes and shapes, and |actual - expected| <= tolerance * the largest finite |expected|, however
/// small that is. NaN matches NaN. Integers and bools must be equal. Where terms cancel, the error follows
/// their size and not the result's: `terms` says how large they are.
::testing::AssertionResult close(const Tensor& actual, const Tensor& expected, double tolerance = 1e-5,
                                 double terms = 0);
/// Equal dtypes, shapes and bits.
::testing::AssertionResult identical(const Tensor& actual, const Tensor& expected);

/// Whether `work` throws an Error whose message holds every one of `fragments`.
::testing::AssertionResult fails_with(FunctionRef<void()> work,
                                      const std::vector<std::string_view>& fragments);

/// A shared pool of three threads, an awkward number.
Workers* several_threads();

/// The folder of outside test data (WEFT_SHARED_DIR, else ../shared), or "" if there is none.
std::string shared_directory();

}  // namespace weft::testing

/// EXPECT_ERROR(evaluate("add", {a, b}), "do not broadcast", "[2, 3]");
#define EXPECT_ERROR(statement, ...) \
  EXPECT_TRUE(::weft::testing::fails_with([&] { (void)(statement); }, {__VA_ARGS__}))
