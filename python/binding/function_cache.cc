#include "commands/function_cache.h"

#include "base/hash.h"
#include "binding.h"
#include "runtime/os/pages.h"

namespace headrace::python {
namespace {

/// A writable NumPy array, or None if the result is damaged.
nb::object read(FunctionCache& cache, uint64_t offset, size_t size) {
  auto* pages = new Pages<std::byte>(size);
  const nb::capsule owner(pages, [](void* pointer) noexcept { delete static_cast<Pages<std::byte>*>(pointer); });
  if (!unlocked([&] { return cache.read(offset, pages->span()); })) return nb::none();
  return nb::ndarray<nb::numpy, uint8_t>(pages->data(), {size}, owner).cast();
}

}  // namespace

void bind_function_cache(nb::module_& module) {
  using Unlocked = nb::call_guard<nb::gil_scoped_release>;
  module.def("digest", [](nb::handle object) {
    const BufferView view(object);
    return digest_bytes(view.bytes()).hex();
  });
  nb::class_<FunctionCache>(module, "FunctionCache")
      .def(
          "__init__",
          [](FunctionCache* self, const Request& request, Watch& watch, bool is_remote) {
            const std::vector<Command> commands = all_commands();
            const Command& stats = *std::ranges::find(commands, "cache stats", &Command::name);
            request.apply(stats);
            unlocked([&] { new (self) FunctionCache(*stats.resources, watch.observer(), is_remote); });
          },
          nb::keep_alive<1, 3>())
      .def("fingerprint",
           [](FunctionCache& cache, const std::vector<nb::bytes>& locations) {
             std::vector<std::string> texts;
             std::ranges::transform(locations, std::back_inserter(texts), text_of);
             return unlocked([&] { return cache.fingerprint(texts); });
           })
      .def("open", &FunctionCache::open, Unlocked())
      .def("write",
           [](FunctionCache& cache, nb::handle object) {
             const BufferView view(object);
             unlocked([&] { cache.write(view.bytes()); });
           })
      .def("finish", &FunctionCache::finish, Unlocked())
      .def("size", &FunctionCache::size)
      .def("read", read)
      .def("verify", &FunctionCache::verify, Unlocked())
      .def("close", &FunctionCache::close, Unlocked());
}

}  // namespace headrace::python
