#include <gmock/gmock.h>
#include <gtest/gtest.h>
#include <sys/stat.h>

#include <fstream>

#include "daemon/config/command_line.h"
#include "daemon/rpc/roles.h"

namespace ibfab {
namespace {

using testing::AllOf;
using testing::ElementsAre;
using testing::HasSubstr;
using testing::Not;

std::string Write(const std::string& name, const std::string& text, mode_t mode = 0600) {
  std::string path = testing::TempDir() + name;
  std::ofstream(path, std::ios::binary) << text;
  chmod(path.c_str(), mode);
  return path;
}

absl::StatusOr<Config> Load(const std::string& text, std::vector<std::string> words = {}) {
  words.insert(words.end(), {"--config", Write("ibfabd.toml", text)});
  DaemonCommandLine command_line;
  if (absl::Status status = command_line.Parse(words); !status.ok()) return status;
  return LoadConfig(command_line.sources);
}

std::string ErrorOf(const std::string& text, std::vector<std::string> words = {}) {
  return std::string(Load(text, std::move(words)).status().message());
}

class ConfigTest : public testing::Test {
 protected:
  ConfigTest() {
    setenv("RUNTIME_DIRECTORY", "/runtime:/another", 1);
    setenv("STATE_DIRECTORY", "/state", 1);
    setenv("CONFIGURATION_DIRECTORY", testing::TempDir().c_str(), 1);
  }
};

TEST_F(ConfigTest, DefaultsFollowSystemdsFolders) {
  Write("ibfabd.toml", "log_level = 'debug'");
  const Config config = LoadConfig({}).value();
  EXPECT_EQ(config.server.socket, "/runtime/ibfab.sock");
  EXPECT_EQ(config.state_dir, "/state");
  EXPECT_EQ(config.log_level, "debug");
  EXPECT_EQ(config.tls.listen, "");
}

TEST_F(ConfigTest, OnlyTheDefaultFileMayBeMissing) {
  setenv("CONFIGURATION_DIRECTORY", "/nowhere", 1);
  EXPECT_TRUE(LoadConfig({}).ok());
  EXPECT_TRUE(absl::IsNotFound(LoadConfig({.file = "/nowhere/ibfabd.toml"}).status()));
}

TEST_F(ConfigTest, ReadsAFileSavedOnWindows) {
  const Config config = Load(
                            "\xef\xbb\xbf# Head node\r\n\r\n[server]\r\npatience = \"1m30s\"\r\n"
                            "max_calls = 0x10\r\n[fabrics]\r\ncompute = ['mlx5_0:1', 'mlx5_1']\r\n")
                            .value();
  EXPECT_EQ(config.server.patience, 90s);
  EXPECT_EQ(config.server.max_calls, 16);
  ASSERT_EQ(config.fabrics.size(), 1);
  EXPECT_EQ(config.fabrics[0].name, "compute");
  EXPECT_THAT(config.fabrics[0].ports, ElementsAre("mlx5_0:1", "mlx5_1"));
}

TEST_F(ConfigTest, OptionsOverrideTheFile) {
  EXPECT_EQ(Load("server.listen = 'unix:/file'", {"--listen", "unix:/flag"})->server.socket,
            "/flag");
  EXPECT_THAT(ErrorOf("", {"--listen", "0.0.0.0:9000"}),
              AllOf(HasSubstr("--listen"), HasSubstr("unix:PATH")));
}

TEST_F(ConfigTest, ErrorsNameTheLineAndTheCause) {
  const std::pair<std::string, std::string> kCases[] = {
      {"\n[server\n", "ibfabd.toml:2: "},
      {"[server]\n\nthread = 2", ":3: unknown key \"server.thread\""},
      {"\n[sever]", ":2: unknown section \"sever\""},
      {"[server]\nstate-dir = '/x'", "state_dir belongs above the first section"},
      {"patience = 1", "is it server.patience?"},
      {"[server]\nthreads = -1", ":2: server.threads: \"-1\" is not a whole number from 0 to 64"},
      {"[server]\nthreads = [1]", ":2: server.threads: expected one value"},
      {"[server]\npatience = 'soon'", ":2: server.patience: \"soon\" is not a time"},
      {"[server]\npatience = 0", "server.patience must be above 0"},
      {"access.reader_groups = ['no-such-group']", "there is no group \"no-such-group\""},
      {"[fabrics]\na = ['mlx5_0']\nb = ['mlx5_0:1']",
       ":3: fabrics.b: \"mlx5_0:1\" is listed twice"},
      {"[fabrics]\na = []", ":2: fabrics.a: expected a list of ports"},
      {"tls.listen = 'localhost:9000'", "there is no plaintext TCP"},
  };
  for (const auto& [text, error] : kCases) EXPECT_THAT(ErrorOf(text), HasSubstr(error));
}

TEST_F(ConfigTest, ReadsTheFilesThatItNamesFromItsOwnFolder) {
  Write("key", "\xef\xbb\xbf# The SA's\r\n0xFFFFFFFFFFFFFFFE \r\n");
  Write("names", "0x0002c90300000001 \"spine 1\"\n", 0644);
  const Config config = Load("sm_key_file = 'key'\nnode_name_map = 'names'").value();
  EXPECT_EQ(config.fabric.sm_key, SmKey{0xfffffffffffffffe});
  EXPECT_EQ(config.fabric.node_names.at(Guid{0x0002c90300000001}), "spine 1");
}

TEST_F(ConfigTest, RefusesAKeyFileThatOthersCanReadOrChange) {
  for (const mode_t mode : {0604, 0602, 0620}) {
    Write("key", "1", mode);
    EXPECT_THAT(ErrorOf("sm_key_file = 'key'"), HasSubstr("chmod 600"));
  }
}

TEST_F(ConfigTest, NoErrorQuotesAKey) {
  Write("key", "0x5ec2e7 0x5ec2e7");
  EXPECT_THAT(ErrorOf("sm_key_file = 'key'"), AllOf(HasSubstr("64-bit"), Not(HasSubstr("5ec2e7"))));
  EXPECT_THAT(ErrorOf("sm_key = '0x5ec2e7'"),
              AllOf(HasSubstr("unknown"), Not(HasSubstr("5ec2e7"))));
  EXPECT_THAT(ErrorOf("", {"--sm-key=0x5ec2e7"}),
              AllOf(HasSubstr("unknown option"), Not(HasSubstr("5ec2e7"))));
}

TEST_F(ConfigTest, KnowsWhichChangesTakeARestart) {
  const Config before = Load("server.threads = 1\nlog_level = 'info'\nlimits.smps = 4").value();
  const Config after = Load("server.threads = 2\nlog_level = 'debug'\nfabrics.a = 'x'").value();
  EXPECT_THAT(KeysAwaitingRestart(before, after),
              ElementsAre("fabrics", "limits.smps", "server.threads"));
}

TEST_F(ConfigTest, ACallerGetsTheHighestRoleThatItHolds) {
  const AccessSettings access = Load(R"([access]
      reader_groups = [61001]
      operator_groups = 61002
      admin_identities = ["ops.example"])")
                                    .value()
                                    .access;
  using rpc::Role;
  EXPECT_EQ(rpc::RoleOf({.uid = 61000, .groups = {61000}}, access), Role::kNone);
  EXPECT_EQ(rpc::RoleOf({.uid = 61000, .groups = {61001}}, access), Role::kReader);
  EXPECT_EQ(rpc::RoleOf({.uid = 61000, .groups = {61001, 61002}}, access), Role::kOperator);
  EXPECT_EQ(rpc::RoleOf({.uid = 0}, access), Role::kAdmin);
  EXPECT_EQ(rpc::RoleOf({.identities = {"x", "ops.example"}}, access), Role::kAdmin);
  EXPECT_EQ(rpc::RoleOf({.identities = {"ops.example.evil"}}, access), Role::kNone);
  EXPECT_EQ(rpc::RoleOf({}, access), Role::kNone);
}

}  // namespace
}  // namespace ibfab
