//! Our header and library beside Debian's. All names come from Debian's, so a missing one fails.

use std::{
    fmt::Write,
    fs,
    path::{Path, PathBuf},
    process::Command,
    sync::LazyLock,
};

use crate::support::*;

/// Include guards, attributes, and what only libsrt's own build uses.
const EXEMPT: &[&str] = &[
    "INC_SRTC_H",
    "INC_SRT_VERSION_H",
    "INC_SRT_PLATFORM_SYS_H",
    "INC_SRT_LOGGING_API_H",
    "INC_F_ACCESS_CONTROL_H",
    "SRT_API",
    "SRT_ATR_UNUSED",
    "SRT_ATR_NODISCARD",
    "SRT_ATR_DEPRECATED",
    "SRT_ATR_DEPRECATED_PX",
    "SRT_HAVE_CXX17",
    "ENABLE_BONDING",
    "SRT_EMJ",
    "SRT_EMN",
    // An enum without options, and its cast.
    "SRTO_DEPRECATED_END",
    "SRT_DEPRECATED_OPTION",
];

/// Ours are those of a later release.
const MAY_GROW: &[&str] =
    &["SRT_VERSION_PATCH", "SRT_VERSION_VALUE", "SRTO_E_SIZE", "SRT_REJ_E_SIZE", "SRT_REJ__SIZE"];

/// Debian's headers after the preprocessor, without the system's: the `#define`s, and the rest.
static DEBIAN: LazyLock<(Vec<String>, String)> = LazyLock::new(|| {
    let text = run(Command::new("gcc").args(["-E", "-dD"]).arg(file("all.c", DEBIAN_INCLUDES)));
    let (mut defines, mut code, mut is_srt) = (Vec::new(), String::new(), false);
    for line in text.lines() {
        if line.starts_with("# ") {
            is_srt = line.contains("/usr/include/srt/");
        } else if is_srt && line.starts_with('#') {
            defines.extend(line.strip_prefix("#define ").map(str::to_owned));
        } else if is_srt {
            writeln!(code, "{line}").unwrap();
        }
    }
    let attributes = ["__attribute__ ((visibility(\"default\")))", "__attribute__((deprecated))"];
    (defines, attributes.iter().fold(code, |code, it| code.replace(it, "")))
});

const DEBIAN_INCLUDES: &str = "#include <srt/srt.h>
#include <srt/access_control.h>
#include <srt/logging_api.h>
#include <srt/version.h>
";
const OUR_INCLUDES: &str = "#include <srt/srt.h>\n";

fn file(name: &str, text: &str) -> PathBuf {
    let path = OUTPUT.join(name);
    fs::write(&path, text).unwrap();
    path
}

/// Runs `body` with each header, and returns the pairs of lines, Debian's first.
fn printed(name: &str, body: &str) -> Vec<(String, String)> {
    let [debian, ours] = [(Command::new("gcc"), DEBIAN_INCLUDES), (gcc(), OUR_INCLUDES)].map(
        |(mut compiler, includes)| {
            let text = format!(
                "{includes}#include <stddef.h>\n#include <stdio.h>\nint main(void) {{\n{body}}}\n"
            );
            run(&mut Command::new(compile(name, compiler.arg(file(&format!("{name}.c"), &text)))))
        },
    );
    debian.lines().map(str::to_owned).zip(ours.lines().map(str::to_owned)).collect()
}

/// The tag and the body of each `struct` or `enum`.
fn definitions(keyword: &str) -> Vec<(&'static str, &'static str)> {
    let code = &DEBIAN.1;
    let definition = |(at, _)| {
        let mut head = words(&code[..at]).rev();
        let (tag, body) = (head.next()?, code[at + 1..].split('}').next()?);
        (head.next()? == keyword).then_some((tag, body))
    };
    code.match_indices('{').filter_map(definition).collect()
}

#[test]
fn structs_have_the_same_layout() {
    let mut body = String::new();
    for (tag, fields) in definitions("struct") {
        writeln!(
            body,
            r#"printf("{tag} %zu %zu\n", sizeof(struct {tag}), _Alignof(struct {tag}));"#
        )
        .unwrap();
        for field in fields.split(';').filter_map(|it| words(it).next_back()) {
            let value = format!("((struct {tag} *)0)->{field}");
            writeln!(
                body,
                r#"printf("{tag}.{field} %zu %zu %d %d\n", offsetof(struct {tag}, {field}), sizeof {value},
                    __builtin_classify_type({value}),
                    _Generic({value}, uint16_t: 1, uint32_t: 1, uint64_t: 1, default: 0));"#
            )
            .unwrap();
        }
    }
    let lines = printed("layouts", &body);
    assert_eq!(lines.iter().filter(|it| it.0.starts_with("CBytePerfMon.")).count(), 82);
    lines.iter().for_each(|(debian, ours)| assert_eq!(debian, ours));
}

