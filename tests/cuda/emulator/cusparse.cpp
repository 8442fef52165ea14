// cuSPARSE's calls that need a GPU. Its descriptors need none, so those are the library's own.
#include <cusparse.h>

#include <algorithm>

#include "tests/cuda/emulator/emulator.h"

using namespace weft;
using namespace weft::emulator;

namespace {

constexpr int64_t kWorkBytes = 1000;

struct Dense {
  int64_t rows;
  int64_t columns = 1;
  int64_t leading = 1;
  Elements elements;
};

Dense dense_of(cusparseConstDnVecDescr_t vector) {
  Dense dense{};
  cusparseConstDnVecGet(vector, &dense.rows, &dense.elements.data, &dense.elements.type);
  return dense;
}

Dense dense_of(cusparseConstDnMatDescr_t matrix) {
  Dense dense{};
  cusparseOrder_t order{};
  cusparseConstDnMatGet(matrix, &dense.rows, &dense.columns, &dense.leading, &dense.elements.data,
                        &dense.elements.type, &order);
  expect(order == CUSPARSE_ORDER_ROW, "row-major matrices");
  return dense;
}

void expect_offsets(const int* offsets, int64_t rows, int64_t entries) {
  expect(offsets[0] == 0 && offsets[rows] == entries && std::is_sorted(offsets, offsets + rows + 1),
         "valid offsets");
}

cusparseStatus_t multiply(cusparseHandle_t handle, const void* alpha, cusparseConstSpMatDescr_t a,
                          const Dense& x, const void* beta, const Dense& y, void* work) {
  int64_t rows = 0;
  int64_t width = 0;
  int64_t entries = 0;
  const void* offset_data = nullptr;
  const void* column_data = nullptr;
  Elements values{};
  cusparseIndexType_t offset_type{};
  cusparseIndexType_t column_type{};
  cusparseIndexBase_t base{};
  cusparseConstCsrGet(a, &rows, &width, &entries, &offset_data, &column_data, &values.data, &offset_type,
                      &column_type, &base, &values.type);
  expect(rows == y.rows && width == x.rows && x.columns == y.columns && offset_type == CUSPARSE_INDEX_32I,
         "sizes that agree");
  expect_on_device(work, kWorkBytes, 256);
  enqueue(handle_of(handle).stream,
          [=, alpha = coefficient(alpha, values.type), beta = coefficient(beta, values.type)] {
            const auto* offsets = static_cast<const int*>(offset_data);
            const auto* columns = static_cast<const int*>(column_data);
            expect_offsets(offsets, rows, entries);
            for (int64_t item = 0; item < rows * y.columns; ++item) {
              const int64_t row = item / y.columns;
              Complex128 sum = 0;
              for (int entry = offsets[row]; entry < offsets[row + 1]; ++entry) {
                expect(columns[entry] >= 0 && columns[entry] < width, "valid columns");
                expect(entry == offsets[row] || columns[entry] > columns[entry - 1],
                       "each column once in a row, in order");
                sum += values.get(entry) * x.elements.get(columns[entry] * x.leading + item % y.columns);
              }
              const int64_t at = row * y.leading + item % y.columns;
              y.elements.set(at, alpha * sum + beta * y.elements.get(at));
            }
          });
  return CUSPARSE_STATUS_SUCCESS;
}

}  // namespace

cusparseStatus_t cusparseCreate(cusparseHandle_t* handle) {
  expect_not_capturing();
  *handle = reinterpret_cast<cusparseHandle_t>(new Handle);
  return CUSPARSE_STATUS_SUCCESS;
}

cusparseStatus_t cusparseDestroy(cusparseHandle_t handle) {
  destroy_handle(handle);
  return CUSPARSE_STATUS_SUCCESS;
}

cusparseStatus_t cusparseSetStream(cusparseHandle_t handle, cudaStream_t stream) {
  handle_of(handle).stream = stream;
  return CUSPARSE_STATUS_SUCCESS;
}

cusparseStatus_t cusparseXcoo2csr(cusparseHandle_t handle, const int* rows, int entries, int m, int* offsets,
                                  cusparseIndexBase_t /*base*/) {
  enqueue(handle_of(handle).stream, [=] {
    expect(std::is_sorted(rows, rows + entries) && rows[0] >= 0 && rows[entries - 1] < m,
           "valid rows, in order");
    for (int row = 0; row <= m; ++row)
      offsets[row] = static_cast<int>(std::lower_bound(rows, rows + entries, row) - rows);
  });
  return CUSPARSE_STATUS_SUCCESS;
}

cusparseStatus_t cusparseXcsr2coo(cusparseHandle_t handle, const int* offsets, int entries, int m, int* rows,
                                  cusparseIndexBase_t /*base*/) {
  enqueue(handle_of(handle).stream, [=] {
    expect_offsets(offsets, m, entries);
    for (int row = 0; row < m; ++row) std::fill(rows + offsets[row], rows + offsets[row + 1], row);
  });
  return CUSPARSE_STATUS_SUCCESS;
}

cusparseStatus_t cusparseSpMV_bufferSize(cusparseHandle_t, cusparseOperation_t, const void*,
                                         cusparseConstSpMatDescr_t, cusparseConstDnVecDescr_t, const void*,
                                         cusparseDnVecDescr_t, cudaDataType, cusparseSpMVAlg_t,
                                         size_t* bytes) {
  *bytes = kWorkBytes;
  return CUSPARSE_STATUS_SUCCESS;
}

cusparseStatus_t cusparseSpMM_bufferSize(cusparseHandle_t, cusparseOperation_t, cusparseOperation_t,
                                         const void*, cusparseConstSpMatDescr_t, cusparseConstDnMatDescr_t,
                                         const void*, cusparseDnMatDescr_t, cudaDataType, cusparseSpMMAlg_t,
                                         size_t* bytes) {
  *bytes = kWorkBytes;
  return CUSPARSE_STATUS_SUCCESS;
}

cusparseStatus_t cusparseSpMV(cusparseHandle_t handle, cusparseOperation_t, const void* alpha,
                              cusparseConstSpMatDescr_t a, cusparseConstDnVecDescr_t x, const void* beta,
                              cusparseDnVecDescr_t y, cudaDataType, cusparseSpMVAlg_t, void* work) {
  return multiply(handle, alpha, a, dense_of(x), beta, dense_of(y), work);
}

cusparseStatus_t cusparseSpMM(cusparseHandle_t handle, cusparseOperation_t, cusparseOperation_t,
                              const void* alpha, cusparseConstSpMatDescr_t a, cusparseConstDnMatDescr_t x,
                              const void* beta, cusparseDnMatDescr_t y, cudaDataType, cusparseSpMMAlg_t,
                              void* work) {
  return multiply(handle, alpha, a, dense_of(x), beta, dense_of(y), work);
}
