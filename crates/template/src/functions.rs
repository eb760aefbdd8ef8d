//! The functions that a template can call, each behind the size limits.

use gtmpl_ng::{Func, FuncError, Value, funcs};

use crate::values::{Outcome, Size, exactly, fits, texts};
use crate::{lookup, session, sprig};

/// What a function's result is made of.
#[derive(Clone, Copy, PartialEq)]
enum Kind {
    /// Parts of its arguments or of the cluster, so it can be given large values.
    Picks,
    /// Text that it writes or reads, which can be some times larger than what it is given.
    Text,
}

macro_rules! table {
    ($($kind:ident $($name:literal)|+ => $function:expr,)*) => {
        &[$($(($name, |arguments| call($name, Kind::$kind, $function, arguments)),)+)*]
    };
}

/// With `and` and `or`, which the engine evaluates lazily and so must keep, these are all that a
/// template may name.
pub const PUBLIC: &[(&str, Func)] = table! {
    Picks "eq" => |a| builtin(funcs::eq, a),
    Picks "ne" => |a| builtin(funcs::ne, a),
    Picks "lt" => |a| builtin(funcs::lt, a),
    Picks "le" => |a| builtin(funcs::le, a),
    Picks "gt" => |a| builtin(funcs::gt, a),
    Picks "ge" => |a| builtin(funcs::ge, a),
    Picks "not" => |a| builtin(funcs::not, a),
    Picks "len" => |a| builtin(funcs::len, a),
    Picks "index" => |a| builtin(funcs::index, a),
    Picks "slice" => |a| builtin(funcs::slice, a),
    Picks "call" => |a| builtin(funcs::call, a),
    Text "html" => |a| builtin(funcs::html, a),
    Text "js" => |a| builtin(funcs::js, a),
    Text "urlquery" => |a| builtin(funcs::urlquery, a),
    Text "print" => |a| builtin(funcs::print, a),
    Text "println" => |a| builtin(funcs::println, a),
    Text "printf" => sprig::printf,

    Text "fromConfigMap" => |a| lookup::data_key("ConfigMap", a),
    Text "fromSecret" => |a| lookup::data_key("Secret", a),
    Text "copyConfigMapData" => |a| lookup::all_data("ConfigMap", a),
    Text "copySecretData" => |a| lookup::all_data("Secret", a),
    Text "fromClusterClaim" => lookup::required_claim,
    Text "lookupClusterClaim" => lookup::optional_claim,
    Text "lookup" => lookup::any,
    Text "getNodesWithExactRoles" => lookup::nodes_with_roles,
    Text "hasNodesWithExactRoles" => lookup::has_nodes_with_roles,

    Picks "toInt" | "int" => |a| exactly(a).map(|[value]| sprig::integer(value).into()),
    Picks "atoi" => |a| texts(a).map(|[text]| text.parse::<i64>().unwrap_or(0).into()),
    Text "toBool" => sprig::to_bool,
    Text "toLiteral" => sprig::to_literal,
    Text "toString" => |a| exactly::<1>(a).and_then(|a| builtin(funcs::print, a)),
    Text "base64enc" | "b64enc" => sprig::base64_encode,
    Text "base64dec" | "b64dec" => sprig::base64_decode,
    Text "toJson" | "toJSON" | "mustToJson" | "mustToJSON" => sprig::json,
    Text "toRawJson" | "toRawJSON" | "mustToRawJson" | "mustToRawJSON" => sprig::raw_json,
    Text "fromJson" | "fromJSON" => sprig::parse_json_or_nil,
    Text "mustFromJson" | "mustFromJSON" => sprig::parse_json,
    Text "toYaml" | "toYAML" => sprig::print_yaml,
    Text "fromYaml" | "fromYAML" => sprig::from_yaml,

    Picks "default" => sprig::default,
    Picks "empty" => |a| exactly(a).map(|[value]| sprig::is_empty(value).into()),
    Picks "coalesce" => sprig::coalesce,
    Picks "ternary" => sprig::ternary,
    Picks "dict" => sprig::dict,
    Picks "dig" => sprig::dig,
    Picks "get" => sprig::get,
    Picks "hasKey" => sprig::has_key,
    Picks "list" => |a| Ok(Value::Array(a.to_vec())),
    Picks "append" => sprig::append,
    Picks "has" => sprig::has,
    Picks "first" => sprig::first,
    Picks "last" => sprig::last,
    Picks "contains" => |a| texts(a).map(|[part, text]| text.contains(part).into()),
    Picks "hasPrefix" => |a| texts(a).map(|[prefix, text]| text.starts_with(prefix).into()),
    Picks "hasSuffix" => |a| texts(a).map(|[suffix, text]| text.ends_with(suffix).into()),
    Picks "trim" => |a| texts(a).map(|[text]| text.trim().into()),
    Picks "trimPrefix" => sprig::trim_prefix,
    Picks "trimSuffix" => sprig::trim_suffix,
    Text "lower" => |a| texts(a).map(|[text]| text.to_lowercase().into()),
    Text "upper" => |a| texts(a).map(|[text]| text.to_uppercase().into()),
    Text "replace" => sprig::replace,
    Text "quote" => sprig::quote,
    Text "join" => sprig::join,
    Text "splitList" => sprig::split_list,
    Text "fail" => |a| texts(a).and_then(|[message]| Err(message.to_owned())),
};

