//! Running a program on one library or the other, in a home of its own.

use std::{
    env,
    fs::{self, File, Permissions},
    os::unix::fs::PermissionsExt,
    path::Path,
    process::{ExitStatus, Stdio},
};

use closecode_tests::drop_in;
use rustix::process::{Pid, Signal, geteuid, kill_process};
use tempfile::TempDir;
use tokio::{
    io::AsyncReadExt,
    process::{Child, ChildStdin, ChildStdout, Command},
};

use super::command::Program;

const NOBODY: u32 = 65534;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Library {
    Ours,
    Debians,
}

pub(super) const BOTH_LIBRARIES: [Library; 2] = [Library::Ours, Library::Debians];

/// Dropping it kills the program, and adds its log to the test's output.
pub(super) struct Process {
    child: Child,
    id: u32,
    label: String,
    library: Library,
    home: TempDir,
}

impl Process {
    pub(super) fn start(program: Program, library: Library, arguments: &str) -> Self {
        let home = TempDir::new().unwrap();
        let mut command = command(program, home.path());
        if library == Library::Ours {
            // A copy, since VLC's user may have no way into the target directory.
            let copy = home.path().join(drop_in::SONAMES[1]);
            fs::copy(drop_in::library(), &copy).unwrap();
            fs::set_permissions(copy, Permissions::from_mode(0o755)).unwrap();
            command.env("LD_LIBRARY_PATH", home.path());
        }
        let child = command
            .args(arguments.split_whitespace())
            .current_dir(&home)
            .env("PATH", env::var_os("PATH").unwrap())
            .env("HOME", home.path())
            // Unlike /proc/PID/maps, the loader's account outlasts the process.
            .env("LD_DEBUG", "files")
            .env("LD_DEBUG_OUTPUT", home.path().join("loader"))
            .stdin(Stdio::piped())
            .stdout(Stdio::piped())
            .stderr(File::create(home.path().join("log")).unwrap())
            .kill_on_drop(true)
            .spawn()
            .unwrap_or_else(|it| {
                panic!("cannot run {program:?}: {it}; tests/interop.sh installs it")
            });
        let label = format!("{program:?} on {library:?}, {arguments}");
        Self { id: child.id().unwrap(), child, label, library, home }
    }

    pub(super) fn input(&mut self) -> ChildStdin {
        self.child.stdin.take().unwrap()
    }

    pub(super) fn output(&mut self) -> ChildStdout {
        self.child.stdout.take().unwrap()
    }

    /// What it has written to standard error.
    pub(super) fn log(&self) -> String {
        String::from_utf8_lossy(&fs::read(self.home.path().join("log")).unwrap()).into_owned()
    }

    /// As Ctrl-C does.
    pub(super) fn interrupt(&mut self) {
        assert_eq!(self.child.try_wait().unwrap(), None, "it has ended by itself");
        kill_process(Pid::from_raw(self.id as i32).unwrap(), Signal::INT).unwrap();
    }

    /// Waits for it to exit, and returns its standard output too.
    pub(super) async fn finish(&mut self) -> (ExitStatus, String) {
        let mut output = String::new();
        self.output().read_to_string(&mut output).await.unwrap();
        let status = self.child.wait().await.unwrap();
        self.assert_library();
        (status, output)
    }

    /// Fails unless it has loaded the intended libsrt, and no other.
    pub(super) fn assert_library(&self) {
        let account =
            fs::read_to_string(self.home.path().join(format!("loader.{}", self.id))).unwrap();
        let loaded: Vec<_> = (account.lines())
            .filter_map(|line| Some(Path::new(line.split_once("calling init: ")?.1)))
            .filter(|path| drop_in::SONAMES.iter().any(|name| path.ends_with(name)))
            .map(|path| path.canonicalize().unwrap())
            .collect();
        let directory = match self.library {
            Library::Ours => self.home.path().canonicalize().unwrap(),
            Library::Debians => "/usr/lib".into(),
        };
        let is_intended = matches!(&loaded[..], [only] if only.starts_with(directory));
        assert!(is_intended, "{} has loaded {loaded:?}", self.label);
    }
}

impl Drop for Process {
    fn drop(&mut self) {
        eprintln!("{}:\n{}", self.label, self.log());
    }
}

/// Without the user's settings, and without whatever would use the network or the desktop.
fn command(program: Program, home: &Path) -> Command {
    let mut command = Command::new(match program {
        Program::Ffmpeg => "ffmpeg",
        Program::GStreamer => "gst-launch-1.0",
        Program::Vlc => "vlc",
    });
    command.env_clear();
    match program {
        Program::Ffmpeg => command.args(["-nostdin", "-loglevel", "warning"]),
        // Building a registry would load every plug-in on the system.
        Program::GStreamer => {
            let plugins = ["coreelements", "srt"].map(|name| {
                format!("/usr/lib/{}-linux-gnu/gstreamer-1.0/libgst{name}.so", env::consts::ARCH)
            });
            command
                .args(["--no-fault", &format!("--gst-plugin-load={}", plugins.join(","))])
                .envs([("GST_REGISTRY_DISABLE", "yes"), ("GST_DEBUG", "srtlib:WARNING")])
                .env("GST_DEBUG_NO_COLOR", "1")
        }
        Program::Vlc => {
            // 3.0.24 sends nothing without this, on libsrt too: its input declares the option
            // obsolete, which hides the output's default and the flag.
            fs::write(home.join("vlcrc"), "payload-size=1316\n").unwrap();
            // It refuses to run as root.
            if geteuid().is_root() {
                for path in [home, &home.join("vlcrc")] {
                    std::os::unix::fs::chown(path, Some(NOBODY), Some(NOBODY)).unwrap();
                }
                command.uid(NOBODY).gid(NOBODY);
            }
            command
                .args(["--intf=dummy", "--config=vlcrc", "--no-media-library", "--no-lua"])
                .args(["--no-metadata-network-access", "--no-auto-preparse", "--no-dbus"])
                .args(["--no-ignore-config", "--aout=dummy", "--vout=dummy", "--play-and-exit"])
        }
    };
    command
}
