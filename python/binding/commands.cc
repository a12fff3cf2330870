#include <arrow/c/abi.h>

#include "binding.h"
#include "headrace/engine.h"
#include "model/model.h"
#include "train/learner.h"

namespace headrace::python {
namespace {

constexpr const char* kStreamCapsule = "arrow_array_stream";

/// Moves the stream into a capsule of Arrow's PyCapsule interface.
nb::object capsule_of(ArrowArrayStream* stream) {
  const auto release = [](void* pointer) noexcept {
    const std::unique_ptr<ArrowArrayStream> owned(static_cast<ArrowArrayStream*>(pointer));
    if (owned->release != nullptr) owned->release(owned.get());
  };
  return nb::capsule(new ArrowArrayStream(std::exchange(*stream, {})), kStreamCapsule, release);
}

const char* name_of(Option::Type type) {
  using enum Option::Type;
  switch (type) {
    case kFlag: return "flag";
    case kYesOrNo: return "yes_or_no";
    case kChoice: return "choice";
    case kInteger: return "integer";
    case kNumber: return "number";
    case kNumberOrText: return "number_or_text";
    case kSize: return "size";
    case kDuration: return "duration";
    case kText: return "text";
    case kLabel: return "label";
    case kColumnPair: return "column_pair";
    case kNamedValue: return "named_value";
    case kPath: return "path";
    case kData: return "data";
    case kNamedData: return "named_data";
    case kModel: return "model";
    case kQuery: return "query";
  }
  return "";
}

nb::tuple tag_names(const Option& option) {
  nb::list names;
  for (const auto& [tag, name] : {std::pair(kChangesCache, "changes_cache"),
                                  {kChangesModel, "changes_model"},
                                  {kChangesModelIndirectly, "changes_model_indirectly"},
                                  {kRecorded, "recorded"},
                                  {kAlwaysRecorded, "always_recorded"}}) {
    if (option.has_tag(tag)) names.append(name);
  }
  return nb::tuple(names);
}

/// Returns the fields of `_request.Option` for each of the command's arguments and options.
nb::list describe(const Command& command) {
  nb::list options;
  for (const auto* list : {&command.arguments, &command.options}) {
    for (const Option& option : *list) {
      options.append(nb::make_tuple(option.name, option.placeholder, option.help, name_of(option.type),
                                    option.arity == Option::Arity::kRepeated, nb::tuple(nb::cast(option.choices)),
                                    option.group, tag_names(option)));
    }
  }
  return options;
}

nb::dict describe_commands() {
  BatchOptions batches;
  std::vector<Command> commands = all_commands();
  commands.push_back(batches_command(batches));
  nb::dict described;
  for (const Command& command : commands) {
    if (command.resources != nullptr) described[command.name.c_str()] = describe(command);
  }
  return described;
}

/// Runs a command. If it is given no output, it writes no file: a model is returned, and rows are posted to `watch`.
nb::object run(const std::string& name, const Request& request, Watch& watch, bool streams, nb::handle connect) {
  const std::vector<Command> commands = all_commands();
  const auto command = std::ranges::find(commands, name, &Command::name);
  if (command == commands.end()) throw nb::key_error(name.c_str());
  if (!request.apply(*command).contains("output") && command->output != nullptr) {
    command->output->clear();
    command->resources->in_memory.streams_rows = streams;
    command->resources->in_memory.take_rows = [&](ArrowArrayStream* rows) {
      watch.send("rows", [&] { return capsule_of(rows); });
    };
  }
  command->resources->connect = connector_of(connect);
  const Outcome outcome = unlocked([&] { return command->run(watch.observer()); });
  const bool has_page = outcome.html && (outcome.model || command->output == nullptr || !command->output->empty());
  return nb::make_tuple(outcome.json, lenient_str(outcome.text), lenient_str(has_page ? outcome.html() : ""),
                        outcome.model ? nb::cast(ModelObject{outcome.model}) : nb::none());
}

/// For each learner: its name, whether it needs a target, whether --init can continue it, and each of its parameters
/// with the values that it allows, its default and its meaning.
nb::list describe_learners() {
  nb::list described;
  for (const Learner* learner : learners()) {
    nb::list params;
    for (const ParamSpec& param : learner->params)
      params.append(nb::make_tuple(param.name, param.allowed(), param.default_value, param.help));
    described.append(
        nb::make_tuple(learner->name(), learner->model.needs_target(), learner->capabilities.can_update, params));
  }
  return described;
}

/// A copy that `evaluate` scores against these columns, instead of those that it was trained with.
ModelObject scored_by(const ModelObject& original, const std::string& target, const std::string& weight) {
  const std::shared_ptr<Model> model = original.handle->clone();
  model->target.column.name = target;
  model->weight_column = weight;
  return {model};
}

/// A copy whose bytes are the same whenever the same job is run.
ModelObject without_training_time(const ModelObject& original) {
  const std::shared_ptr<Model> model = original.handle->clone();
  for (std::optional<TrainingOrigin>* origin : {&model->record.history.first_run, &model->record.history.last_update}) {
    if (*origin) (*origin)->trained_at = 0;
  }
  return {model};
}

}  // namespace

std::set<std::string> Request::apply(const Command& command) const {
  std::vector<Setting> given;
  for (const auto& [name, value, is_item] : settings) {
    for (const auto* list : {&command.arguments, &command.options}) {
      const auto option = std::ranges::find(*list, name, &Option::name);
      if (option != list->end()) given.push_back({&*option, text_of(value), is_item});
    }
  }
  RunOptions& resources = *command.resources;
  resources.shares_process = true;
  for (const auto& [name, table] : tables) {
    const auto& [stream, is_resident, files] = table;
    LentTable& lent =
        resources.in_memory.tables[name] = {static_cast<ArrowArrayStream*>(stream.data(kStreamCapsule)), is_resident};
    std::ranges::transform(files, std::back_inserter(lent.files), text_of);
  }
  for (const auto& [name, model] : models) resources.in_memory.models[name] = model.handle;
  return configure(command, given, text_of(job_file));
}

void bind_commands(nb::module_& module) {
  nb::class_<ModelObject>(module, "Model")
      .def_static("from_bytes",
                  [](const nb::bytes& bytes) {
                    const std::string_view view(bytes.c_str(), bytes.size());
                    return ModelObject{unlocked([&] { return model_from_bytes(view); })};
                  })
      .def("to_bytes",
           [](const ModelObject& model) {
             const std::string bytes = unlocked([&] { return model_to_bytes(*model.handle); });
             return nb::bytes(bytes.data(), bytes.size());
           })
      .def("without_training_time", without_training_time, nb::call_guard<nb::gil_scoped_release>())
      .def("scored_by", scored_by, nb::call_guard<nb::gil_scoped_release>())
      .def_static(
          "read",
          [](const nb::bytes& location, Watch& watch) {
            const std::string text = text_of(location);
            return ModelObject{unlocked([&] { return read_model(text, {.shares_process = true}, watch.observer()); })};
          })
      .def("write", [](const ModelObject& model, const nb::bytes& location, Watch& watch) {
        const std::string text = text_of(location);
        unlocked([&] { write_model(*model.handle, text, {.shares_process = true}, watch.observer()); });
      });
  nb::class_<Request>(module, "Request")
      .def(nb::init<decltype(Request::settings), nb::bytes, decltype(Request::tables), decltype(Request::models)>());
  module.def("commands", describe_commands);
  module.def("learners", describe_learners);
  module.def("run", run);
  module.def("main", [](const std::vector<nb::bytes>& arguments, nb::handle connect) {
    std::vector<std::string> texts;
    std::ranges::transform(arguments, std::back_inserter(texts), text_of);
    std::vector<char*> words;
    for (std::string& text : texts) words.push_back(text.data());
    return unlocked([&] { return run_program(static_cast<int>(words.size()), words.data(), connector_of(connect)); });
  });
}

}  // namespace headrace::python
