#include "kernels/onednn.h"

#include <oneapi/dnnl/dnnl.h>

#include <algorithm>
#include <array>
#include <map>
#include <stdexcept>

#include "base/format.h"
#include "kernels/kernels.h"
#include "runtime/os/shared_library.h"

namespace headrace {
namespace {

struct Api {
  SharedLibrary library{"libdnnl.so.3"};
  HEADRACE_IMPORT(dnnl_version);
  HEADRACE_IMPORT(dnnl_engine_create);
  HEADRACE_IMPORT(dnnl_engine_destroy);
  HEADRACE_IMPORT(dnnl_stream_create);
  HEADRACE_IMPORT(dnnl_stream_destroy);
  HEADRACE_IMPORT(dnnl_memory_desc_create_with_strides);
  HEADRACE_IMPORT(dnnl_memory_desc_destroy);
  HEADRACE_IMPORT(dnnl_memory_create);
  HEADRACE_IMPORT(dnnl_memory_destroy);
  HEADRACE_IMPORT(dnnl_memory_set_data_handle);
  HEADRACE_IMPORT(dnnl_post_ops_create);
  HEADRACE_IMPORT(dnnl_post_ops_destroy);
  HEADRACE_IMPORT(dnnl_post_ops_append_sum);
  HEADRACE_IMPORT(dnnl_primitive_attr_create);
  HEADRACE_IMPORT(dnnl_primitive_attr_destroy);
  HEADRACE_IMPORT(dnnl_primitive_attr_set_post_ops);
  HEADRACE_IMPORT(dnnl_primitive_attr_set_scratchpad_mode);
  HEADRACE_IMPORT(dnnl_matmul_primitive_desc_create);
  HEADRACE_IMPORT(dnnl_primitive_desc_destroy);
  HEADRACE_IMPORT(dnnl_primitive_desc_query_md);
  HEADRACE_IMPORT(dnnl_primitive_create);
  HEADRACE_IMPORT(dnnl_primitive_destroy);
  HEADRACE_IMPORT(dnnl_primitive_execute);
  HEADRACE_IMPORT(dnnl_get_effective_cpu_isa);
  void (*set_threads)(int) = library.function<void(int)>("omp_set_num_threads");
};

const Api& api() {
  static const Api kApi;
  return kApi;
}

void check(dnnl_status_t status) {
  if (status == dnnl_out_of_memory) throw std::bad_alloc();
  if (status != dnnl_success)
    throw std::runtime_error(formatted("oneDNN failed with status {}", static_cast<int>(status)));
}

template <class Object>
using Owned = std::shared_ptr<Object>;

template <class Object>
Owned<Object> create(dnnl_status_t (*destroy)(Object*), auto make, auto... arguments) {
  Object* object = nullptr;
  check(make(&object, arguments...));
  return {object, destroy};
}

class OneDnnMultiplier final : public Multiplier {
 public:
  OneDnnMultiplier(Precision precision, bool is_native)
      : precision_(precision),
        type_(is_native ? dnnl_bf16 : dnnl_f32),
        engine_(create(api().dnnl_engine_destroy, api().dnnl_engine_create, dnnl_cpu, size_t{0})),
        stream_(create(api().dnnl_stream_destroy, api().dnnl_stream_create, engine_.get(),
                       unsigned{dnnl_stream_in_order})) {}

  void multiply(const MatrixView& a, const MatrixView& b, float* out, bool adds) override {
    api().set_threads(1);
    Product& product = products_[{a.rows, a.columns, b.columns, a.row_step, b.row_step, adds ? 1U : 0U}];
    if (!product.primitive) product = make_product(a, b, adds);
    const std::array<void*, 3> data{operand(a, buffers_[0]), operand(b, buffers_[1]), out};
    std::array<dnnl_exec_arg_t, 4> arguments{
        {{DNNL_ARG_SRC}, {DNNL_ARG_WEIGHTS}, {DNNL_ARG_DST}, {DNNL_ARG_SCRATCHPAD}}};
    for (size_t i = 0; i < arguments.size(); ++i) {
      arguments.at(i).memory = product.memories.at(i).get();
      if (i < data.size()) check(api().dnnl_memory_set_data_handle(arguments.at(i).memory, data.at(i)));
    }
    check(api().dnnl_primitive_execute(product.primitive.get(), stream_.get(), arguments.size(), arguments.data()));
  }

 private:
  struct Product {
    Owned<dnnl_primitive> primitive;
    std::array<Owned<dnnl_memory>, 4> memories;
  };

  void* operand(const MatrixView& matrix, std::vector<uint32_t>& buffer) const {
    if (precision_ == Precision::kFp32) return const_cast<float*>(matrix.data);
    const size_t size = matrix.rows * matrix.columns;
    buffer.resize(std::max(buffer.size(), size));
    if (type_ == dnnl_bf16) {
      vector_kernels().round_to_bf16(matrix.data, size, reinterpret_cast<uint16_t*>(buffer.data()));
    } else if (precision_ == Precision::kFp16) {
      std::transform(matrix.data, matrix.data + size, buffer.data(),
                     [](float x) { return std::bit_cast<uint32_t>(from_fp16(to_fp16(x))); });
    } else {
      std::transform(matrix.data, matrix.data + size, buffer.data(),
                     [](float x) { return uint32_t{to_bf16(x)} << 16; });
    }
    return buffer.data();
  }

