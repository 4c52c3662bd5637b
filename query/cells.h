#pragma once

#include <cstdint>
#include <memory>
#include <string_view>
#include <vector>

#include <arrow/result.h>

#include "query/arrays.h"

namespace quire::query {

/// One column of keys, in the form that hashing and comparing need: one or two words for each
/// value, which are equal where SQL's values are.
///
///     number     its `format::KeyOf`, as for a decimal of up to 18 digits
///     decimal    the high half with its sign flipped, then the low half
///     interval   months and days, then nanoseconds
///     bytes      up to 15 of them, padded with zeros, then their length in one byte;
///                or a pointer, then the length under a top byte of 0xFF
///
/// The words of a NULL are zero.
class Cells {
 public:
  /// Whether values of this type can be keys: any without children.
  static bool Supports(const TypePtr& type);
  /// Keeps alive whatever the cells point into.
  static arrow::Result<Cells> Make(const ArrayPtr& array);
  static arrow::Result<std::vector<Cells>> Make(const std::vector<ArrayPtr>& arrays);
  /// The rows at `positions`, which may be `kNoRow`.
  static arrow::Result<Cells> Make(const ArrayPtr& array, Positions positions);
  /// Numbers of `type`, by their keys.
  static Cells FromKeys(const TypePtr& type, Vector<uint64_t> keys, Vector<uint8_t> nulls);

  /// No rows yet.
  explicit Cells(const TypePtr& type);

  const TypePtr& type() const { return type_; }
  int64_t rows() const { return std::ssize(words_) / width_; }
  bool is_null(int64_t row) const { return !nulls_.empty() && nulls_[row] != 0; }
  /// Whether each value is one word, which orders as the value does.
  bool is_number() const { return width_ == 1; }
  const uint64_t* words() const { return words_.data(); }
  bool may_have_nulls() const { return !nulls_.empty(); }
  int64_t size_bytes() const { return SizeBytes(words_) + SizeBytes(nulls_) + arena_bytes_; }

  Cells Pick(Positions positions) const;
  /// Copies rows of `from`, with the bytes that they point to unless those are lent.
  void Append(const Cells& from, Positions positions);
  /// Lets those who append its rows keep all of its bytes alive, in place of copying some. Returns
  /// about how many bytes that is.
  int64_t Lend();

  /// Makes room for this many rows in all.
  void Reserve(int64_t rows) { words_.reserve(rows * width_); }

  /// Writes rows for another process of the same build. The cells must outlive it.
  class Packer {
   public:
    explicit Packer(const Cells& cells);

    int64_t Words(Positions positions) const;
    /// Returns the end of what it wrote.
    uint64_t* Pack(Positions positions, uint64_t* out) const;

   private:
    const Cells& cells_;
    bool has_long_values_ = false;
  };
  /// `count` rows from `first` on, of the `rows` that were packed at `in`, which must outlive them.
  /// Moves `in` past all of those.
  static Cells Unpack(const TypePtr& type, int64_t rows, int64_t first, int64_t count,
                      const uint64_t*& in);

  /// Mixes each row into its hash.
  void Hash(uint64_t* hashes) const;
  /// Sets `differs[i]` where row `first + i` is not row `rows[i]` of `other`, and leaves the rest.
  void MarkDifferent(int64_t first, const Cells& other, Positions rows, uint8_t* differs) const;
  /// Orders equal intervals by how they are spelt, as a day and as 24 hours. Zero for other values.
  int CompareSpelling(int64_t row, const Cells& other, int64_t other_row) const;
  /// Row `first + i` of `other` equals row `rows[i]`, which takes its spelling if that is greater.
  /// So the spelling that a key ends up with does not depend on which came first.
  void KeepGreatestSpelling(const Cells& other, int64_t first, Positions rows);
  /// Negative, zero or positive, as SQL orders two values that are not NULL.
  int Compare(int64_t row, const Cells& other, int64_t other_row) const {
    if (!is_number()) return CompareWide(row, other, other_row);
    const uint64_t a = words_[row];
    const uint64_t b = other.words_[other_row];
    return static_cast<int>(a > b) - static_cast<int>(a < b);
  }

  /// For each row, a number that never falls as the value rises.
  Vector<uint64_t> Prefixes() const;

  /// The rows at `positions`, as an array of `type()`.
  arrow::Result<ArrayPtr> ToArray(Positions positions) const;

 private:
  enum class Form { kNumber, kDecimal, kInterval, kBytes };

  template <typename RowOf>
  void Fill(const arrow::ArrayData& values, int64_t rows, const RowOf& row_of);
  void SetNull(int64_t row);
  void CopyWords(Positions positions, uint64_t* out) const;
  int CompareWide(int64_t row, const Cells& other, int64_t other_row) const;
  std::string_view bytes(int64_t row) const;
  const char* Store(std::string_view bytes);
  arrow::Result<std::vector<format::BufferPtr>> ToBytes() const;
  arrow::Result<format::BufferPtr> ToFixedWidth() const;

  TypePtr type_;
  Form form_ = Form::kNumber;
  int width_ = 1;
  Vector<uint64_t> words_;
  /// 1 for a NULL; empty while there are none.
  Vector<uint8_t> nulls_;
  std::vector<std::shared_ptr<const void>> owners_;
  std::span<char> arena_;
  int64_t arena_bytes_ = 0;
  bool lent_ = false;
};

}  // namespace quire::query
