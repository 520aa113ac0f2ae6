// Kernel launches and findings, and the calls through which the harness takes both.
#include <cstdio>
#include <cstdlib>
#include <deque>
#include <mutex>
#include <stdexcept>
#include <utility>

#include "libraries.h"
#include "sim/runtime.h"
#include "status.h"
#include "stream.h"

namespace sim {
namespace {

constexpr uint32_t kMaxBlockDim = 65535;
constexpr size_t kMaxLaunches = 4096;
constexpr size_t kMaxFindingsPerSeverity = 256;

struct Launched {
  std::string kernel;
  uint32_t block_dim;
  std::shared_ptr<const Use> use;
};

struct Log {
  std::mutex mutex;
  std::deque<Launched> launches;  // the latest
  std::deque<Finding> findings;   // the earliest
  size_t counts[2] = {};  // of warnings and errors, so that the one cannot crowd out the other
  bool harness_listens = false;
};

Log& log() {
  static auto* instance = new Log;
  return *instance;
}

thread_local std::string lacking;

void print(const Finding& finding) {
  std::string place = finding.file.empty() ? "simulator" : finding.file, tags = finding.kind;
  if (finding.line > 0) place += ":" + std::to_string(finding.line);
  if (!finding.kernel.empty()) tags += ", kernel " + finding.kernel;
  if (finding.block >= 0) tags += ", block " + std::to_string(finding.block);
  std::fprintf(stderr, "%s: %s: %s [%s]\n", place.c_str(), finding.error ? "error" : "warning",
               finding.message.c_str(), tags.c_str());
  if (!finding.hint.empty()) std::fprintf(stderr, "  hint: %s\n", finding.hint.c_str());
  if (finding.error && finding.launch != nullptr) {
    std::fprintf(stderr, "  launch: %s\n", finding.launch->text().c_str());
  }
}

// For `opharness sim` and --opharness-watch, which see all their child processes this way.
void leave_in_folder(const Finding& one) {
  const char* folder = std::getenv("OPHARNESS_SIM_FINDINGS");
  if (folder == nullptr) return;
  const std::string line = std::to_string(one.line), severity = one.error ? "error" : "warning";
  const std::string place = severity + one.kind + one.file + (one.line > 0 ? line : one.message);
  const auto path = std::string(folder) + "/" + std::to_string(std::hash<std::string>()(place));
  std::FILE* file = std::fopen(path.c_str(), "wxe");
  if (file == nullptr) return;  // this place has been reported
  for (const std::string& field :
       {severity, one.kind, one.message, one.hint, one.kernel, one.file, line,
        std::to_string(one.block), one.launch != nullptr ? one.launch->text() : ""}) {
    std::fwrite(field.c_str(), 1, field.size() + 1, file);
  }
  std::fclose(file);
}

}  // namespace

void report(Finding finding) {
  std::lock_guard<std::mutex> lock(log().mutex);
  if (!log().harness_listens) leave_in_folder(finding);
  if (++log().counts[finding.error] > kMaxFindingsPerSeverity) return;
  if (!log().harness_listens) print(finding);
  log().findings.push_back(std::move(finding));
}

std::string report_lack(const std::string& name, const char* kernel, const char* file, int line) {
  lacking = "not simulated: " + name;
  report({true, "not-simulated", lacking, "", kernel, file, line, -1});
  return lacking;
}

int lack(const std::string& name, const void* caller) {
  const std::string_view library = library_at(caller);
  const std::string file(is_torch(library) ? "" : library.substr(library.rfind('/') + 1));
  return fail(kNotSimulated, report_lack(name, "", file.c_str(), 0));
}

int throw_lack(const std::string& name, const void* caller) {
  lack(name, caller);
  throw std::runtime_error(lacking);
}

const std::string& latest_lack() { return lacking; }

int launch(void* stream, const char* name, uint32_t block_dim, Kernel kernel,
           std::shared_ptr<Use> use) {
  if (block_dim == 0 || block_dim > kMaxBlockDim) {
    return fail(kInvalidParameter, std::string("kernel ") + name + " was launched with blockDim " +
                                       std::to_string(block_dim) + "; the range is 1 to 65535");
  }
  {
    std::lock_guard<std::mutex> lock(log().mutex);
    if (log().launches.size() == kMaxLaunches) log().launches.pop_front();
    log().launches.push_back({name, block_dim, use});
  }
  Task task;
  task.run = std::move(kernel);
  task.use = std::move(use);
  task.kernel_name = name;
  return enqueue(static_cast<Stream*>(stream), std::move(task));
}

extern "C" {

void opharness_sim_take_findings(void (*take)(bool error, const char* kind, const char* message,
                                              const char* hint, const char* kernel,
                                              const char* file, int line, int block)) {
  std::unique_lock<std::mutex> lock(log().mutex);
  log().harness_listens = true;
  log().counts[0] = log().counts[1] = 0;
  const auto findings = std::exchange(log().findings, {});
  lock.unlock();
  for (const Finding& one : findings) {
    take(one.error, one.kind.c_str(), one.message.c_str(), one.hint.c_str(), one.kernel.c_str(),
         one.file.c_str(), one.line, one.block);
  }
}

void opharness_sim_take_launches(void (*take)(const char* kernel, uint32_t block_dim)) {
  std::unique_lock<std::mutex> lock(log().mutex);
  const auto launches = std::exchange(log().launches, {});
  lock.unlock();
  for (const Launched& one : launches) take(one.kernel.c_str(), one.block_dim);
}

void opharness_sim_describe_launches(void (*take)(const char* text)) {
  std::unique_lock<std::mutex> lock(log().mutex);
  const auto launches = log().launches;
  lock.unlock();
  for (const Launched& one : launches) {
    if (one.use != nullptr) take(one.use->text().c_str());
  }
}

}  // extern "C"
}  // namespace sim
