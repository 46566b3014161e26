"""A fuzz target, and the test that replays its corpus."""

def fuzz_target(name, deps):
    """Makes :NAME_test, and :NAME_fuzzer for fuzz.py, of NAME_fuzz.cc and corpus/NAME.hex."""
    native.cc_library(
        name = name + "_fuzz",
        testonly = True,
        srcs = [name + "_fuzz.cc"],
        deps = deps + [":fuzz"],
        alwayslink = True,
    )
    corpus = "corpus/" + name + ".hex"
    native.cc_test(
        name = name + "_test",
        size = "small",
        args = ["$(rootpath %s)" % corpus],
        data = [corpus],
        deps = [name + "_fuzz", ":replay"],
    )
    native.cc_binary(
        name = name + "_fuzzer",
        testonly = True,
        linkopts = ["-fsanitize=fuzzer"],
        tags = ["manual"],
        deps = [name + "_fuzz"],
    )
