#include "learners/trees/xgboost.h"

#include <xgboost/c_api.h>

#include <nlohmann/json.hpp>

#include "base/text.h"
#include "headrace/error.h"
#include "runtime/os/shared_library.h"

namespace headrace::xgboost {
namespace {

using Json = nlohmann::json;

/// One worker may wait this long for another, which may have far more to read.
constexpr int kPatienceSeconds = 86400;

struct Api {
  SharedLibrary library{"libxgboost.so"};
  HEADRACE_IMPORT(XGBGetLastError);
  HEADRACE_IMPORT(XGBuildInfo);
  HEADRACE_IMPORT(XGBoostVersion);
  HEADRACE_IMPORT(XGBSetGlobalConfig);
  HEADRACE_IMPORT(XGProxyDMatrixCreate);
  HEADRACE_IMPORT(XGProxyDMatrixSetDataDense);
  HEADRACE_IMPORT(XGDMatrixSetInfoFromInterface);
  HEADRACE_IMPORT(XGDMatrixSetStrFeatureInfo);
  HEADRACE_IMPORT(XGQuantileDMatrixCreateFromCallback);
  HEADRACE_IMPORT(XGExtMemQuantileDMatrixCreateFromCallback);
  HEADRACE_IMPORT(XGDMatrixFree);
  HEADRACE_IMPORT(XGBoosterCreate);
  HEADRACE_IMPORT(XGBoosterFree);
  HEADRACE_IMPORT(XGBoosterSetParam);
  HEADRACE_IMPORT(XGBoosterUpdateOneIter);
  HEADRACE_IMPORT(XGBoosterEvalOneIter);
  HEADRACE_IMPORT(XGBoosterSlice);
  HEADRACE_IMPORT(XGBoosterLoadModelFromBuffer);
  HEADRACE_IMPORT(XGBoosterSaveModelToBuffer);
  HEADRACE_IMPORT(XGTrackerCreate);
  HEADRACE_IMPORT(XGTrackerRun);
  HEADRACE_IMPORT(XGTrackerWorkerArgs);
  HEADRACE_IMPORT(XGTrackerFree);
  HEADRACE_IMPORT(XGCommunicatorInit);
  HEADRACE_IMPORT(XGCommunicatorFinalize);
};

const Api& api() {
  static const Api kApi;
  return kApi;
}

void check(int status) {
  if (status == 0) return;
  const std::string text = api().XGBGetLastError();
  const std::string message = printable(text.substr(0, text.find("Stack trace")).substr(0, 400));
  if (text.find("bad_alloc") != std::string::npos) throw std::bad_alloc();
  if (message.find("collective") != std::string::npos || message.find("result.cc") != std::string::npos) {
    throw Error(ErrorKind::kResources, "collective_failed", "XGBoost's workers cannot reach each other: " + message,
                "For trees, workers must be able to connect to each other and to the driver, on any port.");
  }
  for (const char* sign : {"No space left", "quota", "too large", "rite", "io.cc", "io.h"}) {
    if (message.find(sign) == std::string::npos) continue;
    throw Error(ErrorKind::kResources, "no_scratch_space", "XGBoost cannot keep its pages on disk: " + message,
                "Pass a [--cache-dir] on a disk with about 4 bytes free for each cell."_msg);
  }
  throw std::runtime_error("XGBoost: " + message);
}

std::string array_interface(const float* data, size_t rows, size_t columns) {
  return formatted(R"({{"data": [{}, true], "shape": [{}, {}], "typestr": "<f4", "version": 3}})",
                   reinterpret_cast<uintptr_t>(data), rows, columns);
}

/// As UBJSON, which lasts until the next call on the booster.
std::string_view saved(void* booster) {
  bst_ulong size = 0;
  const char* bytes = nullptr;
  check(api().XGBoosterSaveModelToBuffer(booster, R"({"format": "ubj"})", &size, &bytes));
  return {bytes, size};
}

/// Renumbers the nodes, so that each right child follows its left one.
void append_tree(const Json& tree, const TreeInputs& inputs, Forest& forest) {
  const auto root = static_cast<uint32_t>(forest.nodes.size());
  forest.roots.push_back(root);
  std::map<size_t, size_t> category_lists;
  for (const Json& node : tree["categories_nodes"]) category_lists.emplace(node, category_lists.size());
  std::vector<size_t> order{0};
  for (size_t i = 0; i < order.size(); ++i) {
    const size_t id = order[i];
    const auto number = [&](const char* key) { return tree[key][id].is_number() ? tree[key][id].get<float>() : 0.0F; };
    TreeNode& node =
        forest.nodes.emplace_back(TreeNode{.value = number("split_conditions"), .cover = number("sum_hessian")});
    if (tree["left_children"][id] < 0) continue;
    node.input = tree["split_indices"][id];
    node.left = root + static_cast<uint32_t>(order.size());
    node.gain = number("loss_changes");
    order.insert(order.end(), {tree["left_children"][id].get<size_t>(), tree["right_children"][id].get<size_t>()});
    if (inputs.categories(node.input) == 0) continue;
    const float min_on_right = std::exchange(node.value, 0);
    node.categories = static_cast<uint32_t>(forest.category_bits.size());
    forest.category_bits.resize(node.categories + (inputs.categories(node.input) + 31) / 32);
    const auto send_right = [&](uint32_t slot) {
      forest.category_bits.at(node.categories + slot / 32) |= 1U << (slot % 32);
    };
    if (!category_lists.contains(id)) {
      for (uint32_t slot = 0; slot < inputs.categories(node.input); ++slot) {
        if (static_cast<float>(slot) >= min_on_right) send_right(slot);
      }
      continue;
    }
    const size_t first = tree["categories_segments"][category_lists.at(id)];
    const size_t count = tree["categories_sizes"][category_lists.at(id)];
    for (size_t c = first; c < first + count; ++c) send_right(tree["categories"][c]);
  }
}

}  // namespace

std::string version() {
  int major = 0;
  int minor = 0;
  int patch = 0;
  api().XGBoostVersion(&major, &minor, &patch);
  return formatted("{}.{}.{}", major, minor, patch);
}

bool has_cuda() {
  const char* info = nullptr;
  check(api().XGBuildInfo(&info));
  return Json::parse(info).value("USE_CUDA", false);
}

struct Matrix::Feed {
  PageSource* source;
  size_t width;
  size_t outputs;
  std::vector<const char*> types;
  std::shared_ptr<void> proxy;
  std::exception_ptr failure;

