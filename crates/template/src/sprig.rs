//! Functions on values alone: conversions, and the part of Sprig that policies use.

use std::collections::HashMap;

use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use gtmpl_ng::Value;
use plangate_api::yaml;
use serde_json::Value as Json;

use crate::values::{Outcome, exactly, expected, fits, from_json, text, texts, to_json};

pub fn is_empty(value: &Value) -> bool {
    match value {
        Value::Bool(flag) => !flag,
        Value::String(text) => text.is_empty(),
        Value::Array(items) => items.is_empty(),
        Value::Map(map) => map.is_empty(),
        Value::Number(number) => number.as_i64() == Some(0),
        _ => true,
    }
}

fn is_present(value: &&Value) -> bool {
    !matches!(value, Value::Nil | Value::NoValue)
}

fn items(value: &Value) -> Result<&[Value], String> {
    match value {
        Value::Array(items) => Ok(items),
        other => Err(expected("a list", other)),
    }
}

/// The value of a key; a missing map has none.
fn entry<'a>(map: &'a Value, key: &Value) -> Result<Option<&'a Value>, String> {
    match map {
        Value::Map(map) => Ok(map.get(text(key)?)),
        Value::Nil | Value::NoValue => Ok(None),
        other => Err(expected("a map", other)),
    }
}

pub fn default(arguments: &[Value]) -> Outcome {
    let (fallback, given) = arguments
        .split_first()
        .ok_or("takes a default and a value")?;
    Ok(given
        .first()
        .filter(|value| !is_empty(value))
        .unwrap_or(fallback)
        .clone())
}

pub fn coalesce(arguments: &[Value]) -> Outcome {
    let found = arguments.iter().find(|value| !is_empty(value));
    Ok(found.cloned().unwrap_or(Value::Nil))
}

pub fn ternary(arguments: &[Value]) -> Outcome {
    match exactly(arguments)? {
        [yes, no, Value::Bool(condition)] => Ok(if *condition { yes } else { no }.clone()),
        [_, _, other] => Err(expected("a boolean", other)),
    }
}

pub fn dict(arguments: &[Value]) -> Outcome {
    let pairs = arguments.chunks(2).map(|pair| {
        (
            pair[0].to_string(),
            pair.get(1).cloned().unwrap_or("".into()),
        )
    });
    Ok(Value::Map(pairs.collect::<HashMap<_, _>>()))
}

pub fn dig(arguments: &[Value]) -> Outcome {
    let [keys @ .., fallback, map] = arguments else {
        return Err("takes keys, a default and a map".into());
    };
    let mut value = map;
    for key in keys {
        let Some(inner) = entry(value, key)? else {
            return Ok(fallback.clone());
        };
        value = inner;
    }
    Ok(value.clone())
}

pub fn has_key(arguments: &[Value]) -> Outcome {
    let [map, key] = exactly(arguments)?;
    Ok(entry(map, key)?.is_some().into())
}

pub fn get(arguments: &[Value]) -> Outcome {
    let [map, key] = exactly(arguments)?;
    Ok(entry(map, key)?.cloned().unwrap_or("".into()))
}

pub fn has(arguments: &[Value]) -> Outcome {
    let [item, list] = exactly(arguments)?;
    Ok((is_present(&list) && items(list)?.contains(item)).into())
}

pub fn first(arguments: &[Value]) -> Outcome {
    let [list] = exactly(arguments)?;
    Ok(items(list)?.first().cloned().unwrap_or(Value::Nil))
}

pub fn last(arguments: &[Value]) -> Outcome {
    let [list] = exactly(arguments)?;
    Ok(items(list)?.last().cloned().unwrap_or(Value::Nil))
}

pub fn append(arguments: &[Value]) -> Outcome {
    let [list, item] = exactly(arguments)?;
    Ok(Value::Array(
        items(list)?.iter().chain([item]).cloned().collect(),
    ))
}

pub fn join(arguments: &[Value]) -> Outcome {
    let [separator, list] = exactly(arguments)?;
    let list = items(list).unwrap_or(std::slice::from_ref(list));
    let separator = text(separator)?;
    fits(list.len() * separator.len())?;
    Ok(list
        .iter()
        .filter(is_present)
        .map(Value::to_string)
        .collect::<Vec<_>>()
        .join(separator)
        .into())
}

pub fn split_list(arguments: &[Value]) -> Outcome {
    let [separator, text] = texts(arguments)?;
    // Unlike Go, Rust puts an empty piece at each end when it splits on nothing.
    let pieces = text
        .split(separator)
        .filter(|piece| !(separator.is_empty() && piece.is_empty()));
    Ok(Value::Array(pieces.map(Value::from).collect()))
}

pub fn trim_prefix(arguments: &[Value]) -> Outcome {
    let [prefix, text] = texts(arguments)?;
    Ok(text.strip_prefix(prefix).unwrap_or(text).into())
}

pub fn trim_suffix(arguments: &[Value]) -> Outcome {
    let [suffix, text] = texts(arguments)?;
    Ok(text.strip_suffix(suffix).unwrap_or(text).into())
}

