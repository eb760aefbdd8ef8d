//! The one place that calls `serde_yaml`, which is archived upstream.

use serde::Serialize;

/// The booleans of YAML 1.1, which kubectl reads. `parse_all` takes them in any letter case.
const OLD_BOOLEANS: [&str; 8] = ["y", "yes", "on", "true", "n", "no", "off", "false"];

/// Writes one document, so that kubectl reads each string as a string.
pub fn print(value: &impl Serialize) -> Result<String, serde_yaml::Error> {
    let mut value = serde_yaml::to_value(value)?;
    force_quotes(&mut value);
    Ok(serde_yaml::to_string(&value)?.replace(r#""\x01\x02\x03"#, "\""))
}

/// The library cannot be asked for quotes, but it must use them for control characters, which
/// `print` takes out again.
fn force_quotes(value: &mut serde_yaml::Value) {
    match value {
        serde_yaml::Value::String(text)
            if is_old_boolean(text)
                || is_old_number(text)
                || super::read::looks_too_large(text) =>
        {
            text.insert_str(0, "\x01\x02\x03");
        }
        serde_yaml::Value::Sequence(items) => {
            for item in items {
                force_quotes(item);
            }
        }
        serde_yaml::Value::Mapping(map) => {
            for item in map.values_mut() {
                force_quotes(item);
            }
        }
        _ => {}
    }
}

fn is_old_boolean(text: &str) -> bool {
    let is_quoted_anyway = matches!(text, "true" | "True" | "TRUE" | "false" | "False" | "FALSE");
    !is_quoted_anyway
        && OLD_BOOLEANS
            .iter()
            .any(|word| text.eq_ignore_ascii_case(word))
}

fn is_old_number(text: &str) -> bool {
    text.contains('_') && text.replace('_', "").parse::<f64>().is_ok()
}

#[cfg(test)]
mod tests {
    #[test]
    fn text_that_kubectl_would_take_for_something_else_is_quoted() {
        let printed = super::print(&["on", "1_000", "4.10", "12e4567", "one"]).unwrap();
        assert_eq!(
            printed,
            "- \"on\"\n- \"1_000\"\n- '4.10'\n- \"12e4567\"\n- one\n"
        );
    }
}
