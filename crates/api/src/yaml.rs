//! The one place that calls `serde_yaml`, which is archived upstream.
//!
//! Reading follows kubectl where `serde_yaml` alone would not (merge keys, a byte order mark), refuses a repeated key,
//! and bounds what nesting and aliases can cost.

use std::cell::Cell;
use std::fmt;

use serde::Serialize;
use serde::de::{self, DeserializeSeed, MapAccess, SeqAccess, Visitor};
use serde_json::{Map, Value};

/// How deep lists and maps may nest. This is `serde_yaml`'s own limit, and `serde_json`'s.
pub const MAX_DEPTH: usize = 128;
/// How much aliases may add to a text: a value counts as one, and so does each 16 bytes of a string.
pub const MAX_ALIASED_VALUES: usize = 100_000;

/// Text that is not YAML, or a value that YAML cannot hold.
#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error("lists and maps are nested more than {MAX_DEPTH} deep at line {0}")]
    TooDeep(usize),
    #[error("aliases repeat too much: they may add up to {MAX_ALIASED_VALUES} values")]
    TooManyAliases,
    #[error(transparent)]
    Syntax(serde_yaml::Error),
}

impl From<serde_yaml::Error> for Error {
    fn from(error: serde_yaml::Error) -> Self {
        // The library tells its errors apart by their text alone.
        match error.to_string() {
            text if text.starts_with("recursion limit") => Self::TooDeep(error.location().map_or(1, |at| at.line())),
            text if text.starts_with("repetition limit") => Self::TooManyAliases,
            _ => Self::Syntax(error),
        }
    }
}

/// Reads one document.
pub fn parse(text: &str) -> Result<Value, Error> {
    read(open(text)?, Builder { allowance: &allowance(text), kubectl_text: "" })
}

/// Reads every document of a file that kubectl could be given, and leaves out the empty ones. As there, `yes`, `no`,
/// `on`, `off`, `y` and `n` are booleans unless they are quoted.
pub fn parse_all(text: &str) -> Result<Vec<Value>, Error> {
    let allowance = allowance(text);
    let builder = Builder { allowance: &allowance, kubectl_text: text };
    open(text)?.map(|document| read(document, builder)).filter(|value| !matches!(value, Ok(Value::Null))).collect()
}

/// Writes one document, so that kubectl reads each string as a string.
pub fn print(value: &impl Serialize) -> Result<String, Error> {
    let mut value = serde_yaml::to_value(value)?;
    force_quotes(&mut value);
    Ok(serde_yaml::to_string(&value)?.replace(r#""\x01\x02\x03"#, "\""))
}

/// The library cannot be asked for quotes, but it must use them for control characters, which `print` takes out again.
fn force_quotes(value: &mut serde_yaml::Value) {
    let is_old_number = |text: &str| text.contains('_') && text.replace('_', "").parse::<f64>().is_ok();
    match value {
        serde_yaml::Value::String(text) if old_boolean(text).is_some() || is_old_number(text) => {
            text.insert_str(0, "\x01\x02\x03");
        }
        serde_yaml::Value::Sequence(items) => items.iter_mut().for_each(force_quotes),
        serde_yaml::Value::Mapping(map) => map.values_mut().for_each(force_quotes),
        _ => {}
    }
}

/// The booleans that YAML 1.1, which kubectl reads, has beside `true` and `false`.
fn old_boolean(text: &str) -> Option<bool> {
    match text {
        "y" | "Y" | "yes" | "Yes" | "YES" | "on" | "On" | "ON" => Some(true),
        "n" | "N" | "no" | "No" | "NO" | "off" | "Off" | "OFF" => Some(false),
        _ => None,
    }
}

fn open(text: &str) -> Result<serde_yaml::Deserializer<'_>, Error> {
    refuse_deep_brackets(text)?;
    Ok(serde_yaml::Deserializer::from_str(text.trim_start_matches('\u{feff}')))
}

/// Without aliases, no text holds more values than it has bytes.
fn allowance(text: &str) -> Cell<usize> {
    Cell::new(text.len() + MAX_ALIASED_VALUES)
}

fn read(document: serde_yaml::Deserializer<'_>, builder: Builder) -> Result<Value, Error> {
    builder
        .deserialize(document)
        .map_err(|error| if builder.allowance.get() == 0 { Error::TooManyAliases } else { error.into() })
}

/// The library scans a whole document before it applies its depth limit, in time that grows with the square of the
/// open brackets. This count includes brackets in prose, so it leaves a wide margin, and starts again at each list
/// item or document, which cannot stand inside brackets.
fn refuse_deep_brackets(text: &str) -> Result<(), Error> {
    let mut open = 0_usize;
    for (index, line) in text.lines().enumerate() {
        if line.trim_ascii_start().starts_with("- ") || line.starts_with("---") {
            open = 0;
        }
        for byte in line.bytes() {
            match byte {
                b'[' | b'{' if open == 16 * MAX_DEPTH => return Err(Error::TooDeep(index + 1)),
                b'[' | b'{' => open += 1,
                b']' | b'}' => open = open.saturating_sub(1),
                _ => {}
            }
        }
    }
    Ok(())
}

/// Builds a value, paying for each part of it from the allowance.
#[derive(Clone, Copy)]
struct Builder<'a> {
    allowance: &'a Cell<usize>,
    /// The text being read, where YAML 1.1's booleans apply.
    kubectl_text: &'a str,
}

