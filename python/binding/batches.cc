#include "headrace/batches.h"

#include "binding.h"

namespace headrace::python {
namespace {

nb::list list_of(const std::vector<std::string>& texts) {
  nb::list list;
  for (const std::string& text : texts) list.append(lenient_str(text));
  return list;
}

nb::dict dict_of(const std::vector<CodedFeature>& features) {
  nb::dict sizes;
  for (const CodedFeature& feature : features) sizes[lenient_str(feature.name)] = feature.size;
  return sizes;
}

/// NumPy arrays that own the rows between them.
nb::object arrays_of(FeatureRows moved, const BatchLayout& layout) {
  auto* rows = new FeatureRows(std::move(moved));
  const nb::capsule owner(rows, [](void* pointer) noexcept { delete static_cast<FeatureRows*>(pointer); });
  const auto array = [&]<class T>(T* items, std::initializer_list<size_t> shape) {
    return nb::ndarray<nb::numpy, T>(items, shape, owner).cast();
  };
  const auto vector = [&](auto& items) { return array(items.data(), {items.size()}); };
  nb::list sparse;
  for (SparseRows& feature : rows->sparse)
    sparse.append(nb::make_tuple(vector(feature.codes), vector(feature.offsets), vector(feature.values)));
  return nb::make_tuple(array(rows->dense.get(), {rows->rows, layout.dense.size()}),
                        array(rows->categories.get(), {rows->rows, layout.categories.size()}), sparse,
                        rows->labels.empty() ? nb::none() : vector(rows->labels), vector(rows->weights));
}

struct BatchSource {
  std::unique_ptr<Batches> batches;
  Watch& watch;
  uint32_t batch_size;
  uint32_t world_size;
};

}  // namespace

void bind_batches(nb::module_& module) {
  nb::class_<BatchSource>(module, "Batches")
      .def(
          "__init__",
          [](BatchSource* self, const Request& request, Watch& watch) {
            BatchOptions options;
            request.apply(batches_command(options));
            auto batches = unlocked([&] { return std::make_unique<Batches>(options, watch.observer()); });
            new (self) BatchSource{std::move(batches), watch, options.batch_size, options.world_size};
          },
          nb::keep_alive<1, 3>())
      .def_ro("batch_size", &BatchSource::batch_size)
      .def_ro("world_size", &BatchSource::world_size)
      .def("layout",
           [](const BatchSource& source) {
             const BatchLayout& layout = source.batches->layout();
             return nb::make_tuple(layout.rows, list_of(layout.dense), dict_of(layout.categories),
                                   dict_of(layout.sparse), list_of(layout.target.classes),
                                   layout.target.task == Task::kMulticlass, layout.all_rows);
           })
      .def(
          "run",
          [](BatchSource& source, std::optional<uint64_t> epoch) {
            const auto post = [&](FeatureRows rows) {
              source.watch.send("rows", [&] { return arrays_of(std::move(rows), source.batches->layout()); });
            };
            unlocked([&] { source.batches->run(epoch, post); });
          },
          nb::arg().none());
}

}  // namespace headrace::python