  [[nodiscard]] Product make_product(const MatrixView& a, const MatrixView& b, bool adds) const {
    const auto describe = [](const MatrixView& matrix, dnnl_data_type_t type) {
      const std::array<dnnl_dim_t, DNNL_MAX_NDIMS> sizes{static_cast<dnnl_dim_t>(matrix.rows),
                                                         static_cast<dnnl_dim_t>(matrix.columns)};
      const std::array<dnnl_dim_t, DNNL_MAX_NDIMS> steps{static_cast<dnnl_dim_t>(matrix.row_step),
                                                         static_cast<dnnl_dim_t>(matrix.column_step)};
      return create(api().dnnl_memory_desc_destroy, api().dnnl_memory_desc_create_with_strides, 2, sizes.data(), type,
                    steps.data());
    };
    const std::array operands{describe(a, type_), describe(b, type_),
                              describe(MatrixView::of(nullptr, a.rows, b.columns), dnnl_f32)};
    const auto attributes = create(api().dnnl_primitive_attr_destroy, api().dnnl_primitive_attr_create);
    const auto steps = create(api().dnnl_post_ops_destroy, api().dnnl_post_ops_create);
    if (adds) check(api().dnnl_post_ops_append_sum(steps.get(), 1, 0, dnnl_data_type_undef));
    check(api().dnnl_primitive_attr_set_post_ops(attributes.get(), steps.get()));
    // The library's own scratchpad belongs to the thread that made the primitive.
    check(api().dnnl_primitive_attr_set_scratchpad_mode(attributes.get(), dnnl_scratchpad_mode_user));
    const auto plan = create(api().dnnl_primitive_desc_destroy, api().dnnl_matmul_primitive_desc_create, engine_.get(),
                             operands[0].get(), operands[1].get(), nullptr, operands[2].get(), attributes.get());
    Product product{create(api().dnnl_primitive_destroy, api().dnnl_primitive_create, plan.get())};
    for (size_t i = 0; i < operands.size(); ++i)
      product.memories.at(i) =
          create(api().dnnl_memory_destroy, api().dnnl_memory_create, operands.at(i).get(), engine_.get(), nullptr);
    product.memories[3] = create(api().dnnl_memory_destroy, api().dnnl_memory_create,
                                 api().dnnl_primitive_desc_query_md(plan.get(), dnnl_query_scratchpad_md, 0),
                                 engine_.get(), DNNL_MEMORY_ALLOCATE);  // NOLINT(performance-no-int-to-ptr)
    return product;
  }

  const Precision precision_;
  const dnnl_data_type_t type_;
  const Owned<dnnl_engine> engine_;
  const Owned<dnnl_stream> stream_;
  std::map<std::array<size_t, 6>, Product> products_;
  std::array<std::vector<uint32_t>, 2> buffers_;
};

/// Returns whether a multiplier gets small products right, in each of the layouts that training uses.
bool passes_check(Multiplier& multiplier) {
  constexpr size_t kRows = 16;
  constexpr size_t kInner = 23;
  std::array<float, kRows * kInner> values{};
  for (size_t i = 0; i < values.size(); ++i) values.at(i) = static_cast<float>(i * 7 % 11);  // Exact in bf16.
  const auto view = [&](size_t rows, size_t columns, bool is_turned) {
    return is_turned ? MatrixView::of(values.data(), columns, rows).transposed()
                     : MatrixView::of(values.data(), rows, columns);
  };
  for (size_t variant = 0; variant < 6; ++variant) {
    const MatrixView a = view(kRows, kInner, variant % 3 == 1);
    const MatrixView b = view(kInner, variant < 3 ? 1 : kRows, variant % 3 == 2);
    std::vector<float> out(a.rows * b.columns, 1);
    multiplier.multiply(a, b, out.data(), true);
    for (size_t i = 0; i < out.size() * kInner; ++i) {
      const size_t cell = i / kInner;
      out[cell] -= a.data[cell / b.columns * a.row_step + i % kInner * a.column_step] *
                   b.data[i % kInner * b.row_step + cell % b.columns * b.column_step];
    }
    if (std::ranges::count(out, 1.0F) != std::ssize(out)) return false;
  }
  return true;
}

}  // namespace

std::string onednn_version() {
  const dnnl_version_t* version = api().dnnl_version();
  return formatted("{}.{}.{}", version->major, version->minor, version->patch);
}

bool has_native_bf16() {
  static const bool kWorks = [] {
    constexpr unsigned kWanted = dnnl_cpu_isa_avx512_core_bf16;
    if ((static_cast<unsigned>(api().dnnl_get_effective_cpu_isa()) & kWanted) != kWanted) return false;
    try {
      OneDnnMultiplier native(Precision::kBf16, true);
      return passes_check(native);
    } catch (const std::runtime_error&) {
      return false;
    }
  }();
  return kWorks;
}

MultiplierFactory onednn_multipliers(Precision precision) {
  return [precision] {
    return std::make_unique<OneDnnMultiplier>(precision, precision == Precision::kBf16 && has_native_bf16());
  };
}

}  // namespace headrace
