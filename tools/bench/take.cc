// One row from C++, for comparison with the same call from Python: `bench_take FILE`.

#include <array>
#include <cstdint>

#include <benchmark/benchmark.h>

#include "quire/source.h"

int main(int argc, char** argv) {
  benchmark::Initialize(&argc, argv);
  if (argc != 2) return 2;
  const quire::Source source = quire::Source::Open(argv[1]).ValueOrDie();
  benchmark::RegisterBenchmark("take", [&](benchmark::State& state) {
    const std::array rows = {source.num_rows() / 2};
    while (state.KeepRunning()) benchmark::DoNotOptimize(source.Take(rows).ValueOrDie());
  });
  benchmark::RunSpecifiedBenchmarks();
}
