//! Writing rows to the statistics file. Every call may block.

use std::{
    fs::File,
    io::{self, Write},
    path::PathBuf,
};

use super::{Format, existing::Existing, row::Row};

pub(super) struct StatsFile {
    path: PathBuf,
    format: Format,
    /// Closed after an error, so that the path is tried afresh.
    file: Option<File>,
    /// Whether the file may hold rows that `columns` does not describe, or a cut one.
    is_unknown: bool,
    /// Those of the file's heading, once it has one.
    columns: Option<Vec<String>>,
}

impl StatsFile {
    /// Fails if the path cannot be written, or has something else to append to.
    pub(super) fn create(path: PathBuf, format: Format, appends: bool) -> io::Result<Self> {
        let metadata = path.metadata().ok();
        if metadata.as_ref().is_none_or(|it| it.is_file()) && !appends {
            File::create(&path)?;
        } else if metadata.as_ref().is_some_and(|it| it.is_file()) {
            Existing::read(&path, format)?;
        }
        let mut file = Self { path, format, file: None, is_unknown: appends, columns: None };
        // Opening a FIFO waits for its reader.
        #[cfg(unix)]
        if metadata.is_some_and(|it| std::os::unix::fs::FileTypeExt::is_fifo(&it.file_type())) {
            return Ok(file);
        }
        file.open()?;
        Ok(file)
    }

    pub(super) fn open(&mut self) -> io::Result<&mut File> {
        let file = match self.file.take() {
            Some(file) => file,
            None => File::options().append(true).create(true).open(&self.path)?,
        };
        Ok(self.file.insert(file))
    }

    /// Writes all of the row, or leaves a regular file as it was.
    pub(super) fn write(&mut self, row: &Row) -> io::Result<()> {
        self.append(row).inspect_err(|_| {
            (self.file, self.is_unknown, self.columns) = (None, true, None);
        })
    }

    fn append(&mut self, row: &Row) -> io::Result<()> {
        let metadata = self.open()?.metadata()?;
        let length = metadata.is_file().then_some(metadata.len());
        let mut text = Vec::new();
        if length == Some(0) {
            // Also after logrotate's `copytruncate`.
            self.columns = None;
        } else if self.is_unknown && length.is_some() {
            let (ending, columns) = Existing::read(&self.path, self.format)?.continuation(row);
            (text, self.columns) = (ending.into_bytes(), columns);
        }
        self.is_unknown = false;
        match self.format {
            Format::Json => writeln!(text, "{}", row.json())?,
            Format::Csv => {
                if self.columns.is_none() {
                    writeln!(text, "{}", row.heading())?;
                }
                writeln!(
                    text,
                    "{}",
                    row.csv_in(self.columns.get_or_insert_with(|| row.columns()))
                )?;
            }
        }
        let file = self.open()?;
        file.write_all(&text).inspect_err(|_| {
            // If this fails too, the cut row is completed before the next.
            let _ = length.map(|length| file.set_len(length));
        })
    }
}
