"""Python tests that run in the lab."""

def lab_test(name, srcs, data = [], other_users = False, tags = [], size = "medium", **kwargs):
    """A unittest file that may import tests.e2e.lab and tests.e2e.harness.

    Args:
      name: the test's name.
      srcs: the file to run, then the modules that it imports.
      data: more programs and files, found by their paths in the repository.
      other_users: whether it runs programs as other users, which Bazel's sandbox does not have.
      tags: as for any test.
      size: as for any test.
      **kwargs: passed to sh_test.
    """
    native.sh_test(
        name = name,
        srcs = ["//tests/e2e:run_python.sh"],
        args = ["$(rootpath %s)" % srcs[0]],
        data = srcs + data + ["//tests/e2e:harness"],
        size = size,
        tags = tags + ["lab"] + (["no-sandbox"] if other_users else []),
        **kwargs
    )

def e2e_test(name, srcs, data = [], **kwargs):
    """A lab_test with ibfabd and ibfab on its PATH, and the API's Python modules."""
    programs = ["//client:ibfab", "//daemon:ibfabd", "//proto/ibfab/v1:python"]
    lab_test(name, srcs, data + programs, **kwargs)

def remaining_e2e_tests():
    """Makes an e2e_test of each NAME_test.py in the package that is not one yet."""
    for source in native.glob(["*_test.py"]):
        if not native.existing_rule(source[:-len(".py")]):
            e2e_test(source[:-len(".py")], [source])
