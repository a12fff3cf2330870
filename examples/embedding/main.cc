// Trains a model, keeps it in memory, and writes its predictions.
#include <headrace/engine.h>

#include <iostream>

int main(int argc, char** argv) {
  if (argc < 4) {
    std::cerr << "usage: embedding DATA TARGET OUTPUT [CONDITION]\n";
    return 2;
  }
  try {
    headrace::TrainOptions training;
    training.data = {argv[1]};
    training.target = argv[2];
    training.query.where = argc > 4 ? argv[4] : "";
    training.output.clear();
    training.run.memory = 512 << 20;
    training.run.shares_process = true;
    headrace::Observer observer;
    observer.on_warning = [](const headrace::Warning& warning) { std::cerr << warning.message << '\n'; };
    const headrace::TrainResult result = headrace::train(training, observer);
    std::cout << "digest " << result.model.digest << '\n';
    for (const auto& [name, value] : result.test.metrics) std::cout << name << ' ' << value << '\n';

    headrace::PredictOptions predicting;
    predicting.run.in_memory.models["trained"] = result.trained;
    predicting.model = "trained";
    predicting.data = training.data;
    predicting.output = argv[3];
    headrace::predict(predicting, observer);
    headrace::shut_down();
  } catch (const headrace::Error& error) {
    std::cerr << "error: " << error.what() << '\n';
    return static_cast<int>(error.kind());
  }
}
