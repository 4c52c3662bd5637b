#include "quire/cluster.h"

#include <arrow/util/thread_pool.h>

#include "cluster/session.h"

namespace quire {
namespace {

constexpr int64_t kDefaultMemoryBytes = int64_t{1} << 30;

arrow::Status CheckOptions(const ClusterOptions& options) {
  if (options.group_size < 2) return arrow::Status::Invalid("the group size must be 2 or more");
  if (options.threads.value_or(1) < 1) return arrow::Status::Invalid("a rank needs a thread");
  if (options.memory_bytes.value_or(1) < 1) {
    return arrow::Status::Invalid("the memory limit must be above 0");
  }
  return arrow::Status::OK();
}

}  // namespace

Cluster::Cluster(std::unique_ptr<cluster::Session> session) : session_(std::move(session)) {}
Cluster::Cluster(Cluster&&) noexcept = default;
Cluster& Cluster::operator=(Cluster&&) noexcept = default;
Cluster::~Cluster() = default;

arrow::Result<Cluster> Cluster::Join(ClusterOptions options) {
  ARROW_RETURN_NOT_OK(CheckOptions(options));
  cluster::HostShare share;
  ARROW_ASSIGN_OR_RAISE(auto network, cluster::OpenMpiNetwork(share));
  options.threads = options.threads.value_or(share.threads);
  options.memory_bytes = options.memory_bytes.value_or(share.memory_bytes);
  return Over(std::move(network), std::move(options));
}

arrow::Result<Cluster> Cluster::Over(std::unique_ptr<cluster::Network> network,
                                     ClusterOptions options) {
  ARROW_RETURN_NOT_OK(CheckOptions(options));
  if (options.threads) ARROW_RETURN_NOT_OK(arrow::SetCpuThreadPoolCapacity(*options.threads));
  options.memory_bytes = options.memory_bytes.value_or(kDefaultMemoryBytes);
  return Cluster(std::make_unique<cluster::Session>(std::move(network), std::move(options)));
}

int Cluster::rank() const { return session_->network().rank(); }
int Cluster::size() const { return static_cast<int>(session_->network().members().size()); }
bool Cluster::is_leader() const { return rank() == session_->network().members().front(); }

arrow::Result<std::string> Cluster::Announce(
    const std::function<arrow::Result<std::string>()>& make) {
  return session_->Announce(make);
}

arrow::Status Cluster::Check(const arrow::Status& status) {
  if (!status.ok()) return session_->RunQuietly(status);
  cluster::Lineage lineage = session_->NewLineage();
  lineage.Add({.name = "check", .run = [](cluster::Task&) { return cluster::Output(); }});
  return session_->RunQuietly(std::move(lineage));
}

arrow::Result<std::vector<StageReport>> Cluster::Report() { return session_->Report(); }

void Cluster::Leave(int exit_code) { session_->network().Close(exit_code); }

}  // namespace quire
