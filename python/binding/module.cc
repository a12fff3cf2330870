#include <nanobind/stl/string_view.h>

#include "base/mentions.h"
#include "binding.h"
#include "headrace/engine.h"
#include "report/report.h"
#include "runtime/errors.h"

namespace headrace::python {
namespace {

void raise(const Error& error) {
  const nb::object exception =
      nb::module_::import_("headrace._errors")
          .attr("from_engine")(static_cast<int>(error.kind()), error.code(), lenient_str(error.marked()));
  PyErr_SetObject(exception.type().ptr(), exception.ptr());
}

/// Returns a marked message without its marks, and its mentions as the error of --json has them.
nb::object read_marks(const nb::bytes& bytes) {
  const std::string marked = text_of(bytes);
  nb::list mentions;
  for (const Mention& found : mentions_in(marked)) {
    nb::dict fields;
    fields["kind"] = found.kind == Mention::Kind::kOption ? "option" : "command";
    fields["name"] = found.name;
    fields["value"] = nb::cast(found.value);
    fields["start"] = found.start;
    fields["end"] = found.end;
    mentions.append(fields);
  }
  return nb::make_tuple(without_marks(marked), mentions);
}

void translate(const std::exception_ptr& failure, void* /*payload*/) {
  try {
    std::rethrow_exception(failure);
  } catch (const Error& error) {
    raise(error);
  } catch (const std::exception& error) {
    raise(internal_fault(error));
  }
}

}  // namespace

Watch::Watch() {
  observer_.cancel = &cancel;
  observer_.on_warning = [this](const Warning& warning) {
    send("warning", [&] { return nb::make_tuple(warning.code, lenient_str(warning.marked)); });
  };
  observer_.on_progress = [this](const Progress& progress) {
    send("progress", [&] { return nb::make_tuple(progress.fraction, to_text(progress, 0), to_text(progress, 24)); });
  };
}

void Watch::send(const char* kind, const std::function<nb::object()>& make) {
  const nb::gil_scoped_acquire lock;
  try {
    if (!post.is_none()) post(kind, make());
  } catch (nb::python_error& error) {
    error.discard_as_unraisable("headrace");
    cancel = true;
  }
}

nb::str lenient_str(std::string_view text) {
  // NOLINTNEXTLINE(bugprone-suspicious-stringview-data-usage): the size follows.
  return nb::steal<nb::str>(PyUnicode_DecodeUTF8(text.data(), std::ssize(text), "backslashreplace"));
}

}  // namespace headrace::python

NB_MODULE(_engine, module) {         // NOLINT(performance-unnecessary-value-param)
  using namespace headrace::python;  // NOLINT(google-build-using-namespace)
  nb::set_leak_warnings(false);      // A notebook's variables may well outlive the interpreter.
  nb::register_exception_translator(translate);
  module.def("version", headrace::version);
  module.def("shut_down", headrace::shut_down);
  module.def("read_marks", read_marks);
  module.def("mention", headrace::mention);
  nb::class_<Watch>(module, "Watch")
      .def(nb::init<>())
      .def_rw("post", &Watch::post, nb::arg().none())
      .def_prop_rw(
          "cancel", [](const Watch& watch) { return watch.cancel.load(); },
          [](Watch& watch, bool cancel) { watch.cancel = cancel; });
  bind_commands(module);
  bind_batches(module);
  bind_cluster(module);
  bind_function_cache(module);
  bind_access_log(module);
}
