#include <fnmatch.h>

#include <algorithm>
#include <filesystem>
#include <set>

#include <arrow/util/string.h>
#include <fmt/format.h>
#include <fmt/ranges.h>

#include "format/table_store.h"
#include "tools/convert/cells.h"
#include "tools/convert/importer.h"

namespace quire::convert {
namespace {

using arrow::Result;
using arrow::Status;
using storage::Entry;
using storage::PathKind;

constexpr int kMaxDepth = 32;
constexpr std::string_view kWildcards = "*?[";

std::string Join(const std::string& directory, std::string_view name) {
  return fmt::format("{}{}{}", directory, directory.empty() || directory.ends_with('/') ? "" : "/",
                     name);
}

std::string ParentOf(const std::string& path) {
  const size_t slash = path.rfind('/');
  return slash == std::string::npos ? "" : path.substr(0, std::max<size_t>(slash, 1));
}

std::string_view LastPart(std::string_view path) { return path.substr(path.rfind('/') + 1); }

bool IsKeyValue(std::string_view name) {
  const size_t split = name.find('=');
  return split != std::string_view::npos && split > 0;
}

/// `_SUCCESS`, `_temporary`, `.part-0.crc` and the like.
bool IsHidden(std::string_view name) {
  return name.starts_with('.') || (name.starts_with('_') && !IsKeyValue(name));
}

bool IsPipe(const std::string& path) {
  std::error_code ignored;
  return path == "-" || std::filesystem::is_other(path, ignored);
}

/// A listing does not follow links. As in a shell, `*` does and `**` does not.
bool IsLinkToDirectory(const std::string& path) {
  std::error_code ignored;
  return std::filesystem::is_directory(path, ignored);
}

/// Expands the paths of one command.
class Lister {
 public:
  explicit Lister(const InputOptions& options) : options_(options) {}

  /// A lone file is read as it is, whatever the directories around it say.
  Status Add(std::string path, bool is_alone) {
    if (IsPipe(path)) return AddPipe(path);
    while (path.size() > 1 && path.ends_with('/')) path.pop_back();
    ARROW_ASSIGN_OR_RAISE(store_, storage::StorageFor(path));
    ARROW_ASSIGN_OR_RAISE(const PathKind kind, store_->Find(path));
    if (kind == PathKind::kFile) {
      if (!is_alone && IsMarker(path)) return Status::OK();
      ARROW_ASSIGN_OR_RAISE(const Format format, FormatOfNamed(path, path));
      if (!is_alone) return AddFile(path, format);
      inputs_.push_back({path, format});
      return Status::OK();
    }
    const size_t before = inputs_.size();
    if (kind == PathKind::kDirectory) {
      ARROW_RETURN_NOT_OK(AddDirectory(path, 0));
    } else if (const size_t wild = path.find_first_of(kWildcards); wild != std::string::npos) {
      const size_t start = path.rfind('/', wild) + 1;
      const auto parts = arrow::internal::SplitString(std::string_view(path).substr(start), '/');
      ARROW_RETURN_NOT_OK(AddMatches(ParentOf(path.substr(0, start)), parts, 0));
    } else {
      return Status::IOError(path, ": no such file or directory");
    }
    if (inputs_.size() > before) return Status::OK();
    return Status::Invalid(path, ": no data files found",
                           skipped_ > 0 ? "; --from reads files without a known extension" : "");
  }

  Result<std::vector<Input>> Finish() {
    if (inputs_.empty()) return Status::Invalid("there is no input");
    if (skipped_ > 0 && options_.notify) {
      options_.notify(fmt::format("skipped {} of another or unknown format, such as {}",
                                  Counted(skipped_, "file"), first_skipped_));
    }
    if (options_.version && std::ranges::count(inputs_, Format::kQuire, &Input::format) == 0) {
      return Status::Invalid("--at needs an input that is a Quire table");
    }
    return std::move(inputs_);
  }

 private:
  /// What a shell's `lake/*` brings along.
  static bool IsMarker(const std::string& path) { return LastPart(path) == "_SUCCESS"; }

  Result<Format> FormatOfNamed(const std::string& path, const std::string& name) const {
    if (const auto format = options_.format ? options_.format : FormatOfPath(path)) return *format;
    return Status::Invalid(name,
                           ": its name tells no format that can be read; give --from with one of ",
                           fmt::format("{}", fmt::join(FormatNames(), ", ")));
  }

  Status AddPipe(const std::string& path) {
    const std::string name = path == "-" ? "standard input" : path;
    ARROW_ASSIGN_OR_RAISE(const Format format, FormatOfNamed(path, name));
    ARROW_ASSIGN_OR_RAISE(auto bytes, At(name, Spool(path)));
    inputs_.push_back({name, format, {}, std::move(bytes)});
    return Status::OK();
  }

  Status AddFile(const std::string& path, Format format) {
    // The root of a managed table lies above its partitions and, in Iceberg, above `data`.
    std::string root = ParentOf(path);
    while (IsKeyValue(LastPart(root))) root = ParentOf(root);
    if (LastPart(root) == "data" && !root.ends_with("://data"))
      ARROW_RETURN_NOT_OK(RefuseManaged(ParentOf(root)));
    ARROW_RETURN_NOT_OK(RefuseManaged(root));
    inputs_.push_back({path, format, PartitionOfPath(path)});
    return Status::OK();
  }

