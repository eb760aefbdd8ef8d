//! The one place that calls `serde_saphyr`, which stops at the first value that is past a limit.
//!
//! `serde_yaml` cannot do this: it scans a whole document before it applies a limit, in time that
//! grows with the square of the nesting.

use serde_json::Value;
use serde_saphyr::budget::BudgetBreach;
use serde_saphyr::granit_parser::{ErrorKind, Event, Parser, ScalarStyle};
use serde_saphyr::localizer::ExternalMessageSource;
use serde_saphyr::{DuplicateKeyPolicy, Error as Fault, MergeKeyPolicy, Options};

/// How deep lists and maps may nest in a file. This is `serde_json`'s limit too.
const FILE_DEPTH: usize = 128;
/// The same for text inside a policy. That is read on threads with 2 MiB of stack, which 128
/// levels overflow in a debug build.
const FIELD_DEPTH: usize = 64;
/// How many values aliases may always add. Each 16 bytes of a string count as one.
const ALIASED_VALUES: usize = 100_000;
/// The library visits every earlier anchor at each new document, so both have a limit.
const MAX_ANCHORS: usize = 10_000;
const MAX_DOCUMENTS: usize = 1_000_000;

const TAGGED: &str = "a value that starts with \"!\" must be quoted";

/// Text that is not YAML, is ambiguous, or is past a limit. It quotes no value, since the text can
/// be a Secret.
#[derive(Debug, thiserror::Error)]
#[error("{0}")]
pub struct Error(String);

impl Error {
    fn at(cause: &str, line: u64, column: u64) -> Self {
        Self(format!("{cause} at line {line} column {column}"))
    }
}

/// Reads one document.
pub fn parse(text: &str) -> Result<Value, Error> {
    let read = |text: &str, mut options: Options| {
        options.strict_booleans = true;
        serde_saphyr::from_str_with_options(text, options).map(|value| vec![value])
    };
    Ok(documents(text, FIELD_DEPTH, read)?
        .pop()
        .unwrap_or_default())
}

/// Reads every document of a file that kubectl could be given, and leaves out the empty ones. As
/// there, `yes`, `no`, `on`, `off`, `y` and `n` are booleans unless they are quoted.
pub fn parse_all(text: &str) -> Result<Vec<Value>, Error> {
    documents(text, FILE_DEPTH, |text, options| {
        serde_saphyr::from_multiple_with_options(text, options)
    })
}

/// As [`parse_all`], for a bundle. OLM lets the last of a repeated key count.
pub fn parse_manifests(text: &str) -> Result<Vec<Value>, Error> {
    documents(text, FILE_DEPTH, |text, mut options| {
        options.duplicate_keys = DuplicateKeyPolicy::LastWins;
        serde_saphyr::from_multiple_with_options(text, options)
    })
}

fn documents(
    text: &str,
    depth: usize,
    read: impl Fn(&str, Options) -> Result<Vec<Value>, Fault>,
) -> Result<Vec<Value>, Error> {
    let outcome = match read(text, options(text, depth)) {
        Err(Fault::NonFiniteFloat { .. }) => read(&quote_hashes(text), options(text, depth)),
        outcome => outcome,
    };
    let mut documents = outcome.map_err(|fault| explain(&fault, depth))?;
    refuse_lone_tag(text)?;
    if text.contains("<<") {
        for document in &mut documents {
            apply_merges(document)?;
        }
    }
    Ok(documents)
}

fn options(text: &str, depth: usize) -> Options {
    serde_saphyr::options! {
        with_snippet: false,
        emit_comments: false,
        // Unquoted, the range `!=1.5.2` is a tag on nothing.
        reject_unsupported_tags: true,
        ignore_binary_tag_for_string: true,
        leading_zero_numbers_as_strings: true,
        underscored_numbers_as_strings: true,
        null_as_string: true,
        merge_keys: MergeKeyPolicy::AsOrdinary,
        // A list or a map is two events.
        alias_limits: serde_saphyr::alias_limits! { max_total_replayed_events: 2 * ALIASED_VALUES },
        budget: serde_saphyr::budget! {
            max_depth: depth,
            flow_nesting_limit: depth,
            max_anchors: MAX_ANCHORS,
            max_documents: MAX_DOCUMENTS,
            max_recorded_anchor_events: 2 * ALIASED_VALUES,
            // These two grow with the text, so that only aliases reach them. They bound the rest.
            max_nodes: text.len() + ALIASED_VALUES,
            max_total_scalar_bytes: 2 * text.len() + 16 * ALIASED_VALUES,
            max_events: usize::MAX,
            max_aliases: usize::MAX,
            enforce_alias_anchor_ratio: false,
        },
    }
}

