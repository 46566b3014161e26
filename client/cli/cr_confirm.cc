#include "client/cli/cr_confirm.h"

#include <unistd.h>

#include <algorithm>
#include <iostream>
#include <string>
#include <vector>

#include "absl/strings/ascii.h"
#include "absl/strings/str_cat.h"
#include "client/cli/cr_output.h"
#include "common/text.h"

namespace ibfab::cli {
namespace {

struct Plan {
  std::string fabric;
  std::vector<v1::CrWriteResult> results;
};

std::string DescribeWrite(const v1::WriteCrRequest& request) {
  if (request.has_take_semaphore()) {
    return absl::StrCat("  read ", Hex32(request.take_semaphore()),
                        ", which takes that semaphore until 0 is written there\n");
  }
  constexpr int kListed = 16;
  std::string text;
  int dwords = 0;
  for (const v1::CrBlock& block : request.blocks()) {
    for (int i = 0; i < block.values_size(); ++i) {
      if (dwords++ >= kListed) continue;
      absl::StrAppend(&text, "  write ", Hex32(block.values(i)), " to ",
                      Hex32(block.address() + 4 * i),
                      request.has_mask() ? " under the mask " + Hex32(request.mask()) : "", "\n");
    }
  }
  if (dwords > kListed) absl::StrAppend(&text, "  and ", dwords - kListed, " more dwords\n");
  return text;
}

// Shows the plan, and binds the request to its devices. False if it has none.
bool ShowAndBind(Session& session, const Plan& plan, v1::WriteCrRequest& request) {
  std::vector<v1::CrDevice> written;
  std::vector<v1::CrDevice> left;
  std::string chip;
  std::string why_left;
  request.clear_expected_guids();
  for (const v1::CrWriteResult& result : plan.results) {
    if (result.outcome() != v1::CR_OUTCOME_PLANNED) {
      if (left.empty()) why_left = result.error().message();
      left.push_back(result.device());
      continue;
    }
    if (result.same_as_lid() == 0) written.push_back(result.device());
    if (result.node_guid() != 0) request.add_expected_guids(result.node_guid());
    request.set_chip(absl::StrCat(result.chip().hardware_id()));
    chip = NameOf(result.chip());
  }
  if (written.empty()) return false;
  std::cerr << "On fabric " << Printable(plan.fabric) << ", through the daemon at "
            << Printable(session.client().server()) << ", this will\n"
            << DescribeWrite(request) << "on " << written.size() << " " << Printable(chip)
            << (written.size() == 1 ? " device: " : " devices: ") << ListDevices(written) << "\n";
  if (!left.empty()) {
    std::cerr << "It will not touch " << ListDevices(left) << " (the first: " << Printable(why_left)
              << ")\n";
  }
  return true;
}

bool Ask() {
  std::cerr << "Go on? [y/N] ";
  std::string answer;
  std::getline(std::cin, answer);
  answer = absl::AsciiStrToLower(absl::StripAsciiWhitespace(answer));
  return answer == "y" || answer == "yes";
}

// Whether the daemon may have begun to write, though the call failed.
bool BrokeOff(const absl::Status& status) {
  return !status.ok() && !absl::IsInvalidArgument(status) && !absl::IsFailedPrecondition(status) &&
         !absl::IsPermissionDenied(status) && !absl::IsResourceExhausted(status) &&
         !absl::IsNotFound(status);
}

}  // namespace

bool CanConfirm() { return isatty(STDIN_FILENO) != 0 && isatty(STDERR_FILENO) != 0; }

absl::Status ConfirmAndWrite(Session& session, v1::WriteCrRequest request, bool yes,
                             absl::FunctionRef<void(const v1::CrWriteResult&)> on_result) {
  if (!yes && !request.dry_run()) {
    if (!CanConfirm()) {
      return absl::InvalidArgumentError(
          "there is no terminal to confirm the write on: add --yes, or try it with --dry-run");
    }
    Plan plan;
    request.set_dry_run(true);
    absl::Status status = StreamWithProgress<v1::WriteCrResponse>(
        session, request, [&](const v1::WriteCrResponse& response) {
          plan.fabric = response.fabric();
          plan.results.insert(plan.results.end(), response.results().begin(),
                              response.results().end());
        });
    if (!status.ok()) return status;
    request.set_dry_run(false);
    if (!ShowAndBind(session, plan, request)) {
      std::ranges::for_each(plan.results, on_result);
      return absl::OkStatus();
    }
    if (!Ask()) {
      Warn("nothing was written");
      session.MarkFailed();
      return absl::OkStatus();
    }
  }
  absl::Status status = StreamWithProgress<v1::WriteCrResponse>(
      session, request, [&](const v1::WriteCrResponse& response) {
        std::ranges::for_each(response.results(), on_result);
        if (!response.has_audit_error()) return;
        Warn("the outcomes are not in the audit log yet: " + response.audit_error().message());
        session.MarkFailed();
      });
  if (BrokeOff(status) && !request.dry_run()) {
    Warn(
        "if the daemon got the request, a target with no result may have been written: see "
        "ibfab audit");
  }
  return status;
}

}  // namespace ibfab::cli
