#include "reader/index_filter.h"

#include "reader/text_search.h"

namespace quire::reader {

arrow::Result<IndexAnswer> AskIndexes(const Predicate& test, const FilterSite& site) {
  return AskTextIndex(test, site);
}

}  // namespace quire::reader
