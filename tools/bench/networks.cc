// Times lookups of `country.iso_code` in Quire and in libmaxminddb, for networks.py:
//
//     bench_networks DATABASE.mmdb FILE.quire ADDRESSES.txt THREADS COUNT BATCH
//
// Prints both median times in seconds, and fails if the answers differ.

#include <arpa/inet.h>
#include <maxminddb.h>

#include <algorithm>
#include <chrono>
#include <fstream>
#include <functional>

#include <arrow/array/array_binary.h>
#include <arrow/array/builder_binary.h>
#include <arrow/table.h>
#include <arrow/util/thread_pool.h>
#include <fmt/format.h>

#include "format/parallel.h"
#include "quire/lookup.h"

namespace {

using arrow::Status;

arrow::Result<double> MedianSeconds(const std::function<Status()>& job) {
  std::vector<double> times(5);
  for (double& time : times) {
    const auto start = std::chrono::steady_clock::now();
    ARROW_RETURN_NOT_OK(job());
    time = std::chrono::duration<double>(std::chrono::steady_clock::now() - start).count();
  }
  std::ranges::sort(times);
  return times[times.size() / 2];
}

std::string_view CountryOf(const MMDB_s& mmdb, const char* address) {
  sockaddr_in four{.sin_family = AF_INET};
  sockaddr_in6 six{.sin6_family = AF_INET6};
  const bool is_four = inet_pton(AF_INET, address, &four.sin_addr) == 1;
  if (!is_four && inet_pton(AF_INET6, address, &six.sin6_addr) != 1) return {};
  int error = 0;
  MMDB_lookup_result_s result = MMDB_lookup_sockaddr(
      &mmdb, is_four ? reinterpret_cast<sockaddr*>(&four) : reinterpret_cast<sockaddr*>(&six),
      &error);
  MMDB_entry_data_s value{};
  if (result.found_entry) MMDB_get_value(&result.entry, &value, "country", "iso_code", nullptr);
  return {value.utf8_string, value.data_size};
}

Status Run(const std::vector<std::string>& arguments) {
  if (arguments.size() != 6) return Status::Invalid("run it with: python -m tools.bench networks");
  const int threads = std::stoi(arguments[3]);
  const int64_t count = std::stoll(arguments[4]);
  const int64_t batch = std::stoll(arguments[5]);
  ARROW_RETURN_NOT_OK(arrow::SetCpuThreadPoolCapacity(threads));
  std::vector<std::string> lines(count);
  std::ifstream file(arguments[2]);
  for (std::string& line : lines) std::getline(file, line);
  arrow::StringBuilder builder;
  ARROW_RETURN_NOT_OK(builder.AppendValues(lines));
  ARROW_ASSIGN_OR_RAISE(const auto addresses, builder.Finish());

  ARROW_ASSIGN_OR_RAISE(const quire::Source source, quire::Source::Open(arguments[1]));
  std::vector<std::shared_ptr<arrow::Table>> tables(count / batch);
  const auto in_quire = [&] {
    for (int64_t i = 0; i < std::ssize(tables); ++i) {
      ARROW_ASSIGN_OR_RAISE(tables[i], quire::Lookup(source, *addresses->Slice(i * batch, batch),
                                                     {.columns = {{"country.iso_code"}}}));
    }
    return Status::OK();
  };
  ARROW_ASSIGN_OR_RAISE(const double ours, MedianSeconds(in_quire));

  MMDB_s mmdb;
  if (const int code = MMDB_open(arguments[0].c_str(), MMDB_MODE_MMAP, &mmdb); code != 0) {
    return Status::IOError(arguments[0], ": ", MMDB_strerror(code));
  }
  const std::unique_ptr<MMDB_s, decltype(&MMDB_close)> closer(&mmdb, MMDB_close);
  std::vector<std::string_view> countries(count);
  const auto in_libmaxminddb = [&] {
    return quire::format::ParallelFor(threads, [&](int64_t share) {
      for (int64_t i = count * share / threads; i < count * (share + 1) / threads; ++i) {
        countries[i] = CountryOf(mmdb, lines[i].c_str());
      }
      return Status::OK();
    });
  };
  ARROW_ASSIGN_OR_RAISE(const double theirs, MedianSeconds(in_libmaxminddb));

  int64_t i = 0;
  for (const auto& table : tables) {
    for (const auto& chunk : table->column(0)->chunks()) {
      for (const auto country : static_cast<const arrow::StringArray&>(*chunk)) {
        if (country != countries[i++]) return Status::Invalid("they differ on ", lines[i - 1]);
      }
    }
  }
  fmt::println("[{}, {}]", ours, theirs);
  return Status::OK();
}

}  // namespace

int main(int argc, char** argv) {
  const Status status = Run({argv + 1, argv + argc});
  if (!status.ok()) fmt::println(stderr, "{}", status.message());
  return status.ok() ? 0 : 1;
}
