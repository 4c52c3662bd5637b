#include "tools/convert/generate.h"

#include <algorithm>
#include <array>
#include <cmath>

#include <arrow/array/data.h>
#include <arrow/buffer.h>
#include <arrow/record_batch.h>
#include <arrow/type.h>
#include <fmt/compile.h>

#include "format/bytes.h"
#include "format/parallel.h"
#include "tools/convert/cells.h"
#include "tools/convert/streams.h"

namespace quire::convert {
namespace {

using arrow::Result;

constexpr int64_t kSampleBatchRows = int64_t{1} << 16;
/// 2026-01-01T00:00:00Z.
constexpr int64_t kStartMicros = 1'767'225'600'000'000;
constexpr int64_t kMaxRows = 1'000'000'000'000;

/// SplitMix64's finaliser.
uint64_t Mix(uint64_t x) {
  x = (x ^ (x >> 30)) * 0xbf58476d1ce4e5b9;
  x = (x ^ (x >> 27)) * 0x94d049bb133111eb;
  return x ^ (x >> 31);
}

/// One batch, filled a row at a time and a value at a time, in the order of the schema.
class Rows {
 public:
  Rows(SchemaPtr schema, int64_t total, uint64_t seed)
      : total(total),
        seed(Mix(seed)),
        schema_(std::move(schema)),
        columns_(schema_->num_fields()) {}

  /// Each row has its own random numbers, so that batches can be made in any order.
  void Start(int64_t row) {
    state_ = seed ^ Mix(row);
    next_ = columns_.begin();
    ++count_;
  }

  uint64_t Bits() { return Mix(state_ += 0x9e3779b97f4a7c15); }
  double Uniform() { return static_cast<double>(Bits() >> 11) * 0x1p-53; }
  /// From 0 to `count - 1`, where k is about as likely as 1 / (k + 1): Zipf's law.
  int64_t Skewed(int64_t count) {
    return std::min(static_cast<int64_t>(std::exp(Uniform() * std::log(count + 1.0))), count) - 1;
  }

  template <typename T>
  Rows& Number(T value) {
    format::Put(next_++->values, value);
    return *this;
  }

  /// The pieces, texts and integers, one after another.
  template <typename... Pieces>
  Rows& Text(const Pieces&... pieces) {
    (Append(pieces), ...);
    next_->offsets.push_back(static_cast<int32_t>(next_->values.size()));
    ++next_;
    return *this;
  }

  Rows& RandomBytes(size_t size) {
    std::string& values = next_++->values;
    const size_t end = values.size() + size;
    while (values.size() < end) format::Put(values, Bits());
    values.resize(end);
    return *this;
  }

  /// Makes the value just added NULL.
  Rows& NullIf(bool is_null) {
    if (is_null) (next_ - 1)->nulls.push_back(count_ - 1);
    return *this;
  }

  BatchPtr Finish() {
    arrow::ArrayDataVector arrays;
    for (int i = 0; i < schema_->num_fields(); ++i) {
      Column& column = columns_[i];
      std::vector<uint8_t> validity(count_ / 8 + 1, 0xff);
      for (const int64_t row : column.nulls) arrow::bit_util::ClearBit(validity.data(), row);
      arrow::BufferVector buffers{arrow::Buffer::FromVector(std::move(validity))};
      const TypePtr& type = schema_->field(i)->type();
      if (type->id() == arrow::Type::STRING) {
        buffers.push_back(arrow::Buffer::FromVector(std::move(column.offsets)));
      }
      buffers.push_back(arrow::Buffer::FromString(std::move(column.values)));
      arrays.push_back(
          arrow::ArrayData::Make(type, count_, std::move(buffers), column.nulls.size()));
    }
    return arrow::RecordBatch::Make(schema_, count_, std::move(arrays));
  }

  const int64_t total;
  const uint64_t seed;

 private:
  struct Column {
    std::string values;
    std::vector<int32_t> offsets{0};
    std::vector<int64_t> nulls;
  };

  void Append(std::string_view text) { next_->values += text; }
  void Append(int64_t number) {
    const fmt::format_int text(number);
    next_->values.append(text.data(), text.size());
  }

