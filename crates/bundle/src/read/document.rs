//! Parses one file of a bundle.

use plangate_api::yaml;
use serde_json::Value;

use crate::error::{Error, one_line};
use crate::limits;

/// The first document of a file, which is all that OLM reads.
pub struct Document {
    /// `null` for an empty file.
    pub value: Value,
    pub is_followed: bool,
}

pub fn parse(file: &str, bytes: &[u8]) -> Result<Document, Error> {
    if bytes.len() > limits::FILE_MIB << 20 {
        return Err(Error::FileTooLarge {
            file: one_line(file),
        });
    }
    if count_entries(bytes) > limits::FILE_ENTRIES {
        return Err(Error::TooManyEntries {
            file: one_line(file),
        });
    }
    let syntax = |cause: &str| Error::Syntax {
        file: one_line(file),
        cause: one_line(cause),
    };
    let text = str::from_utf8(bytes).map_err(|_| syntax("it is not UTF-8 text"))?;
    let text = text.trim_start_matches('\u{feff}');

    // YAML can start with a brace too, so this may fail.
    if text.trim_start().starts_with('{') {
        let mut values = serde_json::Deserializer::from_str(text).into_iter();
        if let Some(Ok(value)) = values.next() {
            let is_followed = !text[values.byte_offset()..].trim().is_empty();
            return Ok(Document { value, is_followed });
        }
    }
    let documents = yaml::parse_manifests(text).map_err(|cause| syntax(&cause.to_string()))?;
    Ok(Document {
        is_followed: documents.len() > 1,
        value: documents.into_iter().next().unwrap_or_default(),
    })
}

/// An upper bound on the keys and list items, found without building them. Each needs one of these
/// marks. Prose has them too, but far too few to matter.
fn count_entries(bytes: &[u8]) -> usize {
    let mut count = 0;
    let mut previous = b' ';
    for &byte in bytes {
        let is_item = previous == b'-' && byte.is_ascii_whitespace();
        count += usize::from(is_item || matches!(byte, b':' | b',' | b'?' | b'[' | b'{'));
        previous = byte;
    }
    count
}