/// The calls that `source` and `actions` put in. A template cannot name them itself.
pub const INTERNAL: &[(&str, Func)] = &[
    ("beginString", |_| {
        begin_string().map_err(FuncError::Generic)
    }),
    ("endString", |_| {
        end_string(|text| Ok(text.into())).map_err(FuncError::Generic)
    }),
    ("endYaml", |_| {
        end_string(sprig::parse_yaml).map_err(FuncError::Generic)
    }),
    ("indentPast", |arguments| {
        call("indent", Kind::Text, sprig::indent_past, arguments)
    }),
];

/// Fails unless a template may call `name`.
pub fn require(name: &str) -> Result<(), String> {
    let known = || {
        PUBLIC
            .iter()
            .map(|(name, _)| *name)
            .chain(["indent", "autoindent"])
    };
    if known().any(|known| known == name) {
        return Ok(());
    }
    let name: String = name.chars().take(64).collect();
    let nearest = known()
        .map(|known| {
            (
                strsim::osa_distance(&known.to_lowercase(), &name.to_lowercase()),
                known,
            )
        })
        .min();
    match nearest.filter(|(distance, _)| 4 * distance < name.len()) {
        Some((_, nearest)) => Err(format!(
            "unknown function {name:?}; did you mean {nearest:?}?"
        )),
        None => Err(format!("unknown function {name:?}")),
    }
}

fn builtin(function: Func, arguments: &[Value]) -> Outcome {
    function(arguments).map_err(|error| error.to_string())
}

fn call(
    name: &str,
    kind: Kind,
    function: fn(&[Value]) -> Outcome,
    arguments: &[Value],
) -> Result<Value, FuncError> {
    let bounded = || {
        if kind == Kind::Text {
            let given = Size::of(arguments)?;
            fits(given.bytes + given.values)?;
        }
        let result = function(arguments)?;
        session::require_room(Size::of(std::slice::from_ref(&result))?.memory())?;
        Ok(result)
    };
    bounded().map_err(|cause: String| FuncError::Generic(format!("{name}: {cause}")))
}

fn begin_string() -> Outcome {
    session::with(|session| {
        session.string_start = session.output.len();
        Ok("".into())
    })
}

/// Replaces what the string has rendered to with the JSON for it.
fn end_string(read: fn(&str) -> Result<serde_json::Value, String>) -> Outcome {
    session::with(|session| {
        let rendered = session
            .output
            .split_off(session.string_start.min(session.output.len()));
        session.write(
            read(&String::from_utf8_lossy(&rendered))?
                .to_string()
                .as_bytes(),
        )?;
        Ok("".into())
    })
}
