// The string encodings on one core, on generated data of each kind. Rates are of decoded bytes.

#include "encoding/strings.h"

#include <benchmark/benchmark.h>

#include <cstring>
#include <functional>
#include <memory>

#include "encoding/strings/scheme.h"
#include "tools/bench/string_samples.h"

namespace quire::bench {
namespace {

constexpr size_t kChunkBytes = 32 << 20;

/// One kind of strings, encoded as the writer would.
class Chunk {
 public:
  using Visit = std::function<arrow::Status(const encoding::Encoded&, format::ByteSpan decoded)>;

  explicit Chunk(const StringSamples::Kind& kind)
      : column_(StringSamples(1).Make(kind, kChunkBytes)) {
    Encode();
  }

  const encoding::StringDecoder& decoder() const { return *decoder_; }
  std::unique_ptr<encoding::StringMatcher> Containing(std::string_view needle) const {
    return encoding::StringMatcher::Containing(decoder_, needle);
  }

  void Encode() {
    const format::ValuesView values = column_.view();
    const auto encoder = encoding::StringEncoder::Train({&values, 1}).ValueOrDie();
    const int64_t rows =
        encoder->page_input_bytes() * values.count / (values.size_bytes() + 4 * values.count);
    bytes_ = format::AsText(encoder->shared_table());
    const size_t table_bytes = bytes_.size();
    pages_.clear();
    for (int64_t row = 0; row < values.count; row += rows) {
      pages_.push_back({values.Slice(row, std::min(rows, values.count - row)), bytes_.size()});
      if (!encoder->Encode(pages_.back().values, bytes_).ok()) std::abort();
      pages_.back().end = bytes_.size();
    }
    bytes_.resize(bytes_.size() + format::kSlackBytes);
    decoder_ =
        encoding::StringDecoder::Open(format::AsBytes(bytes_).first(table_bytes)).ValueOrDie();
  }

  void Time(benchmark::State& state, const Visit& visit) const {
    while (state.KeepRunning()) {
      for (const auto& [values, start, end] : pages_) {
        const format::ByteSpan bytes = format::AsBytes(bytes_).subspan(start, end - start);
        const arrow::Status status =
            visit({values.type, values.count, bytes}, encoding::strings::BytesOf(values));
        if (!status.ok()) state.SkipWithError(status.ToString());
      }
    }
    Report(state);
  }

  void Report(benchmark::State& state) const {
    state.SetLabel(std::string(encoding::StringEncodingName(bytes_[pages_[0].start])));
    state.SetBytesProcessed(state.iterations() * std::ssize(column_.data));
    state.counters["ratio"] =
        static_cast<double>(column_.data.size()) / static_cast<double>(bytes_.size());
    state.counters["pages"] = static_cast<double>(pages_.size());
  }

 private:
  struct Page {
    format::ValuesView values;
    size_t start = 0;
    size_t end = 0;
  };

  StringColumn column_;
  std::string bytes_;
  std::vector<Page> pages_;
  std::shared_ptr<encoding::StringDecoder> decoder_;
};

void Measure(benchmark::State& state, Chunk& chunk, std::string_view job) {
  std::vector<int32_t> offsets(1 << 18);
  std::vector<uint64_t> room(1 << 18);
  auto* data = reinterpret_cast<uint8_t*>(room.data());
  const auto matcher = chunk.Containing("connection timeout");
  if (job == "encode") {
    while (state.KeepRunning()) chunk.Encode();
    chunk.Report(state);
    return;
  }
  chunk.Time(state, [&](const encoding::Encoded& page, format::ByteSpan decoded) {
    const int64_t size_bytes = std::ssize(decoded);
    if (job == "memcpy") {
      std::memcpy(data, decoded.data(), size_bytes);
      benchmark::ClobberMemory();
      return arrow::Status::OK();
    }
    if (job == "decode") return chunk.decoder().Decode(page, size_bytes, offsets.data(), data);
    if (job == "substring") return matcher->Select(page, size_bytes, room.data());
    const auto middle = static_cast<uint32_t>(page.count / 2);
    return chunk.decoder().Take(page, size_bytes, {&middle, 1}, offsets.data(), data);
  });
}

void Register(const StringSamples::Kind& kind) {
  const auto chunk = std::make_shared<std::optional<Chunk>>();
  for (const char* job : {"memcpy", "encode", "decode", "substring", "take_one_a_page"}) {
    const auto run = [=](benchmark::State& state) {
      if (!*chunk) chunk->emplace(kind);
      Measure(state, **chunk, job);
    };
    benchmark::RegisterBenchmark(fmt::format("{}/{}", kind.name, job), run)
        ->MeasureProcessCPUTime()
        ->Unit(benchmark::kMillisecond);
  }
}

}  // namespace
}  // namespace quire::bench

int main(int argc, char** argv) {
  for (const auto& kind : quire::bench::StringSamples::Kinds()) quire::bench::Register(kind);
  benchmark::Initialize(&argc, argv);
  benchmark::RunSpecifiedBenchmarks();
}
