//! Prints a report as text, JSON or YAML.

use std::fmt::Display;
use std::io::{self, IsTerminal, Write};
use std::process::ExitCode;

use anyhow::Result;
use plangate_api::{text::printable, yaml};
use serde::Serialize;

#[derive(Clone, Copy, clap::ValueEnum)]
pub enum Format {
    Json,
    Yaml,
}

/// What a command has found.
pub trait Report: Serialize {
    /// Nothing is held or invalid.
    fn all_is_well(&self) -> bool;

    fn write(&self, text: &mut Text);
}

#[derive(Clone, Copy)]
pub enum Color {
    Red = 31,
    Green = 32,
    Yellow = 33,
}

/// Text for a terminal. Names and messages come from clusters and files, so they cannot move its
/// cursor.
pub struct Text {
    written: String,
    in_color: bool,
}

impl Text {
    pub fn plain(&mut self, piece: impl Display) -> &mut Self {
        self.written.push_str(&printable(&piece.to_string()));
        self
    }

    pub fn colored(&mut self, color: Color, piece: impl Display) -> &mut Self {
        if !self.in_color {
            return self.plain(piece);
        }
        self.written.push_str(&format!(
            "\x1b[{}m{}\x1b[0m",
            color as u8,
            printable(&piece.to_string())
        ));
        self
    }

    /// Ends the line with `piece`.
    pub fn line(&mut self, piece: impl Display) {
        self.plain(piece).written.push('\n');
    }
}

/// The rows as lines whose columns align. Each ends in the gap before a further column.
pub fn padded(rows: &[Vec<String>]) -> Vec<String> {
    let mut lines = vec![String::new(); rows.len()];
    for column in 0..rows.first().map_or(0, Vec::len) {
        let cells = rows.iter().map(|row| match row[column].as_str() {
            "" => "-".into(),
            cell => printable(cell),
        });
        let cells: Vec<_> = cells.collect();
        let widest = cells.iter().map(|cell| cell.chars().count()).max();
        for (line, cell) in lines.iter_mut().zip(&cells) {
            let gap = widest.unwrap_or(0) + 3 - cell.chars().count();
            line.extend([cell, " ".repeat(gap).as_str()]);
        }
    }
    lines
}

pub fn counted(count: usize, one: &str, many: &str) -> String {
    format!("{count} {}", if count == 1 { one } else { many })
}

/// One line on standard error, which leaves standard output to the report.
pub fn note(kind: &str, message: impl Display) {
    let _ = writeln!(io::stderr(), "{kind}: {}", printable(&message.to_string()));
}

pub fn print(report: &impl Report, format: Option<Format>) -> Result<ExitCode> {
    emit(match format {
        Some(Format::Json) => json(report)?,
        Some(Format::Yaml) => yaml::print(report)?,
        None => {
            let unwanted = std::env::var_os("NO_COLOR").is_some_and(|value| !value.is_empty());
            let mut text = Text {
                written: String::new(),
                in_color: io::stdout().is_terminal() && !unwanted,
            };
            report.write(&mut text);
            text.written
        }
    })?;
    Ok(if report.all_is_well() {
        ExitCode::SUCCESS
    } else {
        ExitCode::FAILURE
    })
}

pub fn json(value: &impl Serialize) -> Result<String> {
    Ok(serde_json::to_string_pretty(value)? + "\n")
}

/// A reader that has seen enough, such as `head`, is no error.
pub fn emit(text: impl AsRef<[u8]>) -> Result<()> {
    match io::stdout().write_all(text.as_ref()) {
        Err(error) if error.kind() != io::ErrorKind::BrokenPipe => Err(error.into()),
        _ => Ok(()),
    }
}
