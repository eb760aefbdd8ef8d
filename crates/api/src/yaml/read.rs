//! Builds JSON values from a YAML parser's events, and stops at the first one that is past a limit.
//!
//! `serde_yaml` cannot do this: it scans a whole document before it applies a limit, in time that grows with the square
//! of the nesting.

use std::{collections::HashMap, ops::Range};

use granit_parser::{ErrorKind, Event, Marker, Parser, ScalarStyle, StrInput};
use serde_json::{Map, Number, Value};

use super::old_boolean;

/// How deep lists and maps may nest. This is `serde_json`'s limit too.
const MAX_DEPTH: usize = 128;
/// How much aliases may add to a text: a value counts as one, and so does each 16 bytes of a string.
const MAX_ALIASED_VALUES: usize = 100_000;

/// Text that is not YAML, is ambiguous, or is past a limit.
#[derive(Debug, thiserror::Error)]
#[error("{cause} at line {} column {}", at.line(), at.col() + 1)]
pub struct Error {
    cause: Cause,
    at: Marker,
}

#[derive(Debug, thiserror::Error)]
enum Cause {
    #[error("{0}")]
    Syntax(String),
    #[error("lists and maps are nested more than {MAX_DEPTH} deep")]
    TooDeep,
    #[error("aliases repeat too much (they may add {MAX_ALIASED_VALUES} values)")]
    TooManyAliases,
    #[error("an alias stands inside what it names")]
    Circular,
    #[error("the key {0:?} is repeated")]
    RepeatedKey(String),
    #[error("a key must be text, and a value that starts with \"{{{{\" must be quoted")]
    NestedKey,
    #[error("\"<<\" can only merge maps")]
    BadMerge,
    #[error("a value that starts with \"!\" must be quoted")]
    Tagged,
    #[error("this is not a number that JSON can hold")]
    NotFinite,
    #[error("there is more than one document")]
    SecondDocument,
}

/// Reads one document.
pub fn parse(text: &str) -> Result<Value, Error> {
    let mut reader = Reader::new(text, false);
    let value = reader.document()?.unwrap_or_default();
    reader
        .document()?
        .map_or(Ok(value), |_| Err(reader.error(Cause::SecondDocument)))
}

/// Reads every document of a file that kubectl could be given, and leaves out the empty ones. As there, `yes`, `no`,
/// `on`, `off`, `y` and `n` are booleans unless they are quoted.
pub fn parse_all(text: &str) -> Result<Vec<Value>, Error> {
    let mut reader = Reader::new(text, true);
    std::iter::from_fn(|| reader.document().transpose())
        .filter(|value| !matches!(value, Ok(Value::Null)))
        .collect()
}

struct Reader<'a> {
    parser: Parser<'a, StrInput<'a>>,
    old_booleans: bool,
    /// Where the parser's last event began.
    at: Marker,
    /// The events of everything that has an anchor. Copies of values would multiply under nested anchors.
    kept: Vec<Event<'a>>,
    anchors: HashMap<usize, Range<usize>>,
    open_anchors: usize,
    /// What is left of the alias that is being read, while one is.
    alias: Option<Range<usize>>,
    aliased_values: usize,
}

impl<'a> Reader<'a> {
    fn new(text: &'a str, old_booleans: bool) -> Self {
        let options = granit_parser::options! { emit_comments: false, block_scalar_eof_without_line_feed: true };
        Self {
            parser: Parser::new_from_str_with_options(text.trim_start_matches('\u{feff}'), options),
            old_booleans,
            at: Marker::default(),
            kept: Vec::new(),
            anchors: HashMap::new(),
            open_anchors: 0,
            alias: None,
            aliased_values: 0,
        }
    }

    fn error(&self, cause: Cause) -> Error {
        Error { cause, at: self.at }
    }

    fn document(&mut self) -> Result<Option<Value>, Error> {
        loop {
            match self.next()? {
                Event::StreamEnd => return Ok(None),
                event if event.is_node() => return self.value(event, 0).map(Some),
                _ => {}
            }
        }
    }

