//! Pipes as a program would run them, on loopback.

use std::{error::Error, fs, future::pending, io, net::SocketAddr, time::Duration};

use closecode::{CloseCode, Origin};
use srt_pipe::{BuildError, Ending, Event, Pipe, PipeBuilder, Report, Side, Sink, Source, Warning};
use srt_socket::{CloseNotice, Config, Listener, Url};
use tokio::{net::UdpSocket, sync::mpsc, task::JoinHandle, time::timeout};
use tokio_util::sync::CancellationToken;

async fn in_time<T>(work: impl Future<Output = T>) -> T {
    timeout(Duration::from_secs(30), work).await.expect("timed out")
}

fn builder(source: &str, sink: &str) -> PipeBuilder {
    Pipe::builder(source.parse().unwrap(), sink.parse().unwrap())
}

fn listener() -> (Listener, String) {
    let listener = Listener::bind("127.0.0.1:0".parse().unwrap(), Config::live()).unwrap();
    let url = format!("srt://{}", listener.local_addr());
    (listener, url)
}

/// A pipe on a task of its own.
struct Running {
    events: mpsc::Receiver<Event>,
    stop: CancellationToken,
    task: JoinHandle<Report>,
}

impl Running {
    fn start(pipe: Pipe) -> Self {
        let ((sender, events), stop) = (mpsc::channel(64), CancellationToken::new());
        let task = tokio::spawn(pipe.run(stop.clone().cancelled_owned(), move |event| {
            let sender = sender.clone();
            async move { sender.send(event).await.unwrap() }
        }));
        Self { events, stop, task }
    }

    async fn next(&mut self) -> Event {
        in_time(self.events.recv()).await.expect("the pipe has ended")
    }

    async fn listening(&mut self, on_srt: bool) -> SocketAddr {
        match self.next().await {
            Event::Listening { side: Side::Source, local_addr, scheme, .. }
                if (scheme == "srt") == on_srt =>
            {
                local_addr
            }
            other => panic!("{other:?}"),
        }
    }

    async fn report(self) -> Report {
        in_time(self.task).await.unwrap()
    }
}

#[tokio::test]
async fn a_file_crosses_srt_whole() {
    let folder = tempfile::tempdir().unwrap();
    let (input, output) = (folder.path().join("in"), folder.path().join("out"));
    let data: Vec<u8> = (0..300_000).map(|at| (at % 251) as u8).collect();
    fs::write(&input, &data).unwrap();

    let source = "srt://127.0.0.1:0?mode=listener&transtype=file".parse().unwrap();
    let mut receiver = Running::start(Pipe::builder(source, Sink::file(&output)).build().unwrap());
    let url: Url =
        format!("srt://{}?transtype=file", receiver.listening(true).await).parse().unwrap();
    let sender = Pipe::builder(Source::file(input), url.into()).build().unwrap();
    let monitor = sender.monitor();
    assert!(monitor.progress().is_none());

    let sent = in_time(sender.run(pending(), |_| async {})).await;
    assert!(sent.is_ok && matches!(sent.ending, Ending::EndOfInput), "{sent:?}");
    let progress = monitor.progress().unwrap();
    assert_eq!((progress.bytes, progress.total_bytes), (300_000, Some(300_000)));
    let received = receiver.report().await;
    assert!(received.is_ok && received.ending.by() == Origin::Remote, "{received:?}");
    assert!(fs::read(output).unwrap() == data);
}

#[tokio::test]
async fn a_live_sink_reconnects_warns_and_tells_its_peer_of_a_stop() {
    let (listener, url) = listener();
    let pipe = builder("udp://127.0.0.1:0", &url).with_reconnect(true).build().unwrap();
    let (monitor, mut pipe) = (pipe.monitor(), Running::start(pipe));
    let inlet = pipe.listening(false).await;
    assert!(matches!(pipe.next().await, Event::Connected { .. }));

    in_time(listener.accept()).await.unwrap().abort(CloseNotice::plain());
    let Event::Closed { connection, info, .. } = pipe.next().await else { panic!("not closed") };
    assert_eq!((connection.side, info.by()), (Side::Sink, Origin::Remote));
    assert!(matches!(pipe.next().await, Event::Reconnecting { side: Side::Sink, .. }));
    assert!(matches!(pipe.next().await, Event::Connected { .. }));
    assert_eq!(monitor.connections(Side::Sink)[0].remote_addr, listener.local_addr());

    let player = in_time(listener.accept()).await.unwrap();
    UdpSocket::bind("127.0.0.1:0").await.unwrap().send_to(&[1; 1500], inlet).await.unwrap();
    let Event::Warning(warning) = pipe.next().await else { panic!("no warning") };
    assert!(matches!(warning, Warning::MessageSplit { len: 1500, limit: 1456, .. }), "{warning}");

    pipe.stop.cancel();
    let report = pipe.report().await;
    assert!(report.is_ok && matches!(report.ending, Ending::Stopped), "{report:?}");
    assert_eq!(in_time(player.closed()).await.code, Some(CloseCode::SHUTDOWN.value()));
}

