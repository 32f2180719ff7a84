//! `--codes`: the application's own codes, read from files.

use std::{
    fs::File,
    io::Read,
    path::{Path, PathBuf},
};

use clap::ValueHint;
use closecode::{CloseCode, Code, CodeRegistry, Definition, ParseCodeError, WideCode};

use crate::failure::Failure;

#[derive(Clone, Debug, clap::Args)]
pub(crate) struct Files {
    /// Take the names, meanings and advice of your own codes from this TOML file; may be repeated
    #[arg(long, value_name = "FILE", value_hint = ValueHint::FilePath, display_order = 99)]
    pub(crate) codes: Vec<PathBuf>,
}

/// The default is that of a command line without `--codes`.
#[derive(Clone, Debug, Default)]
pub(crate) struct Codes {
    pub(crate) paths: Vec<PathBuf>,
    pub(crate) registry: CodeRegistry,
}

impl Codes {
    pub(crate) fn read(paths: Vec<PathBuf>) -> Result<Self, Failure> {
        let mut files = Vec::<(&Path, CodeRegistry)>::new();
        for path in &paths {
            let codes = read_file(path)?;
            // In pairs, since a clash knows its two lines and not their files.
            for (earlier_path, earlier) in &files {
                earlier.merge(&codes).map_err(|clash| {
                    let (first, second) = (earlier_path.display(), path.display());
                    Failure::usage(format!("codes files '{first}' and '{second}' clash: {clash}"))
                })?;
            }
            files.push((path, codes));
        }
        let all = files.iter().flat_map(|(_, codes)| codes.iter().cloned());
        let registry = CodeRegistry::new(all).map_err(|error| Failure::usage(error.to_string()))?;
        Ok(Self { paths, registry })
    }

    /// Even an empty registry adds a family of metrics, so without `--codes` there is none.
    pub(crate) fn if_given(&self) -> Option<CodeRegistry> {
        (!self.paths.is_empty()).then(|| self.registry.clone())
    }
}

fn read_file(path: &Path) -> Result<CodeRegistry, Failure> {
    let name = path.display();
    // One byte too many is enough for a refusal, and a device may never end.
    let (limit, mut contents) = (CodeRegistry::MAX_FILE_LEN as u64 + 1, Vec::new());
    File::open(path)
        .and_then(|file| file.take(limit).read_to_end(&mut contents))
        .map_err(|error| Failure::usage(format!("cannot read codes file '{name}': {error}")))?;
    CodeRegistry::from_toml(contents)
        .map_err(|error| Failure::usage(format!("bad codes file '{name}': {error}")))
}

/// The reset and wide codes that have this name. Each protocol may have one.
pub(crate) fn resets_named<'a>(codes: &'a CodeRegistry, text: &str) -> Vec<&'a Definition> {
    let name = text.trim().replace('-', "_");
    let resets = codes.iter().filter(|it| !matches!(it.code(), Code::Close(_)));
    resets.filter(|it| it.name().eq_ignore_ascii_case(&name)).collect()
}

/// The definition of the close code with this name or number.
pub(crate) fn parse_own_close<'a>(codes: &'a CodeRegistry, text: &str) -> Option<&'a Definition> {
    codes.get(codes.parse_close(text).ok()?, None)
}

/// As [`CodeRegistry::parse_reset`], and the number of a wide code too, if it is among `codes`.
pub(crate) fn parse_reset(codes: &CodeRegistry, text: &str) -> Result<Code, ParseCodeError> {
    // A close code's number has the same width and spellings.
    let wide = text.parse::<CloseCode>().ok().and_then(|number| WideCode::new(number.value()));
    let known = wide.map(Code::Wide).filter(|&wide| codes.iter().any(|it| it.code() == wide));
    known.map_or_else(|| codes.parse_reset(text), Ok)
}
