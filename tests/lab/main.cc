// ibfab-lab: runs programs on a simulated InfiniBand fabric with a real subnet manager.

#include <unistd.h>

#include <CLI/CLI.hpp>
#include <iostream>

#include "tests/lab/commands.h"
#include "tests/lab/control.h"
#include "tests/lab/run.h"

namespace ibfab::lab {
namespace {

constexpr int kBadUsage = 2;

CLI::App* AddRun(CLI::App& app, LabOptions& options) {
  CLI::App* run = app.add_subcommand("run", "Start a lab and run a command, or a shell, in it");
  CLI::Option* hosts = run->add_option("--hosts", options.tree.hosts, "The size of the fat tree")
                           ->check(CLI::Range(1, kMaxHosts))
                           ->capture_default_str();
  run->add_option("--hosts-per-leaf", options.tree.hosts_per_leaf)->check(CLI::Range(1, 200));
  CLI::Option* fabrics =
      run->add_option("--fabrics", options.fabrics, "How many such trees, all with the same LIDs")
          ->check(CLI::Range(1, static_cast<int>(kMaxFabrics)));
  run->add_option("--topology", options.topology_file, "The output of ibnetdiscover, for a tree")
      ->excludes(hosts, fabrics);
  run->add_option("--local", options.local_hosts, "A node that is an adapter of this host")
      ->allow_extra_args(false);
  run->add_flag("--ethernet-port", options.ethernet_port, "Give this host an Ethernet adapter too");
  run->add_option("--sm-host", options.sm_host, "The node on which OpenSM runs");
  run->add_flag("--no-sm", options.no_sm, "Start no subnet manager");
  run->add_option("--sm-option", options.sm_options, "A line of opensm.conf")
      ->allow_extra_args(false);
  run->add_option("--lmc", options.tree.lmc, "Give adapters 2^LMC LIDs")->check(CLI::Range(0, 7));
  run->add_option("--partitions", options.partitions_file, "OpenSM's partitions file");
  run->add_option("--qos-policy", options.qos_policy_file, "OpenSM's QoS policy file");
  run->add_flag("--other-users", options.other_users, "Let every user of this machine in");
  run->add_option("--seed", options.seed, "Seeds the faults");
  return run;
}

int Show(const Outcome& outcome) {
  if (outcome.exit_status == 0) {
    std::cout << outcome.text;
  } else {
    std::cerr << "ibfab-lab: " << outcome.text;
  }
  return outcome.exit_status;
}

int Main(int argc, char** argv) {
  CLI::App app("A simulated InfiniBand fabric with a real subnet manager.", "ibfab-lab");
  app.require_subcommand(1);
  LabOptions options;
  std::string host;
  const CLI::App* run = AddRun(app, options);
  CLI::App* on = app.add_subcommand("on", "Run a command on another host: on HOST -- COMMAND");
  on->add_option("host", host)->required();
  DeclareCommands(app);
  on->fallthrough();

  char** const end = argv + argc;
  char** const dashes = std::find(argv, end, std::string("--"));
  char** const command = dashes == end ? end : dashes + 1;
  try {
    app.parse(dashes - argv, argv);
  } catch (const CLI::ParseError& error) {
    return app.exit(error) == 0 ? 0 : kBadUsage;
  }
  if (run->parsed()) return Run(options, {command, end});

  const char* folder = std::getenv(kFolderVariable);
  if (folder == nullptr) return Show({kBadUsage, "this works inside a lab: see 'run'\n"});
  if (!on->parsed()) return Show(CallControl(folder, {argv + 1, dashes}));

  if (command == end) return Show({kBadUsage, "give a command after '--'\n"});
  const std::string fabric = app["--fabric"]->empty() ? "0" : app["--fabric"]->as<std::string>();
  const Outcome view = CallControl(folder, {"--fabric", fabric, "view", host});
  if (view.exit_status != 0) return Show(view);
  setenv(kViewVariable, view.text.c_str(), /*replace=*/1);
  execvp(command[0], command);
  return Show({127, std::string(SystemError(command[0]).message()) + "\n"});
}

}  // namespace
}  // namespace ibfab::lab

int main(int argc, char** argv) { return ibfab::lab::Main(argc, argv); }
