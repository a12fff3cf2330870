#include "job/model_store.h"

#include "base/text.h"
#include "headrace/engine.h"
#include "io/locate/discovery.h"
#include "io/output/destination.h"
#include "io/source/file_names.h"
#include "model/file/model_file.h"

namespace headrace {

LoadedModel load_model(Job& job, const std::string& location) {
  if (job.in_memory.models.contains(location)) return {job.in_memory.models.at(location), {}};
  Context& context = job.context;
  const Source source = single_source(context, location);
  const SourceFile file(context, source);
  // Check the format before the size, so that a user who passes data in place of a model is told so.
  const std::string head = file.head(64);
  check_model_prefix(std::as_bytes(std::span(head)), source.name);
  context.budget().expect(2 * source.size() + kOrdinaryJobBytes / 2);
  Reservation memory = context.budget().reserve(source.size(), "the model");
  const Reservation reading = context.budget().reserve(source.size(), "reading the model");
  const Pages<std::byte> bytes(source.size());
  return {decode_model(bytes.span().first(file.read(0, bytes.span())), source.name), std::move(memory)};
}

void save_model(const Context& context, const Model& model, const std::string& location) {
  Destination destination(context, location);
  encode_model(model, [&](ByteView bytes) { destination.append(bytes); });
  context.check_cancelled();
  destination.commit();
}

void check_model_name(const std::string& location) {
  if (!location.empty() && location != "-" && !has_table_ending(location)) return;
  throw Error(ErrorKind::kUsage, "bad_output",
              formatted("[-o]: {} is no name for a model"_msg, quote(display_name(location))),
              "train writes a model file, such as model.hrm. For predictions, use [`headrace predict`]."_msg);
}

ModelHandle read_model(const std::string& location, const RunOptions& run, const Observer& observer) {
  return run_guarded([&] {
    Job job(run, observer, {.inputs = {location}}, /*uses_cache=*/false);
    return load_model(job, location).model;
  });
}

void write_model(const Model& model, const std::string& location, const RunOptions& run, const Observer& observer) {
  run_guarded([&] {
    check_model_name(location);
    const Job job(run, observer, {.outputs = {{"[-o]"_msg, location}}}, /*uses_cache=*/false);
    save_model(job.context, model, location);
  });
}

ModelHandle model_from_bytes(std::string_view bytes) {
  return run_guarded([&] { return decode_model(std::as_bytes(std::span(bytes)), "the model"); });
}

std::string model_to_bytes(const Model& model) {
  std::string bytes;
  encode_model(model, [&](ByteView piece) { bytes.append(reinterpret_cast<const char*>(piece.data()), piece.size()); });
  return bytes;
}

}  // namespace headrace
