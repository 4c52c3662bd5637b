#pragma once

#include <cstdint>
#include <functional>
#include <limits>
#include <optional>
#include <span>
#include <string>
#include <string_view>

#include <arrow/result.h>

#include "encoding/numbers.h"
#include "encoding/numbers/bit_packing.h"
#include "encoding/numbers/compare.h"
#include "encoding/numbers/lanes.h"
#include "encoding/width.h"
#include "format/bytes.h"

/// What an encoding of numbers provides, and what it may use of the others.
namespace quire::encoding {

/// The first byte of a page, and its row in the registry. A page may hold other pages, but only
/// those with a lower number, which bounds their nesting.
enum class SchemeId : uint8_t {
  kConstant,
  kPlain,
  kPacked,
  kSparse,
  kDelta,
  kSplit,
  kAlp,
  kRuns,
  kZstd,
  kEnd
};

/// One way to encode some values, which must outlive it.
struct Plan {
  SchemeId scheme = SchemeId::kPlain;
  /// The expected size, for each value.
  double bits = std::numeric_limits<double>::infinity();
  /// The bits for each value that it must save to be worth the time of reading it.
  double effort = 0;
  /// Appends what follows the first byte.
  std::function<void(std::string&)> write;
  /// The least that a value counts for when pages are cut.
  double page_bits = 0;

  double cost() const { return bits + effort; }
};

/// Its functions get at least one value, and pages without their first byte.
struct Scheme {
  std::string_view name;
  /// May return nothing where it does not apply, or cannot cost less than the best plan so far.
  std::optional<Plan> (*plan)(const Profile& profile, const Plan& to_beat) = nullptr;
  arrow::Status (*decode)(const Encoded& page, uint8_t* out) = nullptr;
  /// A position may be repeated.
  arrow::Status (*take)(const Encoded& page, std::span<const uint32_t> positions,
                        uint8_t* out) = nullptr;
  arrow::Status (*select)(const Encoded& page, const Condition& condition, uint64_t* out) = nullptr;
};

extern const Scheme kConstantScheme, kPlainScheme, kPackedScheme, kSparseScheme, kDeltaScheme,
    kSplitScheme, kAlpScheme, kRunsScheme, kZstdScheme;

/// By `SchemeId`.
std::span<const Scheme* const> NumberSchemes();

/// The cheapest plan for at least one value, among the schemes before `end`.
Plan ChoosePlan(const format::ValuesView& values, SchemeId end);
void WritePage(const Plan& plan, std::string& out);

/// Appends a page within a page, after its size.
void WriteInnerPage(const Plan& plan, std::string& out);
/// Consumes such a page from one of scheme `outer`.
arrow::Result<Encoded> ReadInnerPage(format::ByteReader& bytes, format::ValueType type,
                                     int64_t count, SchemeId outer);

/// The page that is compressed in `page`, a zstd page without its first byte. It lies in `room`.
arrow::Result<Encoded> InflatePage(const Encoded& page, Scratch& room);

/// `SelectNumbers` or `SelectCodes`.
arrow::Status SelectWhere(const Encoded& page, const Condition& condition, uint64_t* out);

/// `Scheme::select` by way of `decode`.
arrow::Status SelectDecoded(decltype(Scheme::decode) decode, const Encoded& page,
                            const Condition& condition, uint64_t* out);

/// What `bytes` of header come to for each value.
inline double HeaderBits(const Profile& profile, int bytes) {
  return 8.0 * bytes / static_cast<double>(profile.values.count);
}

/// `Scheme::select` for a reader whose `NextValues` writes one vector after another.
template <typename Reader>
arrow::Status SelectByVectors(Reader& reader, const Encoded& page, const Condition& condition,
                              uint64_t* out) {
  const Comparison comparison = Comparison::OfValues(page.type, condition);
  alignas(64) uint8_t vector[kVectorValues * 8];
  for (int64_t first = 0; first < page.count; first += kVectorValues) {
    const int64_t count = reader.NextValues(vector);
    ARROW_RETURN_NOT_OK(comparison.Select(vector, count, out + first / 64));
  }
  return {};
}

}  // namespace quire::encoding