#[test]
fn constants_have_the_same_values() {
    let (defines, code) = &*DEBIAN;
    let enumerators = definitions("enum").into_iter().flat_map(|it| it.1.split(','));
    let statics = code.split("static const ").skip(1).filter_map(|it| words(it).nth(1));
    let names = defines.iter().map(String::as_str).chain(enumerators).chain(statics);
    let mut body = String::new();
    for name in names.filter_map(|it| words(it).next()).filter(|it| !EXEMPT.contains(it)) {
        let arguments = match name {
            "SRT_MAKE_VERSION" | "SRT_MAKE_VERSION_VALUE" => "(1, 2, 3)",
            "SRT_REJC_VALUE" => "(2345)",
            "SRT_VERSION_STRING" => "[2]",
            _ => "",
        };
        writeln!(body, r#"printf("{name} %lld\n", (long long){name}{arguments});"#).unwrap();
    }
    let mut lines = printed("constants", &body);
    assert!(lines.len() > 250, "only {} were found", lines.len());
    let value = |line: &str| line.split_once(' ').unwrap().1.parse::<i64>().unwrap();
    lines.retain(|(debian, ours)| match MAY_GROW.contains(&words(debian).next().unwrap()) {
        true => value(ours) < value(debian),
        false => ours != debian,
    });
    assert!(lines.is_empty(), "{lines:?}");
}

#[test]
fn every_c_symbol_is_exported() {
    let directory = run(Command::new("pkg-config").args(["--variable=libdir", "srt"]));
    let mut debian = symbols(&Path::new(directory.trim()).join("libsrt.so"), "--defined-only");
    // libsrt exports these by accident. No public header has them.
    let private = ["srt_logger_config", "srt_object_lib_dummy", "srt_post_opt_list"];
    debian.retain(|it| it.0.starts_with("srt_") && !private.contains(&it.0.as_str()));
    assert!(debian.len() >= 74, "{debian:?}");
    let ours = symbols(&BUILT.join("libsrt.so"), "--defined-only");
    debian.retain(|it| !ours.contains(it));
    assert!(debian.is_empty(), "{debian:?}");
}

/// The compiler refuses a declaration that conflicts with ours, or names a type that we lack.
#[test]
fn declarations_are_compatible() {
    let mut text = OUR_INCLUDES.to_owned();
    let statements = DEBIAN.1.split([';', '}']).filter(|it| !it.contains(['{', '=']));
    let mut count = 0;
    for statement in statements.map(str::trim) {
        if statement.starts_with("typedef") && !statement.contains('(') {
            writeln!(text, "{statement};").unwrap();
        } else if words(statement).any(|it| it.starts_with("srt_") || it == "SRT_LOG_HANDLER_FN")
            && !statement.starts_with("static")
        {
            // Rust must not be handed an enum that may hold any number, so ours take an `int`.
            let statement = statement.replace("SRT_SOCKOPT opt", "int opt");
            writeln!(text, "{};", statement.replace("(SRT_GROUP_TYPE)", "(int)")).unwrap();
            count += 1;
        }
    }
    assert!(count >= 74, "only {count} were found");
    run(gcc().arg("-fsyntax-only").arg(file("declarations.c", &text)));
}

#[test]
fn the_header_is_c99_and_cpp() {
    let text = format!(
        "{OUR_INCLUDES}
        static int admit(void *opaque, SRTSOCKET u, int version, const struct sockaddr *peer, const char *id) {{
            return opaque && u && version && peer && id;
        }}
        int main(void) {{
            srt_listen_callback_fn *hook = admit;
            int events = SRT_EPOLL_IN | SRT_EPOLL_ET, u = srt_create_socket();
            return srt_listen_callback(u, hook, NULL) || srt_epoll_add_usock(srt_epoll_create(), u, &events);
        }}\n"
    );
    let source = file("languages.c", &text);
    for (compiler, standard) in [("gcc", "-std=c99"), ("g++", "-std=c++11"), ("g++", "-std=c++20")]
    {
        let mut compiler = Command::new(compiler);
        compiler.args([standard, "-pedantic"]).args(STRICT).arg(format!("-I{CRATE}/include"));
        let program = compile("languages", compiler.arg(&source).arg(BUILT.join("libsrt.so")));
        run(&mut on_our_library(program));
    }
}
