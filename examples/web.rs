//! Serves a few files from memory over HTTP, for the examples that have a page.

use std::{future::ready, time::Duration};

use futures::{StreamExt, stream};
use hyper::{
    Response, StatusCode, header::CONTENT_TYPE, http, server::conn::http1, service::service_fn,
};
use hyper_util::rt::TokioIo;
use tokio::{net::TcpListener, time::timeout};

const MAX_CLIENTS: usize = 32;
const CLIENT_TIMEOUT: Duration = Duration::from_secs(30);

/// Its path, its media type and its text.
pub(crate) type File<'a> = (&'a str, &'a str, &'a str);

pub(crate) async fn serve(listener: TcpListener, files: &[File<'_>]) {
    let clients = stream::repeat(()).then(|()| listener.accept());
    let answers = clients.for_each_concurrent(MAX_CLIENTS, |accepted| async {
        if let Ok((client, _)) = accepted {
            let service = service_fn(|request| ready(answer(request.uri().path(), files)));
            let exchange = http1::Builder::new()
                .keep_alive(false)
                .serve_connection(TokioIo::new(client), service);
            let _ = timeout(CLIENT_TIMEOUT, exchange).await;
        }
    });
    answers.await;
}

fn answer(wanted: &str, files: &[File<'_>]) -> http::Result<Response<String>> {
    let (status, kind, body) = match files.iter().find(|(path, ..)| *path == wanted) {
        Some(&(_, kind, body)) => (StatusCode::OK, kind, body),
        None => (StatusCode::NOT_FOUND, "text/plain", "not found"),
    };
    let kind = format!("{kind}; charset=utf-8");
    Response::builder().status(status).header(CONTENT_TYPE, kind).body(body.into())
}