#[tokio::test]
async fn a_refusal_names_the_peer_and_ends_the_pipe() {
    let (listener, url) = listener();
    let pipe = builder(&format!("{url}?transtype=file"), "udp://127.0.0.1:9").build().unwrap();
    let mut pipe = Running::start(pipe);
    let Event::Refused { side, remote_addr, .. } = pipe.next().await else { panic!("no refusal") };
    assert_eq!((side, remote_addr), (Side::Source, listener.local_addr()));
    let report = pipe.report().await;
    assert!(!report.is_ok && report.ending.close_info().is_some(), "{report:?}");
}

#[tokio::test]
async fn a_monitor_does_not_keep_a_dropped_pipe_connected() {
    let (listener, url) = listener();
    let pipe = builder("udp://127.0.0.1:0", &url).build().unwrap();
    let (monitor, mut pipe) = (pipe.monitor(), Running::start(pipe));
    pipe.listening(false).await;
    assert!(matches!(pipe.next().await, Event::Connected { .. }));
    pipe.task.abort();
    assert!(!in_time(listener.accept().await.unwrap().closed()).await.is_timeout());
    assert!(monitor.connections(Side::Sink).is_empty());
}

#[tokio::test]
async fn a_missing_file_keeps_its_kind_of_error() {
    let folder = tempfile::tempdir().unwrap();
    let (input, output) = (folder.path().join("in"), folder.path().join("out"));
    let pipe = Pipe::builder(Source::file(input), Sink::file(output)).build().unwrap();
    let ending = Running::start(pipe).report().await.ending;
    let Ending::CannotOpen { side: Side::Source, error, .. } = ending else { panic!("{ending}") };
    assert_eq!(error.kind(), io::ErrorKind::NotFound);
}

#[tokio::test]
async fn a_failed_run_is_an_error_with_the_systems_own_as_its_source() {
    let run = async |input: &std::path::Path| -> Result<u64, Box<dyn Error + Send + Sync>> {
        let pipe = Pipe::builder(Source::file(input), Sink::file(input.with_extension("out")));
        Ok(pipe.build()?.run(pending(), |_| async {}).await.into_result()?.progress.bytes)
    };
    let folder = tempfile::tempdir().unwrap();
    let input = folder.path().join("in");
    let error = run(&input).await.unwrap_err();
    let source: &io::Error = error.source().unwrap().downcast_ref().unwrap();
    assert_eq!(source.raw_os_error(), fs::read(&input).unwrap_err().raw_os_error());
    fs::write(&input, "data").unwrap();
    assert_eq!(run(&input).await.unwrap(), 4);
}

#[tokio::test]
async fn a_misplaced_passphrase_is_never_shown() {
    for text in [
        "udp://127.0.0.1:5000&passphrase=sesame",
        "udp://localhost&Passphrase=sesame:sesame",
        "udp://127.0.0.1:5000?passphrase:sesame",
        "passphrase=sesame://127.0.0.1:5000",
        "srt://127.0.0.1:5000&passphrase=sesame",
    ] {
        let errors = (text.parse::<Source>().unwrap_err(), text.parse::<Sink>().unwrap_err());
        assert!(!format!("{errors:?}").contains("sesame"), "{errors:?}");
    }
    let pipe = builder("127.0.0.1:9000?passphrase=open-sesame", "-").build().unwrap();
    let shown = format!("{pipe:?}");
    let report = Running::start(pipe).report().await;
    assert!(!format!("{shown} {report:?}").contains("sesame"), "{shown} {report:?}");
    assert!(
        report.ending.to_string().starts_with("cannot read 127.0.0.1:9000?passphrase=<hidden>: ")
    );
}

#[tokio::test]
async fn a_stop_while_closed_is_being_handled_neither_drops_nor_repeats_it() {
    let (listener, url) = listener();
    let folder = tempfile::tempdir().unwrap();
    let pipe = Pipe::builder(url.parse().unwrap(), Sink::file(folder.path().join("out")));
    let (stop, counts) = (&CancellationToken::new(), &std::cell::Cell::new((0, 0)));
    let run = pipe.build().unwrap().run(stop.cancelled(), |event| async move {
        if let Event::Closed { .. } = event {
            counts.update(|(begun, finished)| (begun + 1, finished));
            stop.cancel();
            for _ in 0..10 {
                tokio::task::yield_now().await;
            }
            counts.update(|(begun, finished)| (begun, finished + 1));
        }
    });
    let close = async { listener.accept().await.unwrap().abort(CloseNotice::plain()) };
    let (report, ()) = in_time(async { tokio::join!(run, close) }).await;
    assert_eq!(counts.get(), (1, 1), "{report:?}");
}

#[test]
fn what_cannot_work_is_refused_before_it_runs() {
    let error = |builder: PipeBuilder| builder.build().unwrap_err();
    assert!(matches!(
        error(builder("-", "-").with_max_bits_per_second(999)),
        BuildError::RateTooLow
    ));
    let folder = tempfile::tempdir().unwrap();
    for sink in [Sink::file(folder.path()), folder.path().to_str().unwrap().parse().unwrap()] {
        assert!(matches!(
            error(Pipe::builder(Source::file("in"), sink)),
            BuildError::SinkIsDirectory
        ));
    }
    let (name, alias) = (folder.path().join("name"), folder.path().join("alias"));
    fs::write(&name, "data").unwrap();
    fs::hard_link(&name, &alias).unwrap();
    let onto_itself = Pipe::builder(Source::file(name), Sink::file(alias));
    assert!(matches!(error(onto_itself), BuildError::SameFile));
}
