#include "reader/index_filter.h"

#include "reader/text_search.h"
#include "reader/value_filter.h"

namespace quire::reader {

arrow::Result<IndexAnswer> AskIndexes(const Predicate& test, const FilterSite& site) {
  if (test.filter) return AskValueIndex(*test.filter, site);
  return AskTextIndex(test, site);
}

}  // namespace quire::reader
