// The native half of the Python package. It only converts: python/headrace/ holds the rest.
#pragma once

#include <nanobind/nanobind.h>
#include <nanobind/ndarray.h>
#include <nanobind/stl/map.h>
#include <nanobind/stl/optional.h>
#include <nanobind/stl/pair.h>
#include <nanobind/stl/string.h>
#include <nanobind/stl/tuple.h>
#include <nanobind/stl/vector.h>

#include <algorithm>
#include <span>

#include "commands/commands.h"
#include "program.h"

namespace headrace::python {

namespace nb = nanobind;

/// Python's side of a job: it sets `cancel`, and `post(kind, value)` gets what happens, on the job's threads.
class Watch {
 public:
  Watch();

  [[nodiscard]] const Observer& observer() const { return observer_; }
  /// Takes the GIL. If Python fails, the job is cancelled.
  void send(const char* kind, const std::function<nb::object()>& make);

  nb::object post = nb::none();
  std::atomic<bool> cancel = false;

 private:
  Observer observer_;
};

struct ModelObject {
  ModelHandle handle;
};

/// A command's options, as Python gave them.
struct Request {
  std::vector<std::tuple<std::string, nb::bytes, bool>> settings;  ///< Each is a Setting, with the option's name.
  nb::bytes job_file;
  std::map<std::string, std::tuple<nb::capsule, bool, std::vector<nb::bytes>>> tables;  ///< As in LentTable.
  std::map<std::string, ModelObject> models;

  /// Sets the command's options, and returns the names of those that are set.
  std::set<std::string> apply(const Command& command) const;  // NOLINT(modernize-use-nodiscard)
};

/// Paths need not be UTF-8, so they cross as bytes.
[[nodiscard]] inline std::string text_of(const nb::bytes& bytes) { return {bytes.c_str(), bytes.size()}; }
/// Text from the data need not be UTF-8 either, so invalid bytes become escapes.
[[nodiscard]] nb::str lenient_str(std::string_view text);

/// The bytes of any object with a contiguous buffer.
class BufferView {
 public:
  explicit BufferView(nb::handle object) {
    if (PyObject_GetBuffer(object.ptr(), &buffer_, PyBUF_SIMPLE) != 0) throw nb::python_error();
  }
  BufferView(const BufferView&) = delete;
  BufferView& operator=(const BufferView&) = delete;
  ~BufferView() { PyBuffer_Release(&buffer_); }

  [[nodiscard]] std::span<const std::byte> bytes() const {
    return {static_cast<const std::byte*>(buffer_.buf), static_cast<size_t>(buffer_.len)};
  }

 private:
  Py_buffer buffer_{};
};

/// `make` takes an address, and returns an object with the methods of `_dask.DaskCluster`.
[[nodiscard]] Connector connector_of(nb::handle make);

/// Runs `body` without the GIL.
auto unlocked(const auto& body) {
  const nb::gil_scoped_release release;
  return body();
}

void bind_commands(nb::module_& module);
void bind_cluster(nb::module_& module);
void bind_batches(nb::module_& module);
void bind_function_cache(nb::module_& module);
void bind_access_log(nb::module_& module);

}  // namespace headrace::python
