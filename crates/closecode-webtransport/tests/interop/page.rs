//! An empty page in either browser.

use serde_json::Value;
use tempfile::NamedTempFile;

use crate::{chromium::Chromium, firefox::Firefox};

#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Browser {
    Chromium,
    Firefox,
}

pub(crate) enum Page {
    Chromium(Box<Chromium>),
    Firefox(Box<Firefox>),
}

impl Page {
    /// WebTransport needs a secure context. A file is one, and so is a page from loopback.
    pub(crate) async fn open(browser: Browser) -> Self {
        match browser {
            Browser::Chromium => {
                let blank = NamedTempFile::with_suffix(".html").unwrap();
                let url = format!("file://{}", blank.path().display());
                Self::Chromium(Chromium::open(&url).await.into())
            }
            Browser::Firefox => Self::Firefox(Firefox::open().await.into()),
        }
    }

    pub(crate) fn origin(&self) -> String {
        match self {
            Self::Chromium(_) => "file://".into(),
            Self::Firefox(page) => page.origin(),
        }
    }

    pub(crate) async fn eval(&mut self, expression: &str) -> Value {
        match self {
            Self::Chromium(page) => page.eval(expression).await,
            Self::Firefox(page) => page.eval(expression).await,
        }
    }

    pub(crate) async fn quit(self) {
        match self {
            Self::Chromium(page) => page.quit().await,
            Self::Firefox(page) => page.quit().await,
        }
    }
}