  bool next() {
    const std::optional<Page> page = source != nullptr ? source->next() : std::nullopt;
    if (!page) return false;
    check(api().XGProxyDMatrixSetDataDense(proxy.get(), array_interface(page->inputs, page->rows, width).c_str()));
    check(api().XGDMatrixSetStrFeatureInfo(proxy.get(), "feature_type", types.data(), types.size()));
    for (const auto& [name, data, columns] : {std::tuple("label", page->labels, size_t{1}),
                                              {"weight", page->weights, 1},
                                              {"base_margin", page->margins, outputs}}) {
      if (data != nullptr)
        check(
            api().XGDMatrixSetInfoFromInterface(proxy.get(), name, array_interface(data, page->rows, columns).c_str()));
    }
    return true;
  }
};

Matrix::Matrix(PageSource& source, const TreeInputs& inputs, const MatrixOptions& options, const Matrix* reference)
    : feed_(std::make_shared<Feed>(&source, inputs.width(), options.outputs)) {
  check(api().XGBSetGlobalConfig(formatted(R"({{"verbosity": 0, "nthread": {}}})", options.threads).c_str()));
  for (size_t i = 0; i < inputs.width(); ++i) feed_->types.push_back(options.is_set[i] ? "c" : "q");
  void* handle = nullptr;
  check(api().XGProxyDMatrixCreate(&handle));
  feed_->proxy.reset(handle, api().XGDMatrixFree);
  // XGBoost calls these from C++, and turns what they throw into a status. It keeps only the text, so the feed keeps
  // the rest.
  const auto next = [](void* opaque) {
    Feed& feed = *static_cast<Feed*>(opaque);
    try {
      return feed.next() ? 1 : 0;
    } catch (const std::exception&) {
      feed.failure = std::current_exception();
      throw;
    }
  };
  const auto restart = [](void* opaque) {
    if (PageSource* pages = static_cast<Feed*>(opaque)->source) pages->restart();
  };
  const std::string config =
      formatted(R"({{"missing": NaN, "nthread": {}, "max_bin": {}, "on_host": false, "cache_prefix": {}}})",
                options.threads, options.bins, Json(options.cache_prefix.string()).dump());
  const auto create = options.cache_prefix.empty() ? api().XGQuantileDMatrixCreateFromCallback
                                                   : api().XGExtMemQuantileDMatrixCreateFromCallback;
  const int status = create(feed_.get(), feed_->proxy.get(), reference != nullptr ? reference->handle() : nullptr,
                            restart, next, config.c_str(), &handle);
  feed_->source = nullptr;
  if (feed_->failure) std::rethrow_exception(feed_->failure);
  check(status);
  handle_.reset(handle, api().XGDMatrixFree);
}

std::string to_binary(const std::string& json) {
  check(api().XGBSetGlobalConfig(R"({"verbosity": 0})"));
  void* handle = nullptr;
  check(api().XGBoosterCreate(nullptr, 0, &handle));
  const std::shared_ptr<void> booster(handle, api().XGBoosterFree);
  check(api().XGBoosterLoadModelFromBuffer(handle, json.data(), json.size()));
  return std::string(saved(handle));
}

Tracker::Tracker(const std::string& host, size_t workers) {
  check(api().XGBSetGlobalConfig(R"({"verbosity": 0})"));
  const Json config{{"dmlc_communicator", "rabit"}, {"n_workers", workers}, {"host", host}, {"port", 0}, {"sortby", 1},
                    {"timeout", kPatienceSeconds}};
  void* handle = nullptr;
  check(api().XGTrackerCreate(config.dump().c_str(), &handle));
  handle_.reset(handle, api().XGTrackerFree);
  check(api().XGTrackerRun(handle, "{}"));
  const char* arguments = nullptr;
  check(api().XGTrackerWorkerArgs(handle, &arguments));
  address_ = arguments;
}

Communicator::Communicator(const std::string& tracker, size_t rank) {
  check(api().XGBSetGlobalConfig(R"({"verbosity": 0})"));
  Json config = Json::parse(tracker);
  config.update(Json{{"dmlc_communicator", "rabit"},
                     {"dmlc_task_id", formatted("{:06}", rank)},
                     {"dmlc_timeout", kPatienceSeconds},
                     {"dmlc_retry", 1}});
  check(api().XGCommunicatorInit(config.dump().c_str()));
}

Communicator::~Communicator() { api().XGCommunicatorFinalize(); }

Booster::Booster(const Matrix& training, const Matrix* validation, const std::map<std::string, std::string>& parameters)
    : training_(training), validation_(validation) {
  const std::array matrices{training.handle(), validation != nullptr ? validation->handle() : nullptr};
  void* handle = nullptr;
  check(api().XGBoosterCreate(matrices.data(), validation != nullptr ? 2 : 1, &handle));
  handle_.reset(handle, api().XGBoosterFree);
  for (const auto& [name, value] : parameters) set(name, value);
}

void Booster::set(const std::string& name, const std::string& value) {
  check(api().XGBoosterSetParam(handle_.get(), name.c_str(), value.c_str()));
}

void Booster::boost(const TreeInputs& inputs, Forest& forest) {
  check(api().XGBoosterUpdateOneIter(handle_.get(), rounds_, training_.handle()));
  void* handle = nullptr;
  check(api().XGBoosterSlice(handle_.get(), rounds_, rounds_ + 1, 1, &handle));
  ++rounds_;
  const std::shared_ptr<void> round(handle, api().XGBoosterFree);
  const Json model = Json::from_ubjson(saved(handle));
  for (const Json& tree : model["learner"]["gradient_booster"]["model"]["trees"]) append_tree(tree, inputs, forest);
}

double Booster::loss_on(const Matrix& rows) {
  void* matrix = rows.handle();
  const char* name = "validation";
  const char* text = nullptr;
  check(api().XGBoosterEvalOneIter(handle_.get(), rounds_, &matrix, &name, 1, &text));
  return std::strtod(std::strrchr(text, ':') + 1, nullptr);
}

}  // namespace headrace::xgboost