pub fn replace(arguments: &[Value]) -> Outcome {
    let [old, new, text] = texts(arguments)?;
    fits(text.matches(old).count() * new.len())?;
    Ok(text.replace(old, new).into())
}

pub fn quote(arguments: &[Value]) -> Outcome {
    let quoted = arguments
        .iter()
        .filter(is_present)
        .map(|value| Json::from(value.to_string()).to_string());
    Ok(quoted.collect::<Vec<_>>().join(" ").into())
}

/// `indent`, less the margin that the string would have had in YAML.
pub fn indent_past(arguments: &[Value]) -> Outcome {
    let [margin, spaces, lines] = arguments else {
        return Err("takes a number and a string".into());
    };
    let width = usize::try_from(integer(spaces).saturating_sub(integer(margin))).unwrap_or(0);
    let lines = text(lines)?;
    fits(width.saturating_mul(lines.lines().count().max(1)))?;
    Ok(lines
        .replace('\n', &format!("\n{}", " ".repeat(width)))
        .trim()
        .into())
}

/// Go's `printf`, once it is sure that widths and repeated arguments cannot make the result huge.
pub fn printf(arguments: &[Value]) -> Outcome {
    let (format, operands) = arguments.split_first().ok_or("takes a format")?;
    let size = crate::values::Size::of(operands)?;
    let from_operand = operands
        .iter()
        .map(|operand| integer(operand).unsigned_abs() as usize)
        .max()
        .unwrap_or(0);
    let mut length = size.bytes;
    for verb in text(format)?.split('%').skip(1) {
        let flags = verb.split(char::is_alphabetic).next().unwrap_or_default();
        let widths = flags
            .split(|c: char| !c.is_ascii_digit())
            .filter_map(|digits| digits.parse::<usize>().ok());
        let width = widths
            .chain(flags.contains('*').then_some(from_operand))
            .max()
            .unwrap_or(0);
        let repeated = if flags.contains('[') {
            size.bytes + size.values
        } else {
            0
        };
        length = length
            .saturating_add(width.saturating_mul(size.values))
            .saturating_add(repeated);
    }
    fits(length)?;
    gtmpl_ng::funcs::printf(arguments).map_err(|error| error.to_string())
}

/// 0 for what is not a number.
pub fn integer(value: &Value) -> i64 {
    match value {
        Value::Bool(flag) => i64::from(*flag),
        Value::Number(number) => number
            .as_i64()
            .unwrap_or_else(|| number.as_f64().unwrap_or_default() as i64),
        Value::String(text) => text
            .split('.')
            .next()
            .and_then(|whole| whole.parse().ok())
            .unwrap_or(0),
        _ => 0,
    }
}

pub fn to_bool(arguments: &[Value]) -> Outcome {
    let [value] = exactly(arguments)?;
    Ok(matches!(
        value.to_string().as_str(),
        "1" | "t" | "T" | "true" | "True" | "TRUE"
    )
    .into())
}

pub fn to_literal(arguments: &[Value]) -> Outcome {
    let [text] = texts(arguments)?;
    if text.contains('\n') {
        Err("the text must be on one line".into())
    } else {
        Ok(text.into())
    }
}

pub fn base64_encode(arguments: &[Value]) -> Outcome {
    texts(arguments).map(|[text]| BASE64_STANDARD.encode(text).into())
}

pub fn base64_decode(arguments: &[Value]) -> Outcome {
    let [text] = texts(arguments)?;
    let bytes = BASE64_STANDARD
        .decode(text.replace(['\r', '\n'], ""))
        .map_err(|_| "the text is not base64")?;
    Ok(String::from_utf8(bytes)
        .map_err(|_| "the decoded value is not UTF-8 text")?
        .into())
}

pub fn raw_json(arguments: &[Value]) -> Outcome {
    exactly(arguments).map(|[value]| to_json(value).to_string().into())
}

/// As Go writes JSON unless told otherwise: safe to put in HTML.
pub fn json(arguments: &[Value]) -> Outcome {
    let raw = raw_json(arguments)?;
    Ok(text(&raw)?
        .replace('<', "\\u003c")
        .replace('>', "\\u003e")
        .replace('&', "\\u0026")
        .into())
}

pub fn parse_json(arguments: &[Value]) -> Outcome {
    let [text] = texts(arguments)?;
    serde_json::from_str(text)
        .map(|json| from_json(&json))
        .map_err(|error| error.to_string())
}

pub fn parse_json_or_nil(arguments: &[Value]) -> Outcome {
    let [text] = texts(arguments)?;
    Ok(serde_json::from_str(text).map_or(Value::Nil, |json| from_json(&json)))
}

pub fn from_yaml(arguments: &[Value]) -> Outcome {
    let [text] = texts(arguments)?;
    Ok(from_json(&parse_yaml(text)?))
}

pub fn print_yaml(arguments: &[Value]) -> Outcome {
    let [value] = exactly(arguments)?;
    let text = yaml::print(&to_json(value)).map_err(|error| error.to_string())?;
    Ok(text.strip_suffix('\n').unwrap_or(&text).into())
}

pub fn parse_yaml(text: &str) -> Result<Json, String> {
    yaml::parse(text).map_err(|error| format!("the text is not usable as YAML: {error}"))
}
