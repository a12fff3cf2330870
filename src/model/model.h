// The interface of a trained model, which scores rows and saves, describes and exports itself.
#pragma once

#include <cstddef>
#include <cstdint>
#include <map>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "base/parts.h"
#include "model/model_spec.h"
#include "model/onnx_graph.h"
#include "prep/fit_transforms.h"

namespace headrace {

class Model;

/// The name of the model part that only --init needs. The digest leaves it out, and a server does not load it.
inline constexpr const char* kOptimizerStatePart = "optimizer_state";

/// Which parts of a model to load: all of them, or only those that predicting needs.
enum class ModelParts : uint8_t { kAll, kForPredicting };

/// What all the models of one learner have in common.
struct ModelType {
  std::string name;           ///< The name that --model and model files use.
  std::string title;          ///< A title for reports, such as "Boosted trees".
  std::string article = "a";  ///< The indefinite article that goes before the name.
  std::string step = "pass";  ///< The unit in which its training is counted.
  FeatureStyle features = FeatureStyle::kScaled;
  std::optional<Task> unsupervised_task;  ///< It is empty if the model needs a target.
  /// Reads what `Model::save` wrote. Throws Corrupt unless it fits `spec`.
  std::unique_ptr<Model> (*load)(ModelSpec spec, const Parts& parts) = nullptr;

  [[nodiscard]] bool needs_target() const { return !unsupervised_task; }
};

/// Returns the model type of the registered learner of that name, or null if there is none.
[[nodiscard]] const ModelType* find_model_type(std::string_view name);

/// Computes a model's outputs for transformed rows. Use one for each thread.
class Scorer {
 public:
  virtual ~Scorer() = default;
  /// Fills in `outputs`, which start at zero, for at most kMaxBlockRows rows. No row's result depends on another row.
  virtual void score(const Features& rows, const Outputs& outputs) = 0;
};

/// Divides a margin among a model's inputs. Use one for each thread.
class Explainer {
 public:
  static constexpr size_t kMaxRows = 128;

  virtual ~Explainer() = default;
  /// Fills in `contributions`, which start at zero, for one output and at most kMaxRows rows. There is a column for
  /// each input, and a last one for the part that all rows share. No row's result depends on another row.
  virtual void explain(const Features& rows, size_t output, const Outputs& contributions) = 0;
};

/// For each slot of a grown table, the old slot whose weights it starts with. It is empty if the table has not grown.
using ParentSlots = std::vector<uint32_t>;

/// An exported model's file contents, and the names of its inputs and outputs.
struct Exported {
  std::string bytes;
  std::vector<std::string> inputs;
  std::vector<std::string> outputs;
  std::map<std::string, onnx::Type> types;  ///< Those of an ONNX model's inputs and outputs.
};

/// A trained model: a spec, and parameters that only its own class understands. It needs no scan and no trainer.
class Model : public ModelSpec {
 public:
  virtual ~Model() = default;

  [[nodiscard]] const ModelType& type() const { return *type_; }
  [[nodiscard]] virtual std::unique_ptr<Model> clone() const = 0;
  /// The memory that the parameters take.
  [[nodiscard]] virtual uint64_t bytes() const = 0;

  // Scoring. With a target, the outputs are the margins that the loss takes. A clustering gives a row's cluster and its
  // squared distance from that cluster's centre, and a projection gives the components.

  /// The model must outlive the result.
  [[nodiscard]] virtual std::unique_ptr<Scorer> make_scorer() const = 0;
  /// The memory that each scorer takes.
  [[nodiscard]] virtual uint64_t scorer_bytes() const { return 0; }
  /// Returns roughly how many multiply-adds it takes to score a row.
  [[nodiscard]] virtual uint64_t row_work() const;
  /// The number of clusters or components, for a model without a target.
  [[nodiscard]] virtual size_t dimensions() const { return 0; }
  [[nodiscard]] size_t outputs() const;

  // Explaining. Every model with a target overrides `make_explainer`.

  /// The model must outlive the result.
  [[nodiscard]] virtual std::unique_ptr<Explainer> make_explainer() const;
  /// The memory that each explainer takes.
  [[nodiscard]] virtual uint64_t explainer_bytes() const { return 0; }
  /// Whether its explainer's contributions already average about zero over the training rows.
  [[nodiscard]] virtual bool has_centred_contributions() const { return false; }
  /// Throws a usage Error if the model is not a sum of terms.
  [[nodiscard]] virtual Coefficients coefficients() const;

  // Saving.

  /// Adds the parameters. The parts may be views of this model.
  virtual void save(Parts& parts) const = 0;
  /// Returns a digest of the model's type, transforms, target, loss, threshold and learned parameters.
  [[nodiscard]] Digest digest() const;

  // Describing.

  /// Describes the model's size, such as "120 rounds, 9,114 nodes".
  [[nodiscard]] virtual std::string size_text() const = 0;
  /// Returns how much each input matters, on any scale. If the result is empty, the caller measures importance by
  /// permuting the inputs.
  [[nodiscard]] virtual std::vector<double> importance() const { return {}; }
  /// Returns each centre or component, as a value for each column.
  [[nodiscard]] virtual std::vector<Metrics> vectors() const { return {}; }
  [[nodiscard]] ModelReport report(const std::string& path) const;

  // Exporting. Each throws a usage Error if the format cannot hold the model.

  /// Returns a float tensor with a row for each row of data. It holds the margins, the components, or the squared
  /// distance from each centre.
  [[nodiscard]] virtual onnx::Tensor add_to_onnx(onnx::Graph& graph, const onnx::Features& features) const;
  /// Exports XGBoost's format, as JSON if `as_text` and otherwise as UBJSON.
  [[nodiscard]] virtual Exported to_xgboost(Context& context, bool as_text) const;
  /// Returns the size of the parameters that an export has to convert.
  [[nodiscard]] virtual uint64_t export_bytes() const { return bytes() / 2; }

  // Changing, for --balance and --init.

  /// Adds to each output's margin. Every model with a target overrides this.
  virtual void shift_margins(std::span<const float> shifts);
  /// Takes back most of a small update's move, so that a few rows cannot undo what many have shown. `earlier` is the
  /// model of the same shape that the update began with, and the new rows are `new_share` of all rows so far.
  virtual void damp_update(const Model& /*earlier*/, double /*new_share*/) {}
  /// The values of --param that set the model's sizes, which an update must keep.
  [[nodiscard]] virtual std::map<std::string, std::string> size_params() const { return {}; }
  /// Whether it can make room for new categories.
  [[nodiscard]] virtual bool can_grow() const { return false; }
  /// Grows the parameters to match the transforms, whose tables have just grown from `old_shape`. No prediction
  /// changes.
  virtual void grow_tables(const FeatureShape& /*old_shape*/, const std::vector<ParentSlots>& /*parents*/) {}

 protected:
  Model(const ModelType& type, ModelSpec spec) : ModelSpec(std::move(spec)), type_(&type) {}
  Model(const Model&) = default;

 private:
  const ModelType* type_;
};

/// Throws Corrupt unless `fits`. Each `ModelType::load` checks its parameters with this.
void check_parameter_shapes(bool fits);

/// Returns the columns that an export would know only by hashes of their values. ONNX can also compute remainders, and
/// look up the slots of listed values.
[[nodiscard]] std::vector<std::string> hashed_columns(const ModelSpec& model, bool is_onnx);
/// Throws a usage Error unless every feature is a number, a part of a time, or a category whose values have names.
void check_exportable_to_onnx(const ModelSpec& model);

}  // namespace headrace
