workspace(name = "ibfab")

# Every library comes from the system (third_party/BUILD.bazel), so nothing is downloaded. These
# stand-ins replace the repositories that Bazel itself would fetch.
local_repository(
    name = "rules_cc",
    path = "third_party/stand_ins/rules_cc",
)

local_repository(
    name = "rules_java",
    path = "third_party/stand_ins/rules_java",
)

local_repository(
    name = "rules_python",
    path = "third_party/stand_ins/rules_python",
)

local_repository(
    name = "remote_coverage_tools",
    path = "third_party/stand_ins/coverage",
)

local_repository(
    name = "bazel_skylib",
    path = "/usr/share/bazel/tools/skylib",
)
