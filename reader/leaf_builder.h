#pragma once

#include <cstdint>
#include <span>

#include <arrow/result.h>

#include "encoding/strings.h"
#include "format/leaf.h"
#include "format/page.h"
#include "reader/page_view.h"
#include "reader/selection.h"

namespace quire::reader {

/// A page with selected rows, and how many.
struct PageUse {
  const format::PageInfo* info = nullptr;
  int64_t rows = 0;
  /// Whether they were asked for by number, which says little about what will be asked next.
  bool is_random = false;
};

/// Decodes the selected rows of pages straight into the buffers of one `LeafData`.
class LeafBuilder {
 public:
  /// `type` is that of the pages' values or codes; byte strings need `strings`.
  LeafBuilder(const format::Leaf& leaf, format::ValueType type, const Selection& selection,
              const encoding::StringDecoder* strings);

  /// Makes room for the pages that will be added.
  arrow::Status Reserve(std::span<const PageUse> pages);
  /// `rows` of the page are selected.
  arrow::Status Add(const PageView& page, int64_t rows);
  /// In place of `Add` for some pages: what another builder has made of them.
  arrow::Status Append(const format::LeafData& part);
  arrow::Result<format::LeafData> Finish();

 private:
  /// Some of a page's slots or values: all if `bits` is null.
  struct Subset {
    const uint64_t* bits = nullptr;
    int64_t count = 0;
  };

  /// `Add` for so few of the page's rows that they are best followed by their positions.
  arrow::Status Pick(const PageView& page, int64_t rows);
  /// The slots of those rows, whose repetition levels it adds.
  arrow::Result<std::span<uint32_t>> PickSlots(const PageView& page, std::span<uint32_t> rows);
  /// Adds their definition levels, and turns them into the positions of the values that they hold.
  arrow::Result<std::span<uint32_t>> PickDefinition(const PageView& page,
                                                    std::span<uint32_t> slots);
  /// For slots that all hold a value.
  void AddDefined(int64_t slots);

  arrow::Result<Subset> AddRepetition(const PageView& page, Subset rows);
  arrow::Result<Subset> SpreadOverSlots(const PageView& page, Subset rows);
  /// Returns the values that the slots hold.
  arrow::Result<Subset> AddDefinition(const PageView& page, Subset slots);
  arrow::Status AddValidity(const uint64_t* valid, int64_t page_slots, Subset slots);
  arrow::Status AddNumbers(const encoding::Encoded& page, Subset wanted, uint8_t* out);
  /// `positions` are not looked at if `count` is that of the page.
  arrow::Status AddStrings(const PageView& page, int64_t count, const uint32_t* positions);
  arrow::Result<std::span<const uint32_t>> Positions(Subset subset, int64_t of);
  int64_t string_bytes() const;
  arrow::Status MoveStrings(int64_t capacity_bytes);
  arrow::Status MakeRoomForStrings(int64_t more_bytes);

  const format::Leaf& leaf_;
  const Selection& selection_;
  const encoding::StringDecoder* strings_;
  format::LeafData out_;
  PageScratch row_bits_;
  PageScratch slot_bits_;
  PageScratch valid_bits_;
  PageScratch value_bits_;
  PageScratch positions_;
  PageScratch decoded_;
  PageScratch slot_positions_;
};

}  // namespace quire::reader
