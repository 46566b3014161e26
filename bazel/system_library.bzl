"""A library that the distribution ships."""

def system_library(name, libraries = [], **kwargs):
    native.cc_library(
        name = name,
        linkopts = ["-l" + library for library in libraries] + ["-pthread"],
        **kwargs
    )
