#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include <arrow/util/type_fwd.h>

/// Other formats, in and out.
namespace quire::convert {

enum class Format { kQuire, kParquet, kArrow, kOrc, kCsv, kTsv, kJsonLines, kJson, kMmdb };

/// What `--from` and `--to` call the format; also its usual extension.
std::string_view NameOf(Format format);
std::vector<std::string> FormatNames();
std::optional<Format> FormatNamed(std::string_view name);

/// By extension, in either case, looking through that of a compression: `a.CSV.gz` is CSV.
std::optional<Format> FormatOfPath(std::string_view path);
/// By extension too: `.gz`, `.zst`, `.bz2` or `.lz4`.
arrow::Compression::type CompressionOfPath(std::string_view path);

inline bool IsCsv(Format format) { return format == Format::kCsv || format == Format::kTsv; }
inline bool IsJson(Format format) {
  return format == Format::kJsonLines || format == Format::kJson;
}

}  // namespace quire::convert
