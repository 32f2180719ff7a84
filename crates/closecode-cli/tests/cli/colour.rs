//! Colour, on a real pseudo-terminal and off it.

use std::{fs::File, io::Read, process::Stdio};

use rustix::{
    fs::{Mode, OFlags, open},
    pty::{OpenptFlags, grantpt, openpt, ptsname, unlockpt},
};

use crate::support::{Finished, command, in_time, listen};

#[derive(Clone, Copy, PartialEq)]
enum Terminal {
    Output,
    Error,
    Neither,
}

/// All that the command prints on both streams, one of which may be a terminal.
async fn printed(line: &str, terminal: Terminal, settings: &[(&str, &str)]) -> String {
    let screen = openpt(OpenptFlags::RDWR | OpenptFlags::NOCTTY).unwrap();
    grantpt(&screen).and_then(|()| unlockpt(&screen)).unwrap();
    let flags = OFlags::RDWR | OFlags::NOCTTY | OFlags::CLOEXEC;
    let device = open(ptsname(&screen, []).unwrap(), flags, Mode::empty()).unwrap();

    let mut command = command(&line.split(' ').collect::<Vec<_>>());
    command.env_clear().env("TERM", "xterm").envs(settings.iter().copied());
    match terminal {
        Terminal::Output => drop(command.stdout(Stdio::from(device))),
        Terminal::Error => drop(command.stderr(Stdio::from(device))),
        Terminal::Neither => drop(device),
    }
    let child = command.spawn().unwrap();
    drop(command);
    let shown = tokio::task::spawn_blocking(move || {
        let mut shown = Vec::new();
        // On Linux, a terminal that everyone has closed ends with an error.
        let _ = File::from(screen).read_to_end(&mut shown);
        String::from_utf8(shown).unwrap().replace("\r\n", "\n")
    });
    let Finished { stdout, stderr, .. } = Finished::of(child).await;
    let text = in_time(shown).await.unwrap() + &stdout + &stderr;
    assert!(!text.is_empty(), "{line}");
    text
}

#[tokio::test]
async fn it_follows_each_stream_and_the_environment() {
    let (_listener, target) = listen("tcp+yamux", &["--close", "gated"]).await;
    for (line, own, other) in [
        ("explain", Terminal::Output, Terminal::Error),
        ("explain gated", Terminal::Output, Terminal::Error),
        ("pipe --help", Terminal::Output, Terminal::Error),
        (&format!("dial {}", target.address()), Terminal::Output, Terminal::Error),
        ("explain gatd", Terminal::Error, Terminal::Output),
    ] {
        let plain = printed(line, Terminal::Neither, &[]).await;
        for (terminal, settings, is_coloured) in [
            (own, &[][..], true),
            (own, &[("NO_COLOR", "")], true),
            (own, &[("NO_COLOR", "1")], false),
            (own, &[("TERM", "dumb")], false),
            (other, &[], false),
            (Terminal::Neither, &[("CLICOLOR_FORCE", "1")], true),
            (own, &[("CLICOLOR_FORCE", "1"), ("NO_COLOR", "1")], false),
        ] {
            let text = printed(line, terminal, settings).await;
            assert_eq!(text.contains('\x1b'), is_coloured, "{line} with {settings:?}: {text:?}");
            assert_eq!(anstream::adapter::strip_str(&text).to_string(), plain);
        }
    }
}

#[tokio::test]
async fn json_never_has_any() {
    for (line, terminal) in [
        ("explain --json", Terminal::Output),
        ("pipe --json missing -", Terminal::Error),
        ("pipe --json -", Terminal::Error),
    ] {
        let text = printed(line, terminal, &[("CLICOLOR_FORCE", "1")]).await;
        assert!(!text.contains('\x1b'), "{text:?}");
    }
}

#[tokio::test]
async fn the_status_line_needs_a_terminal_that_can_redraw_it() {
    let file = tempfile::NamedTempFile::new().unwrap();
    file.as_file().set_len(20_000).unwrap();
    let line = format!("pipe {} /dev/null --rate 160kbps", file.path().display());
    let (able, dumb) = tokio::join!(
        printed(&line, Terminal::Error, &[]),
        printed(&line, Terminal::Error, &[("TERM", "dumb")]),
    );
    assert!(able.contains("% of 20.0 kB") && able.contains("\r\x1b[Kended by"), "{able:?}");
    assert_eq!(dumb, "ended by this end after 20.0 kB: the input has ended\n");
}
