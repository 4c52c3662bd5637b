#include "tools/convert/formats.h"

#include <array>
#include <utility>

#include <arrow/util/string.h>

namespace quire::convert {
namespace {

/// In the order of `Format`.
constexpr std::array<std::string_view, 9> kNames = {"quire", "parquet", "arrow", "orc", "csv",
                                                    "tsv",   "jsonl",   "json",  "mmdb"};

constexpr std::pair<std::string_view, Format> kOtherExtensions[] = {
    {"pq", Format::kParquet}, {"parq", Format::kParquet},  {"arrows", Format::kArrow},
    {"ipc", Format::kArrow},  {"feather", Format::kArrow}, {"ndjson", Format::kJsonLines},
    {"tab", Format::kTsv},    {"psv", Format::kCsv}};

std::string ExtensionOf(std::string_view path) {
  const size_t dot = path.find_last_of("./");
  if (dot == std::string_view::npos || path[dot] == '/') return {};
  return arrow::internal::AsciiToLower(path.substr(dot + 1));
}

}  // namespace

std::string_view NameOf(Format format) { return kNames[static_cast<size_t>(format)]; }

std::vector<std::string> FormatNames() { return {kNames.begin(), kNames.end()}; }

std::optional<Format> FormatNamed(std::string_view name) {
  for (size_t i = 0; i < kNames.size(); ++i) {
    if (kNames[i] == name) return static_cast<Format>(i);
  }
  return std::nullopt;
}

std::optional<Format> FormatOfPath(std::string_view path) {
  if (CompressionOfPath(path) != arrow::Compression::UNCOMPRESSED) {
    path = path.substr(0, path.rfind('.'));
  }
  const std::string extension = ExtensionOf(path);
  for (const auto& [other, format] : kOtherExtensions) {
    if (other == extension) return format;
  }
  return FormatNamed(extension);
}

arrow::Compression::type CompressionOfPath(std::string_view path) {
  const std::string extension = ExtensionOf(path);
  if (extension == "gz" || extension == "gzip") return arrow::Compression::GZIP;
  if (extension == "zst" || extension == "zstd") return arrow::Compression::ZSTD;
  if (extension == "bz2") return arrow::Compression::BZ2;
  if (extension == "lz4") return arrow::Compression::LZ4_FRAME;
  return arrow::Compression::UNCOMPRESSED;
}

}  // namespace quire::convert
