#pragma once

#include <cstdint>
#include <map>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "tools/convert/text/scalar_profile.h"

/// What CSV and JSON each supply to the two passes. Every text given to these classes is followed
/// by `format::kSlackBytes` that can be read.
namespace quire::convert {

/// How the second pass reads the columns.
struct Plan {
  struct Column {
    Spelling spelling;
    /// Whether `""` is NULL in a column that is not text, as in a file that quotes every field.
    bool empty_is_null = false;
    /// For a guess: the type rests on every value being in quotes.
    bool needs_quotes = false;
  };

  /// Makes the second pass refuse every record that would have changed the plan.
  void MarkAsGuess();

  SchemaPtr schema;
  /// As in `InputOptions`.
  std::vector<std::string> required;
  /// For CSV, one for each field.
  std::vector<Column> columns;
  /// For JSON: for all fields.
  Spelling spelling;
  /// For JSON: the last field is a map of the keys that no other field names.
  bool last_takes_rest = false;
  /// Whether it may serve as a guess: what it says of each column holds for any further records
  /// that a guess accepts.
  bool is_settled = true;
  bool is_guess = false;
};

/// What the first pass has learnt from some of the records.
class Survey {
 public:
  virtual ~Survey() = default;

  /// `later` is of the same class, and covers records that follow these.
  virtual void Merge(Survey& later) = 0;
  /// Of columns, and of the fields within them.
  virtual size_t CountNames() const = 0;
  /// Chooses the types, and reports through `options.notify`. If `must_go_on`, what is ambiguous
  /// stays text rather than being an error.
  virtual arrow::Result<Plan> Resolve(const InputOptions& options, bool must_go_on) = 0;

  int64_t rows = 0;
  /// Those of `rows` that hold nothing but delimiters, if the user is to hear of them.
  int64_t empty_rows = 0;
};

/// The rows with which a block ends, and which are mere padding if the file ends there too.
struct Padding {
  size_t size_bytes = 0;
  int64_t rows = 0;
};

/// The bad records of one block.
struct Flaws {
  struct Flaw {
    /// Within the block, with its line break.
    std::string_view record;
    std::string cause;
  };

  /// A record's first cause stands. Returns whether to look for more.
  bool Add(std::string_view record, std::string cause) {
    found.emplace(record.data(), Flaw{record, std::move(cause)});
    return wants_all;
  }
  bool wants_more() const { return wants_all || found.empty(); }

  bool wants_all = false;
  /// By where they start.
  std::map<const char*, Flaw> found;
};

/// How the records of one file are written. Immutable: threads may share it.
class Layout {
 public:
  virtual ~Layout() = default;

  /// The length of the whole records with which `text` starts. `depth` counts the brackets that are
  /// open around records, and is moved as far.
  virtual size_t Cut(std::string_view text, int64_t& depth) const = 0;
  virtual Padding FindPadding(std::string_view /*block*/) const { return {}; }
  /// `plan` without the columns that `block` lacks, if `Build` would spend time on those.
  virtual std::optional<Plan> Narrow(std::string_view /*block*/, const Plan& /*plan*/) const {
    return std::nullopt;
  }
  /// Fails if a file that ends with `block`, which starts at `depth`, was cut short.
  virtual arrow::Status CheckEnd(std::string_view /*block*/, int64_t /*depth*/) const {
    return arrow::Status::OK();
  }
  /// The first pass, which leaves out the records that it adds to `flaws`.
  virtual std::unique_ptr<Survey> Scan(std::string_view block, Flaws& flaws) const = 0;
  /// The second pass. It gives null if it adds any record to `flaws`.
  virtual arrow::Result<BatchPtr> Build(std::string_view block, const Plan& plan,
                                        int64_t expected_rows, Flaws& flaws) const = 0;

  /// What comes before the first record: a title, a header, a bracket.
  size_t head_bytes = 0;
  /// A guess, or 0.
  size_t columns = 0;
};

using LayoutPtr = std::shared_ptr<const Layout>;

/// Works out the layout from the `start` of a file. Gives null if it needs more of the file, which
/// it never does if `is_all`.
using LayoutFinder = arrow::Result<LayoutPtr> (*)(std::string_view start, bool is_all,
                                                  Format format, const InputOptions& options);

arrow::Result<LayoutPtr> FindCsvLayout(std::string_view start, bool is_all, Format format,
                                       const InputOptions& options);
arrow::Result<LayoutPtr> FindJsonLayout(std::string_view start, bool is_all, Format format,
                                        const InputOptions& options);
/// One record to a line, whatever the first one looks like.
LayoutPtr JsonLinesLayout();

/// What a pass made of one block. Lines count from the block's start.
struct Outcome {
  std::unique_ptr<Survey> survey;
  BatchPtr batch;
  std::vector<BadRecord> bad;
  int64_t lines = 0;
  /// Of the first pass.
  size_t size_bytes = 0;
  Padding padding;
};

/// If the run `sets_aside` bad records, they are left for the second pass to report.
Outcome ScanBlock(const Layout& layout, std::string_view block, bool sets_aside);
arrow::Result<Outcome> BuildBlock(const Layout& layout, std::string_view block, const Plan& plan,
                                  int64_t expected_rows, bool sets_aside);
/// Hands over the bad records of a block that starts at `line`, and moves `line` past the block.
arrow::Status Report(Outcome& outcome, const std::string& path, const InputOptions& options,
                     int64_t& line);

/// Why a record that lacks a required column is bad.
std::string Lacks(const std::string& name);

/// The type that `--types` gives a column, or null.
TypePtr ForcedType(const InputOptions& options, const std::string& name);

}  // namespace quire::convert
