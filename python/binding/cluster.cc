#include "cluster/cluster.h"

#include <list>

#include "base/text.h"
#include "binding.h"
#include "job/cluster/cluster_session.h"

namespace headrace::python {
namespace {

/// Dask sends a NumPy array without copying it.
nb::object array_of(Bytes moved) {
  auto* bytes = new Bytes(std::move(moved));
  const nb::capsule owner(bytes, [](void* pointer) noexcept { delete static_cast<Bytes*>(pointer); });
  return nb::ndarray<nb::numpy, uint8_t>(bytes->data(), {bytes->size()}, owner).cast();
}

nb::bytes bytes_of(ByteView bytes) { return nb::bytes(bytes.data(), bytes.size()); }

/// Runs `body` with the GIL, and turns what Python raises into an Error.
auto in_python(const auto& body) {
  const nb::gil_scoped_acquire lock;
  try {
    return body();
  } catch (const nb::python_error& failure) {
    const nb::object original = nb::getattr(failure.value(), "_for_engine", nb::none());
    if (original.is_none()) {
      const std::string cause = nb::repr(failure.value()).c_str();
      const bool is_lost = failure.matches(PyExc_ConnectionError) || cause.starts_with("ClosedClientError") ||
                           cause.starts_with("CommClosedError");
      throw Error(
          ErrorKind::kResources, "cluster_failed",
          is_lost ? "the connection to the cluster was lost" : "the cluster failed: " + printable(cause),
          "Look at the logs of the scheduler and the workers, and run again: what they have cached is kept, and "
          "[--resume] goes on from any checkpoint."_msg);
    }
    const auto [kind, code, message] = nb::cast<std::tuple<int, std::string, std::string>>(original);
    throw Error(static_cast<ErrorKind>(kind), code, message);
  }
}

class PythonCluster final : public Cluster {
 public:
  explicit PythonCluster(nb::object cluster) : cluster_(std::move(cluster)) {}
  ~PythonCluster() override {
    const nb::gil_scoped_acquire lock;
    call_quietly(cluster_, "close");
    cluster_.reset();
  }

  void start(ByteView job) override {
    in_python([&] { cluster_.attr("start")(bytes_of(job)); });
  }
  std::vector<std::string> workers() override {
    return in_python([&] { return nb::cast<std::vector<std::string>>(cluster_.attr("workers")()); });
  }
  std::vector<std::string> parts_of(const std::string& location) override {
    return in_python(
        [&] { return nb::cast<std::vector<std::string>>(cluster_.attr("parts_of")(lenient_str(location))); });
  }

  void run(const Round& round, const Watcher& watcher) override {
    in_python([&] {
      nb::list tasks;
      for (const ClusterTask& task : round.tasks)
        tasks.append(nb::make_tuple(bytes_of(task.input), task.worker, task.lent));
      const char* order = round.order == Round::Order::kMerged ? "merged" : "each";
      const nb::object events =
          cluster_.attr(order)(round.work, bytes_of(round.table), array_of(std::exchange(round.shared, {})), tasks);
      try {
        follow(events, round, watcher);
      } catch (const std::exception&) {
        call_quietly(events, "close");
        throw;
      }
    });
  }

  void count_traffic(ClusterReport& report) override {
    using Traffic = std::tuple<uint64_t, uint64_t, std::map<std::string, std::pair<double, uint64_t>>>;
    const auto [sent, received, workers] = in_python([&] { return nb::cast<Traffic>(cluster_.attr("traffic")()); });
    report.driver_bytes_sent = sent;
    report.driver_bytes_received = received;
    for (const auto& [address, traffic] : workers)
      std::tie(report.workers[address].transfer_seconds, report.workers[address].bytes_sent) = traffic;
  }

 private:
  static void call_quietly(nb::handle object, const char* method) noexcept {
    PyObject* result = PyObject_CallMethod(object.ptr(), method, nullptr);
    if (result == nullptr) PyErr_Clear();  // The job has its own failure to report, or is over.
    Py_XDECREF(result);
  }

  static void follow(nb::handle events, const Round& round, const Watcher& watcher) {
    for (const nb::handle event : events) {
      const auto kind = nb::cast<std::string>(event[0]);

      if (kind == "waiting") {
        const auto done = nb::cast<size_t>(event[1]);
        unlocked([&] { watcher.on_wait(done); });
        continue;
      }
      const BufferView view(event[1]);
      if (kind == "done") {
        const auto task = nb::cast<size_t>(event[2]);
        const auto worker = nb::cast<std::string>(event[3]);
        unlocked([&] { watcher.on_done(task, worker, view.bytes()); });
      } else {
        unlocked([&] { round.take(view.bytes()); });
      }
    }
  }

  nb::object cluster_;
};

struct Session {
  std::unique_ptr<ClusterSession> engine;
};

nb::object run_task(Session& session, const std::string& work, nb::handle table, nb::handle shared, nb::handle input,
                    const nb::dict& parts) {
  std::list<BufferView> views;
  const auto view = [&](nb::handle object) { return views.emplace_back(object).bytes(); };
  ClusterSession::Task task{work, view(table), view(shared), view(input)};
  for (const auto& [name, bytes] : parts) task.parts[nb::cast<std::string>(name)] = view(bytes);
  ClusterSession::Reply reply = unlocked([&] { return session.engine->run(task); });
  return nb::make_tuple(array_of(std::move(reply.result)), bytes_of(reply.note));
}

}  // namespace

Connector connector_of(nb::handle make) {
  return [make](const std::string& address) {
    return in_python(
        [&]() -> std::unique_ptr<Cluster> { return std::make_unique<PythonCluster>(make(lenient_str(address))); });
  };
}

void bind_cluster(nb::module_& module) {
  nb::class_<Session>(module, "ClusterSession")
      .def(
          "__init__",
          [](Session* self, nb::handle job, unsigned threads, uint64_t memory, Watch& watch) {
            const BufferView view(job);
            const Observer only_cancels{.cancel = &watch.cancel};
            new (self) Session{unlocked(
                [&] { return std::make_unique<ClusterSession>(view.bytes(), threads, memory, only_cancels); })};
          },
          nb::keep_alive<1, 5>())
      .def("run", run_task)
      .def("rest", [](Session& session) { return unlocked([&] { return session.engine->rest(); }); });
  module.def("merge", [](const std::string& work, nb::handle first, nb::handle second) {
    const BufferView left(first);
    const BufferView right(second);
    return array_of(unlocked([&] { return ClusterSession::merge(work, left.bytes(), right.bytes()); }));
  });
}

}  // namespace headrace::python
