// The matrix product with the bf16 instructions of x86 processors: AVX-512 BF16, and AMX.
#include "kernels/simd/vector_kernels.h"

#ifdef __x86_64__

#include <immintrin.h>

#include <array>
#include <atomic>
#include <memory>

#include "runtime/os/machine.h"

#define HEADRACE_WITH_BF16 __attribute__((target("avx512f,avx512bw,avx512bf16,amx-tile,amx-bf16")))

// NOLINTBEGIN(portability-simd-intrinsics): Highway has no AMX.
namespace headrace {
namespace {

// Both kinds of instructions multiply pairs: two bf16 values in 32 bits, which are neighbours along the product's inner
// dimension. The operands are first cut into blocks of 16 by 16 pairs, which is the size of an AMX register.
constexpr size_t kSide = 16;
constexpr size_t kBlockDepth = 2 * kSide;
/// The product is made in squares of two blocks by two.
constexpr size_t kSquareSide = 2 * kSide;

struct alignas(64) Block {
  std::array<std::array<uint32_t, kSide>, kSide> rows;
};

struct alignas(64) Square {
  std::array<std::array<float, kSquareSide>, kSquareSide> rows;
};

/// An array of vectors. std::array would drop the vector type's attributes.
template <size_t kCount>
using Vectors = __m512[kCount];  // NOLINT(modernize-avoid-c-arrays)

constexpr size_t round_up(size_t count, size_t unit) { return (count + unit - 1) / unit * unit; }

constexpr __mmask16 mask_of_cells(size_t first, size_t end) {
  return first >= end ? 0 : (1U << std::min(end - first, kSide)) - 1;
}

/// Loads 16 cells of a matrix whose rows are contiguous. Cells outside the matrix are zero.
HEADRACE_WITH_BF16 inline __m512 load_cells(const MatrixView& matrix, size_t row, size_t column) {
  if (row >= matrix.rows || column >= matrix.columns) return _mm512_setzero_ps();
  return _mm512_maskz_loadu_ps(mask_of_cells(column, matrix.columns), matrix.data + row * matrix.row_step + column);
}

/// Rounds 32 values to bf16, with `low` first.
HEADRACE_WITH_BF16 inline __m512 round_cells(__m512 low, __m512 high) {
  const __m512i first_half = _mm512_castsi256_si512(reinterpret_cast<__m256i>(_mm512_cvtneps_pbh(low)));
  return _mm512_castsi512_ps(_mm512_inserti64x4(first_half, reinterpret_cast<__m256i>(_mm512_cvtneps_pbh(high)), 1));
}

HEADRACE_WITH_BF16 inline void transpose(Vectors<kSide>& rows) {
  const __m512i lower_halves = _mm512_setr_epi32(0, 16, 1, 17, 2, 18, 3, 19, 4, 20, 5, 21, 6, 22, 7, 23);
  const __m512i upper_halves = _mm512_add_epi32(lower_halves, _mm512_set1_epi32(kSide / 2));
  for (size_t round = 1; round < kSide; round *= 2) {
    Vectors<kSide> mixed;
    for (size_t i = 0; i < kSide / 2; ++i) {
      mixed[2 * i] = _mm512_permutex2var_ps(rows[i], lower_halves, rows[i + kSide / 2]);
      mixed[2 * i + 1] = _mm512_permutex2var_ps(rows[i], upper_halves, rows[i + kSide / 2]);
    }
    for (size_t i = 0; i < kSide; ++i) rows[i] = mixed[i];
  }
}

/// Cuts `matrix`, whose columns are the inner dimension, into strips of blocks: one strip for every 16 rows. With
/// `transposes`, each block is transposed, as the right operand needs.
HEADRACE_WITH_BF16 void pack(const MatrixView& matrix, bool transposes, Block* out) {
  const __m512i interleaving = _mm512_set_epi16(31, 15, 30, 14, 29, 13, 28, 12, 27, 11, 26, 10, 25, 9, 24, 8,  //
                                                23, 7, 22, 6, 21, 5, 20, 4, 19, 3, 18, 2, 17, 1, 16, 0);
  const bool has_contiguous_rows = matrix.column_step == 1;
  const MatrixView stored = has_contiguous_rows ? matrix : matrix.transposed();
  for (size_t row = 0; row < round_up(matrix.rows, kSquareSide); row += kSide) {
    for (size_t k = 0; k < matrix.columns; k += kBlockDepth, ++out) {
      Vectors<kSide> pairs;
      if (has_contiguous_rows) {
        for (size_t i = 0; i < kSide; ++i)
          pairs[i] = round_cells(load_cells(stored, row + i, k), load_cells(stored, row + i, k + kSide));
      } else {  // This makes the transposed block.
        for (size_t i = 0; i < kSide; ++i) {
          const __m512 halves = round_cells(load_cells(stored, k + 2 * i, row), load_cells(stored, k + 2 * i + 1, row));
          pairs[i] = _mm512_castsi512_ps(_mm512_permutexvar_epi16(interleaving, _mm512_castps_si512(halves)));
        }
      }
      if (transposes == has_contiguous_rows) transpose(pairs);
      for (size_t i = 0; i < kSide; ++i) _mm512_store_ps(out->rows[i].data(), pairs[i]);
    }
  }
}

// Each of the next two multiplies two strips of `left` by two of `right`. A strip has `length` blocks.

HEADRACE_WITH_BF16 void square_by_avx512(const Block* left, const Block* right, size_t length, Square& out) {
  constexpr size_t kRows = 8;
  for (size_t row = 0; row < kSquareSide; row += kRows) {
    Vectors<2 * kRows> sums{};
    for (size_t b = 0; b < length; ++b) {
      const Block& factors = left[row / kSide * length + b];
      for (size_t k = 0; k < kSide; ++k) {
        const auto first = reinterpret_cast<__m512bh>(_mm512_load_ps(right[b].rows[k].data()));
        const auto second = reinterpret_cast<__m512bh>(_mm512_load_ps(right[length + b].rows[k].data()));
        for (size_t i = 0; i < kRows; ++i) {
          const auto factor =
              reinterpret_cast<__m512bh>(_mm512_set1_epi32(static_cast<int>(factors.rows[row % kSide + i][k])));
          sums[2 * i] = _mm512_dpbf16_ps(sums[2 * i], first, factor);
          sums[2 * i + 1] = _mm512_dpbf16_ps(sums[2 * i + 1], second, factor);
        }
      }
    }
    for (size_t i = 0; i < 2 * kRows; ++i) _mm512_store_ps(&out.rows[row + i / 2][i % 2 * kSide], sums[i]);
  }
}

// Registers 0 to 3 hold the sums, 4 and 5 the left blocks, and 6 and 7 the right ones.
HEADRACE_WITH_BF16 void square_by_amx(const Block* left, const Block* right, size_t length, Square& out) {
  constexpr size_t kBlockRowBytes = kSide * sizeof(uint32_t);
  constexpr size_t kSquareRowBytes = kSquareSide * sizeof(float);
  std::atomic_signal_fence(std::memory_order_seq_cst);  // GCC does not see that these instructions read memory.
  _tile_zero(0);
  _tile_zero(1);
  _tile_zero(2);
  _tile_zero(3);
  for (size_t b = 0; b < length; ++b) {
    _tile_loadd(4, &left[b], kBlockRowBytes);
    _tile_loadd(6, &right[b], kBlockRowBytes);
    _tile_dpbf16ps(0, 4, 6);
    _tile_loadd(7, &right[length + b], kBlockRowBytes);
    _tile_dpbf16ps(1, 4, 7);
    _tile_loadd(5, &left[length + b], kBlockRowBytes);
    _tile_dpbf16ps(2, 5, 6);
    _tile_dpbf16ps(3, 5, 7);
  }
  _tile_stored(0, out.rows[0].data(), kSquareRowBytes);
  _tile_stored(1, &out.rows[0][kSide], kSquareRowBytes);
  _tile_stored(2, out.rows[kSide].data(), kSquareRowBytes);
  _tile_stored(3, &out.rows[kSide][kSide], kSquareRowBytes);
}

/// The operand of the instruction that sizes AMX's registers. It makes all eight the size of a Block.
struct alignas(64) AmxConfiguration {
  uint8_t palette = 1;
  std::array<uint8_t, 15> reserved{};
  std::array<uint16_t, 16> row_bytes{64, 64, 64, 64, 64, 64, 64, 64};
  std::array<uint8_t, 16> rows{kSide, kSide, kSide, kSide, kSide, kSide, kSide, kSide};
};
constexpr AmxConfiguration kAmxConfiguration;

HEADRACE_WITH_BF16 void multiply_blocks(bool uses_amx, const Block* left, const Block* right, size_t length,
                                        size_t rows, size_t columns, float* out, size_t out_step) {
  if (uses_amx) _tile_loadconfig(&kAmxConfiguration);
  Square square;
  for (size_t row = 0; row < rows; row += kSquareSide) {
    for (size_t column = 0; column < columns; column += kSquareSide) {
      const auto make_square = uses_amx ? square_by_amx : square_by_avx512;
      make_square(left + row / kSide * length, right + column / kSide * length, length, square);
      for (size_t c = 0; c < std::min(kSquareSide, columns - column); c += kSide) {
        const __mmask16 mask = mask_of_cells(column + c, columns);
        for (size_t r = 0; r < std::min(kSquareSide, rows - row); ++r) {
          float* cells = out + (row + r) * out_step + column + c;
          const __m512 sum = _mm512_add_ps(_mm512_maskz_loadu_ps(mask, cells), _mm512_load_ps(&square.rows[r][c]));
          _mm512_mask_storeu_ps(cells, mask, sum);
        }
      }
    }
  }
  if (uses_amx) _tile_release();
}

// NOLINTEND(portability-simd-intrinsics)

/// Permission for AMX changes the whole process's signal frames, so it is asked for only when a product needs it.
bool can_use_amx() {
  static const bool kCan = __builtin_cpu_supports("amx-bf16") && request_amx();
  return kCan;
}

template <bool kPrefersAmx>
void multiply_bf16(const MatrixView& a, const MatrixView& b, float* out, size_t out_step,
                   std::vector<std::byte>& scratch) {
  const size_t length = round_up(a.columns, kBlockDepth) / kBlockDepth;
  const size_t left_blocks = round_up(a.rows, kSquareSide) / kSide * length;
  const size_t bytes = (left_blocks + round_up(b.columns, kSquareSide) / kSide * length) * sizeof(Block);
  scratch.resize(std::max(scratch.size(), bytes + alignof(Block)));
  void* start = scratch.data();
  size_t room = scratch.size();
  auto* left = static_cast<Block*>(std::align(alignof(Block), bytes, start, room));
  Block* right = left + left_blocks;
  pack(a, false, left);
  pack(b.transposed(), true, right);
  multiply_blocks(kPrefersAmx && can_use_amx(), left, right, length, a.rows, b.columns, out, out_step);
}

}  // namespace

void detail::add_bf16_kernels(Kernels& kernels, bool prefers_amx) {
  if (!__builtin_cpu_supports("avx512bf16") || !__builtin_cpu_supports("avx512bw")) return;
  kernels.multiply_bf16 = prefers_amx ? multiply_bf16<true> : multiply_bf16<false>;
  kernels.bf16_name = prefers_amx && __builtin_cpu_supports("amx-bf16") ? "AMX" : "AVX-512";
}

}  // namespace headrace

#else

void headrace::detail::add_bf16_kernels(Kernels& /*kernels*/, bool /*prefers_amx*/) {}

#endif
