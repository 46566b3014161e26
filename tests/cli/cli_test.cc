#include <fcntl.h>
#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <cmath>
#include <fstream>
#include <set>

#include "client/cli/program.h"
#include "client/cli/table.h"
#include "client/destination.h"
#include "common/text.h"

namespace ibfab::cli {
namespace {

using testing::ElementsAre;
using testing::HasSubstr;
using Words = std::vector<std::string>;

std::string Printed(const std::function<void(Output&)>& print) {
  const std::string path = testing::TempDir() + "output";
  const int fd = open(path.c_str(), O_WRONLY | O_CREAT | O_TRUNC, 0600);
  {
    Output out(fd);
    print(out);
  }
  close(fd);
  return ReadTextFile(path).value();
}

TEST(JsonLineTest, WritesEachKindOfValue) {
  std::string out;
  JsonLine(&out)
      .Add("n", -3)
      .Add("yes", true)
      .Add("rate", 2.5)
      .Add("nan", NAN)
      .Add("guid", Guid{0xffffffffffffffff})
      .Add("gid", Gid{0xfe80000000000000, Guid{1}})
      .AddArray("none", std::vector<int>())
      .BeginArray("all")
      .Element("[")
      .BeginObject()
      .Add("lid", Lid{7})
      .EndObject()
      .EndArray();
  EXPECT_EQ(out, R"({"n":-3,"yes":true,"rate":2.5,"nan":null,"guid":"0xffffffffffffffff",)"
                 R"("gid":"fe80::1","none":[],"all":["[",{"lid":7}]})"
                 "\n");
}

TEST(JsonLineTest, AnyBytesGiveValidText) {
  std::string out;
  JsonLine(&out).Add("name", "\"a\\\n\x1b\xff\u00e9");
  EXPECT_EQ(out, R"({"name":"\"a\\\\x0a\\x1b\\xff)"
                 "\u00e9\"}\n");
}

TEST(TableTest, AlignsColumnsAndLetsAShortRowRunOn) {
  const std::string text = Printed([](Output& out) {
    Table table(out, {{"NAME"}, {"LID", Table::kRight}, {"STATE"}});
    table.Row("n\u00e9", 12345, "up");
    table.Row("\x1b[2J", 1, "down");
    table.Row("gone", "it did not answer");
  });
  EXPECT_EQ(text,
            "NAME       LID  STATE\n"
            "n\u00e9       12345  up\n"
            "\\x1b[2J      1  down\n"
            "gone     it did not answer\n");
}

TEST(TableTest, PrintsEveryRowOfALongTableAndNothingForAnEmptyOne) {
  const auto lines = [](int rows) {
    return ContentLines(Printed([rows](Output& out) {
             Table table(out, {{"N"}});
             for (int i = 0; i < rows; ++i) table.Row(i);
           }))
        .size();
  };
  EXPECT_EQ(lines(30'000), 30'001);
  EXPECT_EQ(lines(0), 0);
}

TEST(DurationTest, ReadsWhatPeopleWrite) {
  const std::pair<const char*, Duration> kCases[] = {
      {"250ms", 250ms}, {"1.5", 1500ms}, {"0", 0s}, {"1h30m", 90min}, {"2d", 48h}, {"5 S", 5s}};
  for (const auto& [text, duration] : kCases) EXPECT_EQ(ParseDuration(text).value(), duration);
  for (const char* text : {"", "-1s", "inf", "nan", "1e30", "5 minutes", "d"}) {
    EXPECT_FALSE(ParseDuration(text).ok()) << text;
  }
}

TEST(TargetsTest, ReadsAFileAsSavedOnWindows) {
  const std::string path = testing::TempDir() + "targets";
  std::ofstream(path) << "\xef\xbb\xbf# Job 7\r\n node 1 \r\n\r\n0x11";
  google::protobuf::RepeatedPtrField<v1::Target> targets;
  ASSERT_TRUE(AddTargets({"5", "@" + path}, &targets).ok());
  Words texts;
  for (const v1::Target& target : targets) texts.push_back(target.text());
  EXPECT_THAT(texts, ElementsAre("5", "node 1", "0x11"));

  std::ofstream(path) << "# Nothing\n";
  EXPECT_TRUE(absl::IsInvalidArgument(AddTargets({"@" + path}, &targets)));
  EXPECT_TRUE(absl::IsInvalidArgument(AddTargets({"@" + path + ".missing"}, &targets)));
}

TEST(DestinationTest, RefusesWhatItCannotReachSafely) {
  for (const char* server :
       {"localhost:9000", "/run/ibfab.sock", "unix:", "unix:/a,", "unix:/a,b:1"}) {
    EXPECT_TRUE(absl::IsInvalidArgument(DestinationOf({.server = server}).status())) << server;
  }
  EXPECT_EQ(DestinationOf({.server = "unix:///a b?"})->grpc_target, "unix:/a%20b%3f");
}

// Runs a program whose commands call no daemon.
class ProgramTest : public testing::Test {
 protected:
  ExitStatus Run(const Words& words) {
    const auto define = [this](Command& command) {
      command.arguments = "ADDRESS TARGET...";
      command.options.Value("count", "N", &count, "How many");
      command.run = [this](Session& session) {
        arguments = session.arguments();
        globals = session.options();
        if (fails) session.MarkFailed();
        return outcome;
      };
    };
    ExitStatus status = kSucceeded;
    output = Printed([&](Output& out) {
      status = Program({{"cr read", "Read", define, {"cr RD"}}}, out).Run(words);
    });
    return status;
  }

  uint8_t count = 0;
  bool fails = false;
  absl::Status outcome;
  Words arguments;
  GlobalOptions globals;
  std::string output;
};

TEST_F(ProgramTest, TakesGlobalOptionsAnywhere) {
  ASSERT_EQ(Run({"--fabric", "cr", "cr", "--json", "read", "4", "--count=0x10", "a", "--timeout",
                 "2s", "--", "--b"}),
            kSucceeded);
  EXPECT_THAT(arguments, ElementsAre("4", "a", "--b"));
  EXPECT_EQ(count, 16);
  EXPECT_EQ(globals.fabric, "cr");
  EXPECT_TRUE(globals.json);
  EXPECT_EQ(globals.timeout, 2s);
}

TEST_F(ProgramTest, FindsACommandByItsAliasInAnyCase) {
  EXPECT_EQ(Run({"cr", "rd", "read", "cr"}), kSucceeded);
  EXPECT_THAT(arguments, ElementsAre("read", "cr"));
}

TEST_F(ProgramTest, BadUsageRunsNothing) {
  const Words kCases[] = {{},
                          {"cr"},
                          {"cr", "peek"},
                          {"cr", "read", "4"},
                          {"cr", "read", "4", "a", "--count"},
                          {"cr", "read", "4", "a", "--count", "256"},
                          {"cr", "read", "4", "a", "--cou", "1"},
                          {"cr", "read", "4", "a", "-x"},
                          {"cr", "read", "4", "a", "--json=no"},
                          {"cr", "read", "4", "a", "--timeout", "0"},
                          {"cr", "read", "4", "a", "--server", ""}};
  for (const Words& words : kCases)
    EXPECT_EQ(Run(words), kBadUsage) << testing::PrintToString(words);
  EXPECT_TRUE(arguments.empty());
}

TEST_F(ProgramTest, TheExitStatusTellsWhatWentWrong) {
  const Words words = {"cr", "read", "4", "a"};
  fails = true;
  EXPECT_EQ(Run(words), kItemFailed);
  outcome = absl::InvalidArgumentError("unaligned");
  EXPECT_EQ(Run(words), kBadUsage);
  outcome = absl::PermissionDeniedError("no");
  EXPECT_EQ(Run(words), kRefused);
}

TEST_F(ProgramTest, HelpNeedsNoArguments) {
  for (const Words& words : {Words{"cr", "read", "-h"}, Words{"help", "cr", "read"}}) {
    EXPECT_EQ(Run(words), kSucceeded);
    EXPECT_THAT(output, HasSubstr("--count N  How many"));
  }
}

TEST(AllCommandsTest, NoOptionHidesAnother) {
  Output out(-1);
  const Program program({}, out);
  for (const CommandEntry& entry : AllCommands()) {
    Command command;
    entry.define(command);
    command.options.Include(program.global_options());
    std::set<std::string> names;
    for (const Options::Option& option : command.options.all()) {
      EXPECT_TRUE(names.insert(option.name).second) << entry.name << " --" << option.name;
    }
  }
}

}  // namespace
}  // namespace ibfab::cli
