"""Runs the system's protoc. Proto files import each other as "ibfab/v1/NAME.proto"."""

def _protoc(name, srcs, imports, outs, flags):
    native.genrule(
        name = name,
        srcs = srcs + imports,
        outs = outs,
        cmd = "first=$(location {first}); protoc -I $${{first%/ibfab/v1/*}} {flags} {files}".format(
            first = srcs[0],
            flags = flags.format(out = "$(RULEDIR)/../.."),
            files = " ".join(["$(location %s)" % src for src in srcs]),
        ),
    )

def api_library(name, imports = []):
    """Compiles NAME.proto into :NAME: its messages. Calls need no generated stubs.

    Args:
      name: the file's name without ".proto".
      imports: the names of the files that it imports, directly or not.
    """
    srcs = [name + ".proto"]
    imported = [other + ".proto" for other in imports]
    _protoc(name + "_pb", srcs, imported, [name + ".pb.h", name + ".pb.cc"], "--cpp_out={out}")
    native.cc_library(
        name = name,
        srcs = [name + ".pb.cc"],
        hdrs = [name + ".pb.h"],
        strip_include_prefix = "/proto",
        tags = ["generated"],
        deps = [":" + other for other in imports] + [Label("//third_party:protobuf")],
    )

def api_python(name, srcs):
    """Generates the modules ibfab.v1.NAME_pb2 and ibfab.v1.NAME_pb2_grpc, rooted at proto/."""
    stems = [src[:-len(".proto")] for src in srcs]
    _protoc(
        name,
        srcs,
        [],
        [stem + suffix for stem in stems for suffix in ["_pb2.py", "_pb2_grpc.py"]],
        "--python_out={out} --grpc_out={out} " +
        "--plugin=protoc-gen-grpc=$$(command -v grpc_python_plugin)",
    )