  /// A file that nobody named is read only if it looks like data.
  Status AddFound(const std::string& path, const Entry& entry, int depth) {
    if (entry.is_directory) return AddDirectory(path, depth + 1);
    if (entry.size_bytes == 0) return Status::OK();
    const std::optional<Format> own = FormatOfPath(path), wanted = options_.format;
    const bool fits = !own || !wanted || own == wanted || (IsCsv(*own) && IsCsv(*wanted)) ||
                      (IsJson(*own) && IsJson(*wanted));
    if (fits && (own || wanted)) return AddFile(path, wanted ? *wanted : *own);
    if (skipped_++ == 0) first_skipped_ = path;
    return Status::OK();
  }

  Result<std::vector<Entry>> List(const std::string& directory, int depth) const {
    if (depth > kMaxDepth) return Status::Invalid(directory, ": directories nest too deeply");
    ARROW_ASSIGN_OR_RAISE(auto entries, store_->List(directory.empty() ? "." : directory));
    std::erase_if(entries, [](const Entry& entry) { return IsHidden(entry.name); });
    std::ranges::sort(entries, {}, &Entry::name);
    return entries;
  }

  Status AddDirectory(const std::string& path, int depth) {
    ARROW_ASSIGN_OR_RAISE(const int64_t version, format::TableStore(path, store_).NewestVersion());
    if (version > 0) {
      inputs_.push_back({path, Format::kQuire});
      return Status::OK();
    }
    if (!IsKeyValue(LastPart(path))) ARROW_RETURN_NOT_OK(RefuseManaged(path));
    ARROW_ASSIGN_OR_RAISE(const auto entries, List(path, depth));
    for (const Entry& entry : entries) {
      ARROW_RETURN_NOT_OK(AddFound(Join(path, entry.name), entry, depth));
    }
    return Status::OK();
  }

  /// Adds what `parts` match below `directory`; `**` matches any number of directories.
  Status AddMatches(const std::string& directory, std::span<const std::string_view> parts,
                    int depth) {
    const bool any_depth = parts[0] == "**" && parts.size() > 1;
    if (any_depth) ARROW_RETURN_NOT_OK(AddMatches(directory, parts.subspan(1), depth));
    ARROW_ASSIGN_OR_RAISE(const auto entries, List(directory, depth));
    const std::string pattern(parts[0]);
    for (const Entry& entry : entries) {
      if (fnmatch(pattern.c_str(), entry.name.c_str(), 0) != 0) continue;
      const std::string path = Join(directory, entry.name);
      if (parts.size() == 1) {
        ARROW_RETURN_NOT_OK(AddFound(path, entry, depth));
      } else if (entry.is_directory || (!any_depth && IsLinkToDirectory(path))) {
        ARROW_RETURN_NOT_OK(AddMatches(path, parts.subspan(any_depth ? 0 : 1), depth + 1));
      }
    }
    return Status::OK();
  }

  Result<bool> Has(const std::string& directory, std::string_view child) const {
    ARROW_ASSIGN_OR_RAISE(const PathKind kind, store_->Find(Join(directory, child)));
    return kind == PathKind::kDirectory;
  }

  /// The kind of table whose root is `directory`, or empty.
  Result<std::string_view> ManagerOf(const std::string& directory) const {
    ARROW_ASSIGN_OR_RAISE(const bool delta, Has(directory, "_delta_log"));
    if (delta) return "a Delta";
    ARROW_ASSIGN_OR_RAISE(const bool hudi, Has(directory, ".hoodie"));
    if (hudi) return "a Hudi";
    ARROW_ASSIGN_OR_RAISE(const bool metadata, Has(directory, "metadata"));
    if (!metadata) return "";
    ARROW_ASSIGN_OR_RAISE(const auto entries, store_->List(Join(directory, "metadata")));
    const auto is_iceberg = [](const Entry& entry) {
      return entry.name.find(".metadata.json") != std::string::npos;
    };
    return std::ranges::any_of(entries, is_iceberg) ? "an Iceberg" : "";
  }

  Status RefuseManaged(const std::string& directory) {
    if (!checked_.insert(directory).second) return Status::OK();
    ARROW_ASSIGN_OR_RAISE(const std::string_view manager, ManagerOf(directory));
    if (manager.empty()) return Status::OK();
    return Status::Invalid(directory.empty() ? "." : directory, " is ", manager,
                           " table, whose files also hold deleted and replaced rows; export it to "
                           "plain Parquet with its own tools first");
  }

  const InputOptions& options_;
  std::shared_ptr<storage::Storage> store_;
  std::vector<Input> inputs_;
  std::set<std::string> checked_;
  int64_t skipped_ = 0;
  std::string first_skipped_;
};

}  // namespace

Result<std::vector<Input>> ListInputs(const std::vector<std::string>& paths,
                                      const InputOptions& options) {
  Lister lister(options);
  for (const std::string& path : paths) ARROW_RETURN_NOT_OK(lister.Add(path, paths.size() == 1));
  return lister.Finish();
}

}  // namespace quire::convert
