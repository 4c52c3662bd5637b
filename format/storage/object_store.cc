#include "format/storage/object_store.h"

#include <fmt/format.h>

namespace quire::storage {

std::string ObjectStore::ReceiptName(std::string_view name, uint64_t writer) {
  return fmt::format(".{}.{:016x}{}", name, writer, kTemporarySuffix);
}

std::optional<std::string_view> ObjectStore::UploadedName(std::string_view name) {
  if (!name.starts_with('.') || !name.ends_with(kTemporarySuffix)) return std::nullopt;
  name.remove_suffix(kTemporarySuffix.size());
  const size_t end = name.rfind('.');
  if (end == 0 || end == std::string_view::npos) return std::nullopt;
  return name.substr(1, end - 1);
}

}  // namespace quire::storage
