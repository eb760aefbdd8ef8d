//! The one place that calls `serde_yaml`, which is archived upstream.

use serde::Serialize;

use super::old_boolean;

/// Writes one document, so that kubectl reads each string as a string.
pub fn print(value: &impl Serialize) -> Result<String, serde_yaml::Error> {
    let mut value = serde_yaml::to_value(value)?;
    force_quotes(&mut value);
    Ok(serde_yaml::to_string(&value)?.replace(r#""\x01\x02\x03"#, "\""))
}

/// The library cannot be asked for quotes, but it must use them for control characters, which `print` takes out again.
fn force_quotes(value: &mut serde_yaml::Value) {
    let is_old_number =
        |text: &str| text.contains('_') && text.replace('_', "").parse::<f64>().is_ok();
    match value {
        serde_yaml::Value::String(text) if old_boolean(text).is_some() || is_old_number(text) => {
            text.insert_str(0, "\x01\x02\x03");
        }
        serde_yaml::Value::Sequence(items) => items.iter_mut().for_each(force_quotes),
        serde_yaml::Value::Mapping(map) => map.values_mut().for_each(force_quotes),
        _ => {}
    }
}

#[cfg(test)]
mod tests {
    #[test]
    fn text_that_kubectl_would_take_for_something_else_is_quoted() {
        let printed = super::print(&["on", "1_000", "4.10", "one"]).unwrap();
        assert_eq!(printed, "- \"on\"\n- \"1_000\"\n- '4.10'\n- one\n");
    }
}
