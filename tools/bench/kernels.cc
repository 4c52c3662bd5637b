// Encoding, decoding, comparing and taking pages of numbers, on one core, with memcpy beside them.
// Rates are of the decoded bytes.

#include "encoding/kernels.h"

#include <benchmark/benchmark.h>

#include <cmath>
#include <cstring>
#include <random>
#include <vector>

#include "encoding/numbers.h"
#include "encoding/width.h"

namespace quire::encoding {
namespace {

using format::Physical;
using Random = std::mt19937_64;

constexpr int64_t kPageValues = 8192;
/// Enough different pages that the processor cannot learn their branches.
constexpr int64_t kPages = 64;

struct Shape {
  const char* name;
  format::ValueType type;
  uint64_t (*at)(int64_t index, Random& random);
};

double Uniform(Random& random) { return std::uniform_real_distribution<>()(random); }

constexpr format::ValueType kInt64{Physical::kSigned, 8};
constexpr format::ValueType kDouble{Physical::kFloat, 8};

const Shape kShapes[] = {
    {"codes", {Physical::kUnsigned, 1}, [](int64_t, Random& r) -> uint64_t { return r() % 60; }},
    {"wide_codes",
     {Physical::kUnsigned, 2},
     [](int64_t, Random& r) -> uint64_t { return r() % 1000; }},
    {"uniform", kInt64, [](int64_t, Random& r) -> uint64_t { return r() % 100'000; }},
    {"skewed", kInt64,
     [](int64_t, Random& r) -> uint64_t { return std::llround(std::pow(2e6, Uniform(r))); }},
    {"sparse", kInt64,
     [](int64_t, Random& r) -> uint64_t { return r() % 25 == 0 ? r() % 500 : 200; }},
    {"times", kInt64, [](int64_t i, Random& r) -> uint64_t { return i * 60'000 + r() % 60'000; }},
    {"runs", kInt64,
     [](int64_t i, Random&) -> uint64_t { return std::llround(std::sin(i / 17) * 1e4); }},
    {"decimals", kDouble,
     [](int64_t, Random& r) {
       return std::bit_cast<uint64_t>(static_cast<double>(r() % 100'000) / 100);
     }},
    {"reals", kDouble,
     [](int64_t, Random& r) { return std::bit_cast<uint64_t>(Uniform(r) - 0.5); }},
};

/// One page, and room for any result.
struct Page {
  Page(const Shape& shape, Random& random) {
    for (int64_t i = 0; i < kPageValues; ++i) {
      SetPattern(data.data(), shape.type.width, i, shape.at(i, random));
    }
    values = {shape.type, kPageValues, data.data()};
    EncodeNumbers(values, bytes);
    bytes.append(format::kSlackBytes, '\0');
    const format::Statistics statistics = Summarize(values);
    range = {statistics.min_key,
             statistics.min_key + (statistics.max_key - statistics.min_key) / 3};
  }

  Encoded encoded() const {
    return {values.type, values.count,
            format::AsBytes(bytes).first(bytes.size() - format::kSlackBytes)};
  }

  Scratch data{kPageValues * 8};
  format::ValuesView values;
  std::string bytes;
  format::KeyRange range;
};

struct Job {
  const char* name;
  arrow::Status (*run)(const Page& page, uint8_t* out);
};

const Job kJobs[] = {
    {"memcpy",
     [](const Page& page, uint8_t* out) {
       std::memcpy(out, page.values.data, page.values.size_bytes());
       return arrow::Status::OK();
     }},
    {"encode",
     [](const Page& page, uint8_t*) {
       std::string bytes;
       EncodeNumbers(page.values, bytes);
       return arrow::Status::OK();
     }},
    {"decode", [](const Page& page, uint8_t* out) { return DecodeNumbers(page.encoded(), out); }},
    {"select",
     [](const Page& page, uint8_t* out) {
       return SelectNumbers(page.encoded(), {&page.range, 1}, reinterpret_cast<uint64_t*>(out));
     }},
    {"take_one",
     [](const Page& page, uint8_t* out) {
       return TakeNumbers(page.encoded(), {{kPageValues / 2}}, out);
     }},
    {"summarize",
     [](const Page& page, uint8_t*) {
       benchmark::DoNotOptimize(Summarize(page.values));
       return arrow::Status::OK();
     }},
};

void Time(benchmark::State& state, const Shape& shape, const Job& job) {
  Random random(1);
  std::vector<Page> pages;
  pages.reserve(kPages);
  while (std::ssize(pages) < kPages) pages.emplace_back(shape, random);
  const format::BufferPtr out = format::Allocate(kPageValues * 8).ValueOrDie();
  size_t next = 0;
  while (state.KeepRunning()) {
    const arrow::Status status = job.run(pages[next++ % kPages], out->mutable_data());
    if (!status.ok()) state.SkipWithError(status.ToString());
    benchmark::ClobberMemory();
  }
  state.SetItemsProcessed(state.iterations() * kPageValues);
  state.SetBytesProcessed(state.iterations() * pages[0].values.size_bytes());
  state.counters["bits"] = 8.0 * static_cast<double>(pages[0].encoded().bytes.size()) / kPageValues;
  state.SetLabel(std::string(NumberEncodingName(pages[0].encoded().bytes[0])));
}

}  // namespace
}  // namespace quire::encoding

int main(int argc, char** argv) {
  using namespace quire::encoding;
  for (const Shape& shape : kShapes) {
    for (const Job& job : kJobs) {
      benchmark::RegisterBenchmark(std::string(shape.name) + "/" + job.name, Time, shape, job);
    }
  }
  benchmark::Initialize(&argc, argv);
  benchmark::RunSpecifiedBenchmarks();
}