impl Builder<'_> {
    fn pay<E: de::Error>(self, cost: usize) -> Result<(), E> {
        self.allowance.set(self.allowance.get().saturating_sub(cost));
        if self.allowance.get() == 0 { Err(E::custom(Error::TooManyAliases)) } else { Ok(()) }
    }
}

impl<'de> DeserializeSeed<'de> for Builder<'_> {
    type Value = Value;

    fn deserialize<D: de::Deserializer<'de>>(self, deserializer: D) -> Result<Value, D::Error> {
        self.pay(1)?;
        deserializer.deserialize_any(self)
    }
}

impl<'de> Visitor<'de> for Builder<'_> {
    type Value = Value;

    fn expecting(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.write_str("a value that JSON can hold")
    }

    fn visit_none<E>(self) -> Result<Value, E> {
        Ok(Value::Null)
    }

    fn visit_unit<E>(self) -> Result<Value, E> {
        Ok(Value::Null)
    }

    fn visit_bool<E>(self, value: bool) -> Result<Value, E> {
        Ok(value.into())
    }

    fn visit_i64<E>(self, value: i64) -> Result<Value, E> {
        Ok(value.into())
    }

    fn visit_u64<E>(self, value: u64) -> Result<Value, E> {
        Ok(value.into())
    }

    fn visit_f64<E: de::Error>(self, value: f64) -> Result<Value, E> {
        let number = serde_json::Number::from_f64(value).map(Value::Number);
        number.ok_or_else(|| E::invalid_value(de::Unexpected::Float(value), &self))
    }

    fn visit_str<E: de::Error>(self, value: &str) -> Result<Value, E> {
        self.pay(value.len() / 16)?;
        Ok(value.into())
    }

    /// The library does not say whether a string was quoted, but it lends short ones straight from the text.
    fn visit_borrowed_str<E: de::Error>(self, value: &'de str) -> Result<Value, E> {
        let offset = value.as_ptr().addr().wrapping_sub(self.kubectl_text.as_ptr().addr());
        let is_plain = self.kubectl_text.get(..offset).is_some_and(|before| !before.ends_with(['"', '\'']));
        old_boolean(value).filter(|_| is_plain).map_or_else(|| self.visit_str(value), |flag| Ok(flag.into()))
    }

    fn visit_enum<A: de::EnumAccess<'de>>(self, _: A) -> Result<Value, A::Error> {
        Err(de::Error::custom("a value that starts with \"!\" must be quoted"))
    }

    fn visit_seq<A: SeqAccess<'de>>(self, mut items: A) -> Result<Value, A::Error> {
        std::iter::from_fn(|| items.next_element_seed(self).transpose()).collect()
    }

    fn visit_map<A: MapAccess<'de>>(self, mut entries: A) -> Result<Value, A::Error> {
        let mut map = Map::new();
        let mut merged = Vec::new();
        while let Some(key) = entries.next_key::<String>()? {
            self.pay(key.len() / 16)?;
            match entries.next_value_seed(self)? {
                Value::Array(sources) if key == "<<" => merged.extend(sources),
                source if key == "<<" => merged.push(source),
                _ if map.contains_key(&key) => return Err(de::Error::custom(format!("the key {key:?} is repeated"))),
                value => drop(map.insert(key, value)),
            }
        }
        for source in merged {
            let Value::Object(source) = source else { return Err(de::Error::custom("\"<<\" can only merge maps")) };
            for (key, value) in source {
                map.entry(key).or_insert(value);
            }
        }
        Ok(Value::Object(map))
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn a_file_as_people_save_it_reads_like_a_clean_one() {
        for text in [
            "a: {x: 1, y: b}",
            "\u{feff}a:\r\n  x: 1 # one\r\n  y: b\r\n",
            "---\n# nothing\n---\na: {x: 1, y: b}\n...\n---\n",
            "a: {<<: [{x: 1}, {x: 2, y: c}], y: b}",
            r#"{"a": {"x": 1, "y": "b"}}"#,
        ] {
            assert_eq!(parse_all(text).unwrap(), [json!({"a": {"x": 1, "y": "b"}})], "{text}");
        }
        assert_eq!(parse("- &a {1: 4.10}\n- <<: *a").unwrap(), json!([{"1": 4.1}, {"1": 4.1}]));
        assert_eq!(parse("").unwrap(), Value::Null);
    }

    #[test]
    fn what_is_ambiguous_or_past_a_limit_is_refused_with_the_cause() {
        let doubling: String = (1..40).map(|n| format!("- &a{n} [*a{0}, *a{0}]\n", n - 1)).collect();
        for (text, cause) in [
            ("a: 1\na: 2".to_owned(), "\"a\" is repeated"),
            ("a: !x 1".to_owned(), "must be quoted"),
            ("a: .inf".to_owned(), "that JSON can hold"),
            ("a: 1\n---\nb: [".to_owned(), "line 4"),
            ("[".repeat(1_000_000), "more than 128 deep"),
            ("- ".repeat(200), "more than 128 deep"),
            ("&a [*a]".to_owned(), "more than 128 deep"),
            (format!("- &a0 x\n{doubling}"), "aliases repeat too much"),
            (format!("- &a {}\n{}", "x".repeat(100_000), "- *a\n".repeat(1000)), "aliases repeat too much"),
        ] {
            let error = parse_all(&text).unwrap_err().to_string();
            assert!(error.contains(cause), "{cause}: {error}");
        }
    }

    #[test]
    fn yes_and_no_mean_what_they_mean_to_kubectl() {
        assert_eq!(parse_all("on: [yes, 'no', \"on\", Off]").unwrap(), [json!({"on": [true, "no", "on", false]})]);
        assert_eq!(parse("- no").unwrap(), json!(["no"]));
        assert_eq!(print(&json!(["on", "1_000", "4.10", "one"])).unwrap(), "- \"on\"\n- \"1_000\"\n- '4.10'\n- one\n");
    }

    #[test]
    fn brackets_left_open_in_prose_do_not_add_up() {
        assert_eq!(parse(&"- a share in [0, 1)\n".repeat(5000)).unwrap().as_array().unwrap().len(), 5000);
    }
}
