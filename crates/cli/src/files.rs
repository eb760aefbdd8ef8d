//! Reads what `-f` names: files, folders and standard input.

use std::borrow::Cow;
use std::fs::{self, File};
use std::io::{self, Read};
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, anyhow, bail, ensure};
use plangate_api::yaml;
use serde_json::Value;

const LARGEST_FILE_MIB: u64 = 256;

/// The objects of one file, with each List taken apart.
pub struct Source {
    pub name: String,
    pub objects: Vec<Value>,
}

/// A file in a folder is read only if it has one of the `clues`, in any letter case. A repository
/// or a must-gather holds much else, and not all of it is valid YAML.
pub fn read(paths: &[PathBuf], clues: &[&str]) -> Result<Vec<Source>> {
    let mut sources = Vec::new();
    for path in paths {
        if !path.is_dir() {
            let bytes = bytes_of(path)?;
            let text = text_of(&bytes).with_context(|| name_of(path))?;
            // It is what a failed export leaves.
            ensure!(
                !text.trim_ascii().is_empty(),
                "{}: it is empty",
                name_of(path)
            );
            sources.push(parse(path, &text)?);
            continue;
        }
        let mut files = Vec::new();
        find(path, &mut files).with_context(|| path.display().to_string())?;
        ensure!(
            !files.is_empty(),
            "{}: the folder has no .yaml, .yml or .json file",
            path.display()
        );
        files.sort();
        for file in files {
            let bytes = bytes_of(&file)?;
            // Malformed text could hide a clue, so it is refused in any case.
            let text = text_of(&bytes).with_context(|| name_of(&file))?;
            if has_clue(&text, clues) {
                sources.push(parse(&file, &text)?);
            }
        }
    }
    ensure!(
        paths.is_empty() || sources.iter().any(|source| !source.objects.is_empty()),
        "the files hold nothing for this command to read"
    );
    Ok(sources)
}

fn has_clue(text: &str, clues: &[&str]) -> bool {
    let text = text.to_ascii_lowercase();
    clues.iter().any(|clue| text.contains(clue))
}

/// Links to folders are not followed, so the walk ends.
fn find(folder: &Path, files: &mut Vec<PathBuf>) -> io::Result<()> {
    for entry in fs::read_dir(folder)? {
        let entry = entry?;
        let path = entry.path();
        let extension = path.extension().unwrap_or_default();
        if entry.file_name().as_encoded_bytes().starts_with(b".") {
            continue;
        } else if entry.file_type()?.is_dir() {
            find(&path, files)?;
        } else if ["yaml", "yml", "json"]
            .iter()
            .any(|known| extension.eq_ignore_ascii_case(known))
        {
            files.push(path);
        }
    }
    Ok(())
}

fn name_of(path: &Path) -> String {
    if path == "-" {
        "standard input".into()
    } else {
        path.display().to_string()
    }
}

fn bytes_of(path: &Path) -> Result<Vec<u8>> {
    const LIMIT: u64 = LARGEST_FILE_MIB << 20;
    let read = || {
        let (reader, stated): (Box<dyn Read>, _) = if path == "-" {
            (Box::new(io::stdin()), 0)
        } else {
            (Box::new(File::open(path)?), path.metadata()?.len())
        };
        let mut bytes = Vec::new();
        if stated <= LIMIT {
            bytes.reserve(stated as usize);
            reader.take(LIMIT + 1).read_to_end(&mut bytes)?;
        }
        ensure!(
            stated.max(bytes.len() as u64) <= LIMIT,
            "it is larger than {LARGEST_FILE_MIB} MiB; split it"
        );
        Ok(bytes)
    };
    read().with_context(|| name_of(path))
}

/// UTF-8, unless a byte order mark says otherwise.
fn text_of(bytes: &[u8]) -> Result<Cow<'_, str>> {
    let (text, encoding, is_malformed) = encoding_rs::UTF_8.decode(bytes);
    // Neither YAML nor JSON allows a NUL, and UTF-16 without its mark is full of them.
    if is_malformed || text.contains('\0') {
        let before = text.split(['\u{fffd}', '\0']).next().unwrap_or_default();
        let line = 1 + before.matches('\n').count();
        bail!(
            "line {line} is not {} text; save the file as UTF-8",
            encoding.name()
        );
    }
    // Files that were joined with cat each bring their mark, and kubectl reads that.
    if text.contains("\n\u{feff}") {
        return Ok(text.replace("\n\u{feff}", "\n").into());
    }
    Ok(text)
}

fn parse(path: &Path, text: &str) -> Result<Source> {
    let name = name_of(path);
    let mut objects = Vec::new();
    for document in documents(text).with_context(|| name.clone())? {
        unpack(document, &mut objects).with_context(|| name.clone())?;
    }
    Ok(Source { name, objects })
}

fn documents(text: &str) -> Result<Vec<Value>> {
    if !text.trim_start().starts_with('{') {
        return yaml::parse_all(text)
            .map_err(|error| anyhow!("cannot be read as YAML: {error}{}", likely_cause(text)));
    }
    // JSON reads several times faster as JSON, but YAML can start with a brace too.
    let json: Result<_, _> = serde_json::Deserializer::from_str(text)
        .into_iter()
        .collect();
    json.or_else(|error| yaml::parse_all(text).map_err(|_| error))
        .context("cannot be read as JSON")
}

/// The parser's words do not name what pasting from a web page or an editor's habits have left in
/// a file.
fn likely_cause(text: &str) -> String {
    let fault = |line: &str| match line.trim_start_matches(' ') {
        rest if rest.starts_with('\t') => Some("is indented with a tab"),
        rest if rest.starts_with("```") => Some("is a Markdown fence"),
        rest if rest.starts_with('\u{a0}') || rest.contains(":\u{a0}") => {
            Some("has a no-break space")
        }
        _ => None,
    };
    let found = text
        .lines()
        .zip(1..)
        .find_map(|(line, number)| Some(format!("; line {number} {}", fault(line)?)));
    found.unwrap_or_default()
}

fn unpack(mut document: Value, objects: &mut Vec<Value>) -> Result<()> {
    let is_list = document["kind"]
        .as_str()
        .is_some_and(|kind| kind.ends_with("List"));
    if is_list && let Some(items) = document.get_mut("items") {
        document = items.take();
    }
    match document {
        Value::Array(items) => {
            for item in items {
                unpack(item, objects)?;
            }
        }
        object @ Value::Object(_) => objects.push(object),
        Value::Null => {}
        _ => bail!("it holds plain text where a Kubernetes object should be"),
    }
    Ok(())
}
