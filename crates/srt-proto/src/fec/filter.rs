//! The filter string, and how the strings of two ends merge.

use std::{fmt, ops::RangeInclusive, str::FromStr};

use super::matrix::{Layout, Matrix};

const MAX_TEXT_LEN: usize = 64;
/// A parity packet names its column in one byte, of which 255 means a row.
const SIDES: RangeInclusive<u16> = 2..=255;

/// When a lost packet is also reported in a NAK.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Arq {
    Never,
    /// Once parity has failed to bring it back.
    OnRequest,
    Always,
}

/// One end's filter settings. What it leaves out is up to the peer, and then to the defaults.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) struct Filter {
    /// As it was written, since a libsrt rendezvous compares the strings.
    pub(crate) text: String,
    columns: Option<u16>,
    /// Negative for parity over columns alone.
    rows: Option<i16>,
    layout: Option<Layout>,
    arq: Option<Arq>,
}

/// What two ends have agreed on.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Fec {
    pub(crate) matrix: Matrix,
    pub(crate) arq: Arq,
}

const LAYOUTS: [(&str, Layout); 2] = [("even", Layout::Even), ("staircase", Layout::Staircase)];
const ARQ_LEVELS: [(&str, Arq); 3] =
    [("never", Arq::Never), ("onreq", Arq::OnRequest), ("always", Arq::Always)];

fn named<T: Copy>(table: &[(&str, T)], name: &str) -> Option<T> {
    table.iter().find(|(known, _)| *known == name).map(|&(_, value)| value)
}

fn name_of<T: PartialEq>(table: &[(&'static str, T)], value: T) -> &'static str {
    table.iter().find(|(_, known)| *known == value).map_or("", |(name, _)| name)
}

fn set<T>(field: &mut Option<T>, value: Option<T>, allowed: &str) -> Result<(), String> {
    match (value, &field) {
        (None, _) => Err(format!("must be {allowed}")),
        (_, Some(_)) => Err("must be given once".to_owned()),
        (value, None) => {
            *field = value;
            Ok(())
        }
    }
}

impl FromStr for Filter {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        if text.len() > MAX_TEXT_LEN {
            return Err(format!("must be at most {MAX_TEXT_LEN} bytes long, not {}", text.len()));
        }
        let mut parts = text.split(',');
        if parts.next() != Some("fec") {
            return Err(format!("must begin with fec, as in fec,cols:10,rows:5, not {text:?}"));
        }
        let mut filter =
            Self { text: text.to_owned(), columns: None, rows: None, layout: None, arq: None };
        for part in parts {
            let (key, value) = match part.split_once(':') {
                // As in libsrt, an empty value counts as not given.
                Some((_, "")) => continue,
                field => field.unwrap_or((part, "")),
            };
            match key {
                "cols" => set(
                    &mut filter.columns,
                    value.parse().ok().filter(|columns| SIDES.contains(columns)),
                    "from 2 to 255",
                ),
                "rows" => set(
                    &mut filter.rows,
                    (value.parse().ok())
                        .filter(|&rows: &i16| rows == 1 || SIDES.contains(&rows.unsigned_abs())),
                    "from 1 to 255, or from -2 to -255 for columns alone",
                ),
                "layout" => set(&mut filter.layout, named(&LAYOUTS, value), "even or staircase"),
                "arq" => set(&mut filter.arq, named(&ARQ_LEVELS, value), "never, onreq or always"),
                _ => return Err(format!("takes cols, rows, layout and arq, not {key:?}")),
            }
            .map_err(|problem| format!("field {key} {problem}, not {value:?}"))?;
        }
        Ok(filter)
    }
}

/// The outer `None` is a conflict.
fn either<T: PartialEq>(ours: Option<T>, theirs: Option<T>) -> Option<Option<T>> {
    match (ours, theirs) {
        (Some(ours), Some(theirs)) if ours != theirs => None,
        (ours, theirs) => Some(ours.or(theirs)),
    }
}

impl Filter {
    /// `None` if the two give a field different values, or neither gives the columns.
    pub(crate) fn merge(&self, other: &Self) -> Option<Fec> {
        let rows = either(self.rows, other.rows)?.unwrap_or(1);
        let matrix = Matrix {
            columns: either(self.columns, other.columns)??.into(),
            rows: rows.unsigned_abs().into(),
            has_row_parity: rows > 0,
            layout: either(self.layout, other.layout)?.unwrap_or(Layout::Staircase),
        };
        Some(Fec { matrix, arq: either(self.arq, other.arq)?.unwrap_or(Arq::OnRequest) })
    }
}

/// Every field, in the order in which libsrt writes them.
impl fmt::Display for Fec {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Matrix { columns, rows, has_row_parity, layout } = self.matrix;
        let (arq, layout) = (name_of(&ARQ_LEVELS, self.arq), name_of(&LAYOUTS, layout));
        let sign = if has_row_parity { "" } else { "-" };
        write!(f, "fec,arq:{arq},cols:{columns},layout:{layout},rows:{sign}{rows}")
    }
}
