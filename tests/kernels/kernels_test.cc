#include <numeric>

#include "base/random.h"
#include "kernels/block_codec.h"
#include "kernels/precision.h"
#include "kernels/simd/vector_kernels.h"
#include "prep/vocabulary.h"
#include "runtime/os/pages.h"
#include "support.h"

namespace headrace {
namespace {

using Floats = std::vector<float>;
using Words = std::vector<uint32_t>;

/// Tests every instruction set, at lengths that end in a whole vector and in a partial one.
class KernelsMatchReference : public testing::TestWithParam<std::tuple<const Kernels*, size_t>> {
 protected:
  template <class T>
  std::vector<T> generate(auto make, size_t size = 0) {
    std::vector<T> values(size > 0 ? size : count);
    for (T& value : values) value = static_cast<T>(make());
    return values;
  }
  Floats floats(double scale, size_t size = 0) {
    return generate<float>([&] { return (random.unit() * 2 - 1) * scale; }, size);
  }
  std::vector<double> awkward_numbers() {
    const std::vector<double> odd{NAN, INFINITY, -INFINITY, -0.0, 1e308, -1e308, 1e-320, 4095.99999, 1.7e9 + 0.25};
    return generate<double>(
        [&] { return random.below(3) == 0 ? odd[random.below(odd.size())] : (random.unit() - 0.5) * 1e4; });
  }
  std::vector<double> canonical_numbers() {
    std::vector<double> numbers = awkward_numbers();
    reference.canonicalise(numbers.data(), count);
    return numbers;
  }
  /// Runs `body` on a copy of `output` with each table, and compares the results.
  template <class T>
  void expect_same(const std::vector<T>& output, const auto& body, double tolerance = 0) {
    std::vector<T> wanted = output;
    std::vector<T> got = output;
    body(reference, wanted.data());
    body(kernels, got.data());
    for (size_t i = 0; i < wanted.size(); ++i) {
      const auto value = static_cast<double>(wanted[i]);
      if (std::isnan(value)) {
        ASSERT_TRUE(std::isnan(static_cast<double>(got[i]))) << i;
      } else {
        ASSERT_NEAR(static_cast<double>(got[i]), value, tolerance * (1 + std::abs(value))) << i;
      }
    }
  }
  /// Compares the results of a kernel that takes `starts`: first in order, and then with its whole runs in reverse.
  template <class T>
  void expect_placed(const auto& body, double tolerance = 0) {
    Words reversed;
    for (size_t run = count / kGranule; run > 0; --run) reversed.push_back((run - 1) * kGranule);
    reversed.push_back(count / kGranule * kGranule);
    for (const uint32_t* starts : {static_cast<uint32_t*>(nullptr), reversed.data()}) {
      expect_same(
          std::vector<T>(count),
          [&](const Kernels& k, T* out) {
            const Pages<T> aligned(count);
            body(k, starts, aligned.data());
            k.finish_scatter();
            std::ranges::copy(aligned.span(), out);
          },
          tolerance);
    }
  }

