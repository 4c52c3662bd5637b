#include "reader/row_filter.h"

#include <algorithm>
#include <utility>

#include <roaring/roaring.hh>

namespace quire::reader {
namespace {

using format::Coverage;

class Constant : public RowFilter {
 public:
  explicit Constant(Coverage coverage) : coverage_(coverage) {}

  double cost() const override { return 0; }
  Coverage Cover(int64_t /*first_row*/, int64_t /*end_row*/) const override { return coverage_; }
  arrow::Status Narrow(RowMask& mask) const override {
    if (coverage_ == Coverage::kNone) mask.Drop(mask.first_row(), mask.end_row());
    return arrow::Status::OK();
  }

 private:
  Coverage coverage_;
};

bool IsEmpty(const RowMask& mask) { return mask.Next(mask.first_row()) == mask.end_row(); }

/// AND or OR: `decisive` is the coverage of one term that settles the whole.
class Junction : public RowFilter {
 public:
  Junction(Coverage decisive, std::vector<RowFilterPtr> terms)
      : decisive_(decisive), terms_(std::move(terms)) {
    std::ranges::stable_sort(terms_, {}, &RowFilter::cost);
  }

  double cost() const override { return terms_.back()->cost(); }

  Coverage Cover(int64_t first_row, int64_t end_row) const override {
    Coverage result = decisive_ == Coverage::kNone ? Coverage::kAll : Coverage::kNone;
    for (const RowFilterPtr& term : terms_) {
      const Coverage coverage = term->Cover(first_row, end_row);
      if (coverage == decisive_) return coverage;
      if (coverage == Coverage::kSome) result = coverage;
    }
    return result;
  }

  arrow::Status Narrow(RowMask& mask) const override {
    if (decisive_ == Coverage::kAll) return NarrowToAny(mask);
    for (size_t i = 0; i < terms_.size() && !IsEmpty(mask); ++i) {
      ARROW_RETURN_NOT_OK(terms_[i]->Narrow(mask));
    }
    return arrow::Status::OK();
  }

 private:
  arrow::Status NarrowToAny(RowMask& mask) const {
    RowMask failing = mask;
    for (size_t i = 0; i < terms_.size() && !IsEmpty(failing); ++i) {
      RowMask passing = failing;
      ARROW_RETURN_NOT_OK(terms_[i]->Narrow(passing));
      failing.Drop(passing);
    }
    mask.Drop(failing);
    return arrow::Status::OK();
  }

  Coverage decisive_;
  std::vector<RowFilterPtr> terms_;
};

class KnownRows : public RowFilter {
 public:
  explicit KnownRows(roaring::Roaring rows) : rows_(std::move(rows)) {}

  double cost() const override { return kIndexCost; }

  Coverage Cover(int64_t first_row, int64_t end_row) const override {
    const auto count = roaring_bitmap_range_cardinality(&rows_.roaring, first_row, end_row);
    if (count == 0) return Coverage::kNone;
    return std::cmp_equal(count, end_row - first_row) ? Coverage::kAll : Coverage::kSome;
  }

  arrow::Status Narrow(RowMask& mask) const override {
    mask.Keep(mask.first_row(), mask.rows(),
              RowMask::Of(rows_, 0, mask.first_row(), mask.rows()).words());
    return arrow::Status::OK();
  }

 private:
  roaring::Roaring rows_;
};

RowFilterPtr Join(std::vector<RowFilterPtr> terms, const RowFilterPtr& decisive,
                  const RowFilterPtr& neutral) {
  std::erase(terms, neutral);
  if (terms.empty()) return neutral;
  if (std::ranges::find(terms, decisive) != terms.end()) return decisive;
  if (terms.size() == 1) return terms[0];
  return std::make_shared<Junction>(decisive->Cover(0, 0), std::move(terms));
}

}  // namespace

const RowFilterPtr& EveryRow() {
  static const RowFilterPtr filter = std::make_shared<Constant>(Coverage::kAll);
  return filter;
}

const RowFilterPtr& NoRow() {
  static const RowFilterPtr filter = std::make_shared<Constant>(Coverage::kNone);
  return filter;
}

RowFilterPtr AllOf(std::vector<RowFilterPtr> filters) {
  return Join(std::move(filters), NoRow(), EveryRow());
}

RowFilterPtr AnyOf(std::vector<RowFilterPtr> filters) {
  return Join(std::move(filters), EveryRow(), NoRow());
}

RowFilterPtr OnlyRows(roaring::Roaring rows) {
  return rows.isEmpty() ? NoRow() : std::make_shared<KnownRows>(std::move(rows));
}

}  // namespace quire::reader
