"""Runs clang-tidy on each source file as a cached build action: bazel build --config=tidy."""

def _tidy(target, ctx):
    if CcInfo not in target or "generated" in getattr(ctx.rule.attr, "tags", []):
        return []
    context = target[CcInfo].compilation_context
    sources = ctx.rule.files.srcs if hasattr(ctx.rule.files, "srcs") else []
    stamps = []
    for source in sources:
        if source.extension != "cc" or not source.is_source:
            continue
        stamp = ctx.actions.declare_file("{}.{}.tidy".format(target.label.name, source.basename))
        args = ctx.actions.args()
        args.add_all([stamp, "--quiet", source, "--", "-std=c++20"])
        args.add_all(context.defines, format_each = "-D%s")
        args.add_all(getattr(ctx.rule.attr, "local_defines", []), format_each = "-D%s")
        args.add_all(context.quote_includes, before_each = "-iquote")
        args.add_all(context.includes, before_each = "-I")
        args.add_all(context.system_includes, before_each = "-isystem")
        ctx.actions.run_shell(
            inputs = depset([source] + ctx.files._configs, transitive = [context.headers]),
            outputs = [stamp],
            arguments = [args],
            command = 'stamp=$1; shift; clang-tidy-16 "$@" >"$stamp" 2>&1 || ' +
                      '{ cat "$stamp"; exit 1; }',
            mnemonic = "ClangTidy",
            progress_message = "Linting " + source.short_path,
            use_default_shell_env = True,
        )
        stamps.append(stamp)
    return [OutputGroupInfo(tidy = depset(stamps))]

tidy = aspect(
    implementation = _tidy,
    attrs = {"_configs": attr.label_list(allow_files = True, default = ["//:.clang-tidy"])},
)
