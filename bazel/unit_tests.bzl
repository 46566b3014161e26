"""GoogleTest targets."""

def unit_tests(deps):
    """Makes a test of each NAME_test.cc in the package, and the suite :units of them all."""
    native.test_suite(name = "units", visibility = ["//tests:__pkg__"])
    for source in native.glob(["*_test.cc"]):
        native.cc_test(
            name = source[:-len(".cc")],
            srcs = [source],
            size = "medium",
            deps = deps + ["//third_party:gtest_main"],
        )