  const Kernels& reference = reference_kernels();
  const Kernels& kernels = *std::get<0>(GetParam());
  const size_t count = std::get<1>(GetParam());
  Random random{count};
};

TEST_P(KernelsMatchReference, OnNumbers) {
  expect_same(awkward_numbers(), [&](const Kernels& k, double* out) { k.canonicalise(out, count); });
  const std::vector<double> numbers = canonical_numbers();
  expect_same(Words(count), [&](const Kernels& k, uint32_t* out) { k.hash_numbers(numbers.data(), count, out); });
  std::vector<std::vector<double>> columns{numbers};
  for (const double last : {1.0, 0.5, 0.1, 0x1p24 + 1, -0x1p24 - 1, 0x1p30, kMissingNumber})
    columns.emplace_back(count, 3).back() = last;
  for (const std::vector<double>& column : columns) {
    const auto summary = [&](const Kernels& k) {
      const NumberRange range = k.range(column.data(), count);
      return std::tuple(range.min, range.max, range.missing, range.whole, range.fits_float);
    };
    EXPECT_EQ(summary(kernels), summary(reference));
  }
  std::vector<int16_t> levels = generate<int16_t>([&] { return random.below(3) > 0; });
  const auto present = static_cast<size_t>(std::ranges::count(levels, 1));
  expect_same(numbers, [&](const Kernels& k, double* out) { k.spread_numbers(levels.data(), count, present, out); });
  expect_same(generate<uint32_t>([&] { return random.below(1000) + 1; }),
              [&](const Kernels& k, uint32_t* out) { k.spread_hashes(levels.data(), count, present, out); });
}

TEST_P(KernelsMatchReference, OnStandardisingEveryEncoding) {
  const NumberScale scale{3, 0.01, -20, 3e7, 0.5F, 7, 0.8F, 0.1F};
  std::vector<std::vector<double>> columns{canonical_numbers(), std::vector<double>(count, NAN)};
  for (const double most : {200.0, 6e4, 2e9})
    columns.push_back(generate<double>([&] { return random.below(9) == 0 ? NAN : std::floor(random.unit() * most); }));
  columns.push_back(generate<double>([&] { return static_cast<float>(random.unit() * 100 - 50); }));
  for (const std::vector<double>& numbers : columns) {
    Bytes packed;
    pack_block(kernels, {count, {{Encoding::kDouble, 0, numbers.data()}}}, packed);
    Block block;
    unpack_block(packed, block);
    for (size_t term = 0; term < 3; ++term) {
      expect_placed<float>(
          [&](const Kernels& k, const uint32_t* starts, float* out) {
            std::array<float*, 3> terms{nullptr, nullptr, nullptr};
            const Pages<float> spare(count);
            terms[0] = spare.data();
            terms.at(term) = out;
            k.standardise(block.columns.at(0), count, scale, starts, terms[0], terms[1], terms[2]);
          },
          1e-6);
    }
  }
}

TEST_P(KernelsMatchReference, AndBlocksLoseNothing) {
  for (const double spread : {0.0, 1.0, 254.0, 255.0, 65534.0, 65535.0, 2147483646.0, 2147483647.0, 1e15}) {
    for (const double base : {-7.0, 0.5, 1.7e9 + 1}) {
      std::vector<double> numbers =
          generate<double>([&] { return random.below(9) == 0 ? NAN : base + random.below(2) * spread; });
      Bytes packed;
      pack_block(kernels, {count, {{Encoding::kDouble, 0, numbers.data()}}}, packed);
      Block block;
      unpack_block(packed, block);
      expect_same(numbers, [&](const Kernels& k, double* out) {
        if (&k == &kernels) k.widen(block.columns.at(0), count, out);
      });
    }
  }
}

TEST_P(KernelsMatchReference, OnCategories) {
  for (const uint32_t size : {1U, 20U, 300U}) {
    Words keys(size);
    std::iota(keys.begin(), keys.end(), 1);
    std::ranges::transform(keys, keys.begin(), mix32);
    std::ranges::sort(keys);
    const Vocabulary vocabulary = Vocabulary::of(keys);
    const Words hashes = generate<uint32_t>([&] { return mix32(random.below(size + 5)); });
    expect_placed<uint32_t>([&](const Kernels& k, const uint32_t* starts, uint32_t* out) {
      k.exact_slots(hashes.data(), count, vocabulary.view(), starts, out);
    });
    expect_placed<uint32_t>([&](const Kernels& k, const uint32_t* starts, uint32_t* out) {
      k.hashed_slots(hashes.data(), count, 100'003, 0xf, starts, out);
    });
    expect_placed<uint32_t>(
        [&](const Kernels& k, const uint32_t* starts, uint32_t* out) { k.scatter(hashes.data(), count, starts, out); });
    expect_same(Words(2 * count, 5),
                [&](const Kernels& k, uint32_t* out) { k.hash_cells(hashes.data(), count, 77, out, out + count); });
    Words known(64);
    for (const uint32_t key : keys) known[key % 64] = key;
    for (const uint32_t ceiling : {UINT32_MAX, UINT32_MAX / 5}) {
      expect_same(Words(count + 66), [&](const Kernels& k, uint32_t* out) {
        const Sifted sifted = k.sift(hashes.data(), count, ceiling, known.data(), 63, out + 2);
        std::fill(out + 2 + sifted.kept, out + count + 66, 0);
        out[0] = static_cast<uint32_t>(sifted.kept);
        out[1] = static_cast<uint32_t>(sifted.missing);
      });
    }
  }
}

TEST_P(KernelsMatchReference, OnTakingRows) {
  const Words cells = generate<uint32_t>([&] { return static_cast<uint32_t>(random.next()); });
  for (const uint32_t percent : {10, 55, 80, 100}) {
    std::vector<uint16_t> rows;
    for (size_t row = 0; row < count; ++row) {
      if (random.below(100) < percent) rows.push_back(static_cast<uint16_t>(row));
    }
    expect_same(Words(count), [&](const Kernels& k, uint32_t* out) { k.take_words(cells.data(), count, rows, out); });
  }
}

TEST_P(KernelsMatchReference, OnLinearSteps) {
  const Floats cells = floats(2, 7 * count);
  const DenseView dense{cells.data(), count, 7, count};
  const Floats gradients = floats(1);
  for (const size_t size : {14, 20'000}) {
    const Floats weights = floats(1, 2 * size);
    const Words slots = generate<uint32_t>([&] { return random.below(size); });
    expect_same(floats(1), [&](const Kernels& k, float* out) { k.dense_margins(dense, weights.data(), 2, out); }, 1e-5);
    expect_same(floats(1), [&](const Kernels& k, float* out) {
      k.table_margins(slots.data(), count, weights.data(), 2, size, out);
    });
    expect_same(Words(count, 9), [&](const Kernels& k, uint32_t* out) {
      k.add_table_fixed(slots.data(), count, reinterpret_cast<const Weight*>(weights.data()), out);
    });
    expect_same(
        Floats(2 * size, 1),
        [&](const Kernels& k, float* out) {
          k.table_update(slots.data(), count, slots.size() - count, gradients.data(), 0.1F, 2,
                         reinterpret_cast<Weight*>(out));
        },
        1e-5);
  }
  const auto values = generate<SparseValue>(
      [&] { return SparseValue{static_cast<uint32_t>(random.below(100)), static_cast<float>(random.unit())}; });
  expect_same(Words(2 * count), [&](const Kernels& k, uint32_t* out) {
    Words slots(2 * count + kGranule);
    Floats amounts(slots.size());
    const SlotAmounts all{slots.data(), amounts.data(), slots.size()};
    k.scale_values(values.data(), count, 3, all.slots, all.amounts);
    const size_t low = k.split_amounts(all.slice(0, count), 30, all.slice(count, count));
    for (size_t i = 0; i < count; ++i) {
      const size_t place = i < low ? i : count + i - low;
      out[2 * i] = slots[place];
      out[2 * i + 1] = std::bit_cast<uint32_t>(amounts[place]);
    }
  });
  expect_same(Floats(7), [&](const Kernels& k, float* out) { k.dense_gradients(dense, gradients.data(), out); }, 1e-4);
  expect_same(Words(count, 9), [&, margins = floats(2000)](const Kernels& k, uint32_t* out) {
    k.add_fixed(Floats(margins).data(), count, out);
  });
  expect_same(
      generate<float>([&] { return -100 * random.unit(); }),
      [&](const Kernels& k, float* out) { k.exponentiate(out, count); }, 1e-6);
  const Floats labels = generate<float>([&] { return random.below(2); });
  expect_same(
      Floats(count + 1),
      [&, margins = floats(30), weights = Floats(count, 1.5F)](const Kernels& k, float* out) {
        out[count] = static_cast<float>(k.logistic(margins.data(), labels.data(), weights.data(), count, out));
      },
      1e-5);
}

/// Calls `check(a, b)` with matrices in each layout, whose sizes leave parts of tiles, panels and blocks over.
void for_each_product(size_t columns, const Floats& cells, const auto& check) {
  const auto view = [&](size_t first, size_t height, size_t width, bool is_transposed) {
    return is_transposed ? MatrixView::of(cells.data() + first, width, height).transposed()
                         : MatrixView::of(cells.data() + first, height, width);
  };
  for (const auto& [rows, inner] : {std::pair<size_t, size_t>(7, 5), {1, 1}, {35, 1}, {35, 67}, {29, 515}}) {
    for (const int layout : {0, 1, 2, 3})
      check(view(0, rows, inner, layout % 2 == 1), view(3, inner, columns, layout >= 2));
  }
}

TEST_P(KernelsMatchReference, OnProducts) {
  const size_t columns = count % 100;
  // These sums are exact in any order, and most of the cells change when they are rounded to bf16.
  const Floats cells = generate<float>([&] { return random.below(3) == 0 ? 256 + random.below(8) : 0; }, 60'000);
  Floats rounded = cells;
  for (float& cell : rounded) cell = from_bf16(to_bf16(cell));
  const auto of_rounded = [&](MatrixView matrix) {
    matrix.data = rounded.data() + (matrix.data - cells.data());
    return matrix;
  };
  std::vector<std::byte> scratch;
  for_each_product(columns, cells, [&](const MatrixView& a, const MatrixView& b) {
    const Floats start(a.rows * (columns + 1), 2);
    expect_same(start, [&](const Kernels& k, float* out) { k.multiply(a, b, out, columns + 1); });
    expect_same(start, [&](const Kernels& k, float* out) {
      if (k.multiply_bf16 != nullptr) return k.multiply_bf16(a, b, out, columns + 1, scratch);
      k.multiply(of_rounded(a), of_rounded(b), out, columns + 1);
    });
  });
}

TEST_P(KernelsMatchReference, OnCentres) {
  constexpr size_t kInner = 5;
  const Floats right = floats(1, kInner * count);
  for (const size_t centres : {1, 4, 7, 8, 16, 17}) {
    const Floats left = floats(1, centres * kInner);
    const Floats scores = floats(1, centres * count);
    expect_same(
        Floats(2 * count),
        [&](const Kernels& k, float* out) {
          Words best(count);
          k.nearest(MatrixView::of(scores.data(), centres, count), {right.data(), count, kInner, count}, left.data(),
                    best.data(), out);
          std::ranges::copy(best, out + count);
        },
        1e-5);
  }
  expect_same(
      Floats(3 * count, 0.5F),
      [&](const Kernels& k, float* out) {
        k.adam({.scale = 0.5F, .l2 = 0.1F, .rate = 0.01F}, right.data(), count, out, out + count, out + 2 * count);
      },
      1e-6);
}

INSTANTIATE_TEST_SUITE_P(All, KernelsMatchReference,
                         testing::Combine(testing::ValuesIn(all_vector_kernels()), testing::Values(1, 37, 46, 1024)));

}  // namespace
}  // namespace headrace