    /// The next event, with each alias replaced by what it names.
    fn next(&mut self) -> Result<Event<'a>, Error> {
        let event = match self.alias.as_mut().and_then(Iterator::next) {
            Some(index) => self.kept[index].clone(),
            None => match self.parse_event()? {
                Event::Alias(id) => {
                    self.alias = Some(
                        self.anchors
                            .get(&id)
                            .ok_or_else(|| self.error(Cause::Circular))?
                            .clone(),
                    );
                    return self.next();
                }
                event => event,
            },
        };
        if self.open_anchors > 0 || event.anchor_id().is_some() {
            self.kept.push(event.clone());
        }
        if let Some(id) = event.anchor_id().filter(|_| event.scalar().is_some()) {
            self.anchors
                .insert(id, self.kept.len() - 1..self.kept.len());
        }
        self.pay(event.scalar().map_or(0, |(text, _)| text.len() / 16))?;
        Ok(event)
    }

    fn parse_event(&mut self) -> Result<Event<'a>, Error> {
        let Some(parsed) = self.parser.next() else {
            return Ok(Event::StreamEnd);
        };
        let (event, span) = parsed.map_err(|error| {
            let too_deep = matches!(error.kind(), ErrorKind::RecursionLimitExceeded);
            Error {
                cause: if too_deep {
                    Cause::TooDeep
                } else {
                    Cause::Syntax(error.info())
                },
                at: *error.marker(),
            }
        })?;
        (self.at, self.alias) = (span.start, None);
        // Unquoted, the range `!=1.5.2` is a tag on nothing.
        if event
            .tag()
            .is_some_and(|tag| tag.handle() != "tag:yaml.org,2002:")
        {
            return Err(self.error(Cause::Tagged));
        }
        Ok(event)
    }

    fn pay(&mut self, values: usize) -> Result<(), Error> {
        self.aliased_values += if self.alias.is_some() { values } else { 0 };
        if self.aliased_values > MAX_ALIASED_VALUES {
            Err(self.error(Cause::TooManyAliases))
        } else {
            Ok(())
        }
    }

    /// The value that begins with this event, inside `depth` lists and maps.
    fn value(&mut self, event: Event<'a>, depth: usize) -> Result<Value, Error> {
        self.pay(1)?;
        if let Event::Scalar(text, style, _, tag) = event {
            let is_typed = tag.map_or(style == ScalarStyle::Plain, |tag| {
                !matches!(tag.suffix(), "str" | "binary")
            });
            let typed = if is_typed { self.typed(&text)? } else { None };
            return Ok(typed.unwrap_or_else(|| text.into_owned().into()));
        }
        if depth == MAX_DEPTH {
            return Err(self.error(Cause::TooDeep));
        }
        let anchor = event.anchor_id().map(|id| (id, self.kept.len() - 1));
        self.open_anchors += usize::from(anchor.is_some());
        let value = if matches!(event, Event::MappingStart(..)) {
            self.map(depth + 1)?
        } else {
            self.list(depth + 1)?
        };
        if let Some((id, start)) = anchor {
            self.open_anchors -= 1;
            self.anchors.insert(id, start..self.kept.len());
        }
        Ok(value)
    }

    /// What unquoted text stands for, unless it is a string.
    fn typed(&self, text: &str) -> Result<Option<Value>, Error> {
        Ok(match text {
            "" | "~" | "null" | "Null" | "NULL" => Some(Value::Null),
            "true" | "True" | "TRUE" => Some(true.into()),
            "false" | "False" | "FALSE" => Some(false.into()),
            _ if matches!(
                unsigned(text),
                ".inf" | ".Inf" | ".INF" | ".nan" | ".NaN" | ".NAN"
            ) =>
            {
                return Err(self.error(Cause::NotFinite));
            }
            _ => old_boolean(text)
                .filter(|_| self.old_booleans)
                .map(Value::Bool)
                .or(number(text).map(Value::Number)),
        })
    }

    fn list(&mut self, depth: usize) -> Result<Value, Error> {
        let mut items = Vec::new();
        loop {
            match self.next()? {
                event if event.is_node() => items.push(self.value(event, depth)?),
                _ => return Ok(items.into()),
            }
        }
    }

    fn map(&mut self, depth: usize) -> Result<Value, Error> {
        let (mut map, mut merged) = (Map::new(), Vec::new());
        loop {
            let key = match self.next()? {
                Event::MappingEnd => break,
                Event::Scalar(key, ..) if map.contains_key(&*key) => {
                    Err(self.error(Cause::RepeatedKey(key.into())))?
                }
                Event::Scalar(key, ..) => key,
                _ => return Err(self.error(Cause::NestedKey)),
            };
            let event = self.next()?;
            match self.value(event, depth)? {
                Value::Array(sources) if key == "<<" => merged.extend(sources),
                source if key == "<<" => merged.push(source),
                value => drop(map.insert(key.into(), value)),
            }
        }
        for source in merged {
            let Value::Object(source) = source else {
                return Err(self.error(Cause::BadMerge));
            };
            for (key, value) in source {
                map.entry(key).or_insert(value);
            }
        }
        Ok(map.into())
    }
}

fn unsigned(text: &str) -> &str {
    text.strip_prefix(['+', '-']).unwrap_or(text)
}

/// Digits with a leading zero, such as `007`, stay text.
fn number(text: &str) -> Option<Number> {
    let magnitude = unsigned(text);
    let (radix, digits) = match magnitude.as_bytes() {
        [b'0', b'x', ..] => (16, &magnitude[2..]),
        [b'0', b'o', ..] => (8, &magnitude[2..]),
        [b'0', b'b', ..] => (2, &magnitude[2..]),
        [b'0', rest @ ..] if !rest.is_empty() && rest.iter().all(u8::is_ascii_digit) => {
            return None;
        }
        [b'0'..=b'9' | b'.', ..] => (10, magnitude),
        _ => return None,
    };
    let sign = if text.starts_with('-') { -1 } else { 1 };
    let whole = u64::from_str_radix(digits, radix)
        .ok()
        .filter(|_| !digits.starts_with('+'));
    whole
        .and_then(|whole| Number::from_i128(sign * i128::from(whole)))
        .or_else(|| Number::from_f64(text.parse().ok()?))
}
