// The peer of MilliSort: a plain MPI sample sort of the same records.
//
//     mpirun -n 2 bench_sample_sort REPEAT RECORDS_PER_RANK...

#include <mpi.h>

#include <algorithm>
#include <numeric>
#include <string>
#include <vector>

#include <fmt/format.h>

#include "tools/cluster/sample_records.h"

namespace {

using quire::cli::SortDigest;

constexpr int kSamples = 64;

struct Record {
  uint8_t key[quire::cli::kSampleKeyBytes];
  uint8_t value[quire::cli::kSampleValueBytes];

  bool operator<(const Record& other) const { return std::memcmp(key, other.key, sizeof(key)) < 0; }
};

class SampleSort {
 public:
  SampleSort() {
    MPI_Comm_size(MPI_COMM_WORLD, &ranks_);
    MPI_Type_contiguous(sizeof(Record), MPI_BYTE, &type_);
    MPI_Type_commit(&type_);
  }

  /// Its buffers are kept from run to run, and it merges what arrives rather than sort again.
  const std::vector<Record>& Run(std::vector<Record>& records) {
    std::sort(records.begin(), records.end());
    std::vector<Record> own(kSamples);
    for (int i = 0; i < kSamples; ++i) own[i] = records[records.size() * i / kSamples];
    std::vector<Record> samples(own.size() * ranks_);
    MPI_Allgather(own.data(), kSamples, type_, samples.data(), kSamples, type_, MPI_COMM_WORLD);
    std::sort(samples.begin(), samples.end());

    std::vector<int> starts(ranks_ + 1, records.size());
    std::vector<int> counts(ranks_);
    for (int rank = ranks_ - 1; rank >= 0; --rank) {
      starts[rank] = std::lower_bound(records.begin(), records.end(), samples[rank * kSamples]) -
                     records.begin();
      counts[rank] = starts[rank + 1] - starts[rank];
    }
    std::vector<int> arriving(ranks_);
    MPI_Alltoall(counts.data(), 1, MPI_INT, arriving.data(), 1, MPI_INT, MPI_COMM_WORLD);
    std::vector<int> places(ranks_ + 1);
    std::partial_sum(arriving.begin(), arriving.end(), places.begin() + 1);
    received_.resize(places.back());
    MPI_Alltoallv(records.data(), counts.data(), starts.data(), type_, received_.data(),
                  arriving.data(), places.data(), type_, MPI_COMM_WORLD);

    merged_.resize(received_.size());
    for (int width = 1; width < ranks_; width *= 2, std::swap(received_, merged_)) {
      const auto at = [&](int rank) { return received_.begin() + places[std::min(rank, ranks_)]; };
      for (int rank = 0; rank < ranks_; rank += 2 * width) {
        std::merge(at(rank), at(rank + width), at(rank + width), at(rank + 2 * width),
                   merged_.begin() + places[rank]);
      }
    }
    return received_;
  }

  uint64_t Digest() const {
    SortDigest own;
    for (const Record& record : received_) own.Add(record.key, record.value);
    std::vector<SortDigest> digests(ranks_);
    MPI_Allgather(&own, sizeof(own), MPI_BYTE, digests.data(), sizeof(own), MPI_BYTE,
                  MPI_COMM_WORLD);
    SortDigest all;
    for (const SortDigest& digest : digests) all.Append(digest);
    return all.by_place;
  }

 private:
  int ranks_ = 0;
  MPI_Datatype type_ = MPI_DATATYPE_NULL;
  std::vector<Record> received_;
  std::vector<Record> merged_;
};

}  // namespace

int main(int argc, char** argv) {
  MPI_Init(&argc, &argv);
  int rank = 0;
  MPI_Comm_rank(MPI_COMM_WORLD, &rank);
  SampleSort sort;
  for (int argument = 2; argument < argc; ++argument) {
    std::vector<Record> records(std::stoll(argv[argument]));
    std::vector<double> seconds(1 + std::stoi(argv[1]));
    for (double& time : seconds) {
      int64_t number = rank * std::ssize(records);
      for (Record& record : records)
        quire::cli::MakeSampleRecord("uniform", number++, record.key, record.value);
      MPI_Barrier(MPI_COMM_WORLD);
      time = -MPI_Wtime();
      sort.Run(records);
      MPI_Barrier(MPI_COMM_WORLD);
      time += MPI_Wtime();
    }
    // The first run warms up.
    std::sort(seconds.begin() + 1, seconds.end());
    const uint64_t digest = sort.Digest();
    if (rank == 0)
      fmt::print("{{\"seconds\": {}, \"digest\": \"{:016x}\"}}\n",
                 seconds[(seconds.size() + 1) / 2], digest);
  }
  MPI_Finalize();
}