  SchemaPtr schema_;
  std::vector<Column> columns_;
  std::vector<Column>::iterator next_;
  int64_t count_ = 0;
  uint64_t state_ = 0;
};

void AddAddress(Rows& rows, int64_t first, uint64_t client) {
  const uint64_t bits = Mix(client + 1);
  const auto part = [&](int shift) { return static_cast<int64_t>(bits >> shift & 255); };
  rows.Text(first, ".", part(0), ".", part(8), ".", part(16));
}

void AddLog(Rows& rows, int64_t row) {
  constexpr std::string_view kEvents[] = {"GET /v1/products/",
                                          "cache lookup succeeded for product ",
                                          "POST /v1/basket?product=",
                                          "reloaded price list for product ",
                                          "queued invoice ",
                                          "renewed lease, connection reused by job ",
                                          "card charge accepted, order ",
                                          "nightly export ended before its timeout, part "};
  const int64_t service = rows.Skewed(40), user = rows.Skewed(1'000'000),
                item = rows.Skewed(300'000);
  const double health = rows.Uniform();
  const int severity = health < 0.005 ? 2 : health < 0.04 ? 1 : 0;
  rows.Number(kStartMicros + row * 50'000 + static_cast<int64_t>(rows.Bits() % 50'000));
  rows.Text("svc-", service).Text("host-", service * 12 + static_cast<int64_t>(rows.Bits() % 12));
  rows.Text(std::array{"INFO", "WARN", "ERROR"}[severity])
      .Number(std::array{200, 404, 500}[severity]);
  rows.Number(user + 1).NullIf(rows.Uniform() < 0.1);
  AddAddress(rows, 10, user);
  const double slowness = rows.Uniform();
  rows.Number(std::round(100 * std::exp(7 * slowness * rows.Uniform())) / 100);
  char trace[16];
  fmt::format_to(trace, FMT_COMPILE("{:016x}"), Mix(rows.seed + row / 4));
  rows.Text(std::string_view(trace, sizeof(trace)));
  if (health < 0.003) {
    rows.Text("connection timeout calling svc-", rows.Skewed(40), ", attempt ", rows.Skewed(5) + 1);
  } else if (severity == 2) {
    rows.Text("database refused the connection while saving order ", item);
  } else if (severity == 1) {
    rows.Text("no such product ", item);
  } else {
    rows.Text(kEvents[rows.Skewed(std::size(kEvents))], item);
  }
}

void AddRecord(Rows& rows, int64_t) { rows.RandomBytes(10).RandomBytes(90); }

void AddPageView(Rows& rows, int64_t row) {
  constexpr std::string_view kLanguages =
      "enjadeesrufritzhptplarfanlidtrsvkocsviukhefihuthnodaroelbgsrcahimsbnskhrltsletlv";
  constexpr int64_t kHourMicros = 3'600'000'000;
  rows.Number(kStartMicros + row / 100'000 * kHourMicros);
  rows.Text(kLanguages.substr(2 * rows.Skewed(kLanguages.size() / 2), 2));
  rows.Text("Page_", rows.Skewed(1'000'000));
  const double popularity = rows.Uniform();
  rows.Number(static_cast<int64_t>(std::exp(9 * popularity * popularity * rows.Uniform())));
}

void AddEdit(Rows& rows, int64_t row) {
  rows.Number(kStartMicros + row / 4 * 1'000'000).Text("Page_", rows.Skewed(1'000'000));
  const int64_t editor = rows.Skewed(rows.total / 4 + 1);
  AddAddress(rows, 11 + editor % 200, editor);
  rows.Number(static_cast<int32_t>(rows.Skewed(20'000)));
}

constexpr int64_t kLanguagesPerRepository = 3;
constexpr int64_t kCommitsPerRepository = 30;

void AddCommit(Rows& rows, int64_t row) {
  const int64_t repositories = rows.total / kCommitsPerRepository + 1;
  const int64_t author = rows.Skewed(rows.total / 10 + 1);
  // Authors keep to a few repositories, of which some are popular with everyone.
  const uint64_t choice = Mix(rows.seed + author * 16 + rows.Skewed(16));
  const int64_t repository =
      choice % 4 == 0 ? rows.Skewed(repositories) : static_cast<int64_t>(choice / 4 % repositories);
  rows.Number(kStartMicros + row * 1'000'000).Text("author-", author).Text("repo-", repository);
}

void AddLanguage(Rows& rows, int64_t row) {
  // One list for each of a repository's rows, so that it names no language twice.
  constexpr std::string_view kNames[kLanguagesPerRepository][8] = {
      {"JavaScript", "Python", "Java", "C++", "Go", "Ruby", "Rust", "Haskell"},
      {"HTML", "C", "TypeScript", "CSS", "PHP", "C#", "Kotlin", "Scala"},
      {"Shell", "Makefile", "Dockerfile", "CMake", "Perl", "Lua", "R", "Assembly"}};
  rows.Text("repo-", row / kLanguagesPerRepository);
  rows.Text(kNames[row % kLanguagesPerRepository][rows.Skewed(8)])
      .Number(100 + rows.Skewed(50'000'000));
}

struct Sample {
  std::string_view name;
  SchemaPtr schema;
  void (*add)(Rows& rows, int64_t row);
};

std::vector<Sample> Samples() {
  using arrow::schema;
  const TypePtr time = arrow::timestamp(arrow::TimeUnit::MICRO, "UTC");
  const TypePtr &text = arrow::utf8(), &int32 = arrow::int32(), &int64 = arrow::int64();
  return {
      {"logs",
       schema({{"ts", time},
               {"service", text},
               {"host", text},
               {"level", text},
               {"status", int32},
               {"user_id", int64},
               {"ip", text},
               {"latency_ms", arrow::float64()},
               {"trace_id", text},
               {"message", text}}),
       AddLog},
      {"records",
       schema({{"key", arrow::fixed_size_binary(10)}, {"value", arrow::fixed_size_binary(90)}}),
       AddRecord},
      {"pageviews", schema({{"hour", time}, {"language", text}, {"title", text}, {"views", int64}}),
       AddPageView},
      {"edits", schema({{"ts", time}, {"title", text}, {"ip", text}, {"bytes", int32}}), AddEdit},
      {"commits", schema({{"ts", time}, {"author", text}, {"repo", text}}), AddCommit},
      {"languages", schema({{"repo", text}, {"language", text}, {"bytes", int64}}), AddLanguage}};
}

BatchPtr MakeBatch(const Sample& sample, int64_t first, int64_t total, uint64_t seed) {
  Rows rows(sample.schema, total, seed);
  for (int64_t row = first; row < std::min(first + kSampleBatchRows, total); ++row) {
    rows.Start(row);
    sample.add(rows, row);
  }
  return rows.Finish();
}

}  // namespace

std::vector<std::string> SampleNames() {
  std::vector<std::string> names;
  for (const Sample& sample : Samples()) names.emplace_back(sample.name);
  return names;
}

Result<ReaderPtr> Generate(std::string_view name, int64_t rows, uint64_t seed) {
  const std::vector<Sample> samples = Samples();
  const auto found = std::ranges::find(samples, name, &Sample::name);
  if (found == samples.end()) return arrow::Status::Invalid("there is no sample ", Quoted(name));
  if (rows < 0 || rows > kMaxRows) {
    return arrow::Status::Invalid("a sample has at most ", Counted(kMaxRows, "row"));
  }
  auto wave = [sample = *found, rows, seed,
               first = int64_t{0}]() mutable -> Result<std::vector<BatchPtr>> {
    const int64_t left = (rows - first + kSampleBatchRows - 1) / kSampleBatchRows;
    std::vector<BatchPtr> batches(std::min<int64_t>(left, format::ThreadCount()));
    ARROW_RETURN_NOT_OK(format::ParallelFor(batches.size(), [&](int64_t i) {
      batches[i] = MakeBatch(sample, first + i * kSampleBatchRows, rows, seed);
      return arrow::Status::OK();
    }));
    first += kSampleBatchRows * std::ssize(batches);
    return batches;
  };
  return ReadAhead(found->schema, Flatten(std::move(wave)));
}

}  // namespace quire::convert
