//! Reads a bundle from a folder.

use std::fs::{self, File};
use std::io::Read;
use std::path::Path;

use anyhow::{Context, Result, ensure};
use plangate_bundle::{Content, Error, Reader, limits};

use crate::output;

pub fn read_bundle(folder: &Path) -> Result<Content> {
    let mut reader = Reader::bundle();
    let (manifests, metadata) = (folder.join("manifests"), folder.join("metadata"));
    add_files(
        &mut reader,
        if manifests.is_dir() {
            &manifests
        } else {
            folder
        },
    )?;
    if metadata.is_dir() {
        add_files(&mut reader, &metadata)?;
    }
    let content = reader.finish()?;
    for file in &content.partly_read {
        let folder = folder.display();
        output::note(
            "warning",
            format!("{folder}: {file} has several documents, and OLM reads only the first"),
        );
    }
    Ok(content)
}

/// Like OLM, it reads a file whatever its extension, and does not look into subfolders.
fn add_files(reader: &mut Reader, folder: &Path) -> Result<()> {
    let mut names = Vec::new();
    for entry in fs::read_dir(folder)? {
        names.push(entry?.file_name());
    }
    names.sort();
    for name in names {
        let (path, name) = (folder.join(&name), name.to_string_lossy());
        if path.is_dir() {
            continue;
        }
        let bytes = read_file(&path).with_context(|| name.to_string())?;
        // A README or an editor's leftover is no manifest, and seldom YAML.
        let is_yaml_or_json = path.extension().is_some_and(|extension| {
            ["yaml", "yml", "json"]
                .iter()
                .any(|known| extension.eq_ignore_ascii_case(known))
        });
        match reader.add_file(&name, &bytes) {
            Err(error @ Error::Syntax { .. }) if !is_yaml_or_json => {
                output::note("warning", format!("{}: {error}; skipped", folder.display()));
            }
            result => result?,
        }
    }
    Ok(())
}

fn read_file(path: &Path) -> Result<Vec<u8>> {
    // Opening a named pipe would wait for ever.
    ensure!(path.metadata()?.is_file(), "it is not a regular file");
    let mut bytes = Vec::new();
    File::open(path)?
        .take(limits::FILE_READ_BYTES)
        .read_to_end(&mut bytes)?;
    Ok(bytes)
}