/// kubectl prints a commit hash such as `12e4567` without quotes, and reads it as text. To the
/// library it is a number that is too large, and no option keeps its digits.
fn quote_hashes(text: &str) -> String {
    let (mut quoted, mut copied) = (String::new(), 0);
    for (event, span) in Parser::new_from_str(text).map_while(Result::ok) {
        if let Event::Scalar(word, ScalarStyle::Plain, ..) = event
            && looks_too_large(&word)
            && let Some(place) = span.byte_range()
        {
            quoted.extend([&text[copied..place.start], "'", &word, "'"]);
            copied = place.end;
        }
    }
    quoted + &text[copied..]
}

/// The library can merge, but it keeps a copy at each level of nested merges: 14 kB of text take
/// 200 MB, and a policy's author chooses the text.
fn apply_merges(value: &mut Value) -> Result<(), Error> {
    match value {
        Value::Array(items) => {
            for item in items {
                apply_merges(item)?;
            }
        }
        Value::Object(map) => {
            for item in map.values_mut() {
                apply_merges(item)?;
            }
            let sources = match map.remove("<<") {
                Some(Value::Array(sources)) => sources,
                source => Vec::from_iter(source),
            };
            for source in sources {
                let Value::Object(source) = source else {
                    return Err(Error("\"<<\" can only merge maps".into()));
                };
                for (key, item) in source {
                    map.entry(key).or_insert(item);
                }
            }
        }
        _ => {}
    }
    Ok(())
}

/// Unquoted, the range `! 1.5.2` is read as `1.5.2`, its opposite, and no option refuses that tag.
/// Few texts have a `!` that stands alone, and only those are scanned again.
fn refuse_lone_tag(text: &str) -> Result<(), Error> {
    let stands_alone = |(at, _): (usize, _)| {
        let (before, after) = (
            text[..at].chars().next_back(),
            text[at + 1..].chars().next(),
        );
        before.is_none_or(|c| " \t\r\n[{,:<\u{feff}".contains(c))
            && after.is_none_or(|c| " \t\r\n]},>".contains(c))
    };
    if !text.match_indices('!').any(stands_alone) {
        return Ok(());
    }
    let options = serde_saphyr::granit_parser::options! { emit_comments: false };
    for (event, span) in Parser::new_from_str_with_options(text, options).map_while(Result::ok) {
        if event.tag().is_some_and(|tag| tag.original() == "!") {
            let at = span.start;
            return Err(Error::at(TAGGED, at.line() as u64, at.col() as u64 + 1));
        }
    }
    Ok(())
}

fn explain(fault: &Fault, depth: usize) -> Error {
    let cause = cause(fault, depth);
    match fault.location() {
        Some(at) => Error::at(&cause, at.line(), at.column()),
        None => Error(cause),
    }
}

/// The library's own words are for programmers, and some of them quote the text.
fn cause(fault: &Fault, depth: usize) -> String {
    let too_deep = || format!("lists and maps are nested more than {depth} deep");
    let too_many_aliases = || "aliases repeat too much".to_owned();
    match fault {
        Fault::AliasError { error, .. } => cause(error, depth),
        Fault::ExternalMessage { source, msg, .. } => match &**source {
            ExternalMessageSource::Parser(error)
                if matches!(error.kind(), ErrorKind::RecursionLimitExceeded) =>
            {
                too_deep()
            }
            _ => msg.clone(),
        },
        Fault::Budget { breach, .. } => match breach {
            BudgetBreach::Depth { .. } => too_deep(),
            BudgetBreach::Anchors { .. } => format!("there are more than {MAX_ANCHORS} anchors"),
            BudgetBreach::Documents { .. } => {
                format!("there are more than {MAX_DOCUMENTS} documents")
            }
            _ => too_many_aliases(),
        },
        Fault::AliasReplayLimitExceeded { .. } => too_many_aliases(),
        Fault::RecursiveReferencesRequireWeakTypes { .. } => {
            "an alias stands inside what it names".into()
        }
        Fault::UnknownAnchor { .. } => {
            "an alias names no anchor; a value that starts with \"*\" must be quoted".into()
        }
        Fault::DuplicateMappingKey { key: Some(key), .. } => format!("the key {key:?} is repeated"),
        Fault::DuplicateMappingKey { .. } => "a key is repeated".into(),
        Fault::Unexpected {
            expected: "string scalar",
            ..
        } => "a key must be text, and a value that starts with \"{{\" must be quoted".into(),
        Fault::UnsupportedTag { .. } => TAGGED.into(),
        Fault::NonFiniteFloat { .. } => {
            "this is not a number that JSON can hold, so it must be quoted".into()
        }
        Fault::MultipleDocuments { .. } => "there is more than one document".into(),
        _ => "a value does not fit its tag or its place".into(),
    }
}

/// Whether it reads as a number whose exponent is out of range, as some hashes do.
pub(super) fn looks_too_large(text: &str) -> bool {
    text.contains(['e', 'E']) && text.parse().is_ok_and(f64::is_infinite)
}
