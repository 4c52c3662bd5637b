#include "reader/index_filter.h"

namespace quire::reader {

arrow::Result<IndexAnswer> AskIndexes(const Predicate& /*test*/, const FilterSite& /*site*/) {
  return IndexAnswer{};
}

}  // namespace quire::reader
