//! What an OperatorCondition says of upgrades, read as OLM reads it.

use serde_json::Value;

use crate::text::{cut, printable};

/// Why OLM would leave the operator's next CSV `Pending`, if it would.
pub fn objection_to_upgrades(condition: &Value) -> Option<String> {
    let words = |entry: &Value| {
        let fields = [&entry["message"], &entry["reason"]];
        let text = fields
            .into_iter()
            .filter_map(Value::as_str)
            .find(|text| !text.is_empty());
        cut(printable(text.unwrap_or("it gives no reason")), 240)
    };
    if let Some(forced) = upgradeable(&condition["spec"]["overrides"]) {
        return (forced["status"] != "True").then(|| words(forced));
    }
    // The operator writes the spec, and OLM copies it to the status a moment later.
    let said = upgradeable(&condition["spec"]["conditions"]);
    let copied = upgradeable(&condition["status"]["conditions"]);
    if let Some(entry) = said
        .into_iter()
        .chain(copied)
        .find(|it| it["status"] == "False")
    {
        return Some(words(entry));
    }
    let is_outdated = copied?["observedGeneration"] != condition["metadata"]["generation"];
    is_outdated.then(|| "the status of its OperatorCondition is outdated".into())
}

fn upgradeable(conditions: &Value) -> Option<&Value> {
    conditions
        .as_array()?
        .iter()
        .find(|entry| entry["type"] == "Upgradeable")
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn an_override_counts_before_what_the_operator_says() {
        let is = |status, generation| json!([{"type": "Upgradeable", "status": status, "message": "busy\n", "observedGeneration": generation}]);
        let (none, busy) = (json!([]), Some(r"busy\n"));
        for (overrides, spec, status, expected) in [
            (&none, &none, &none, None),
            (&none, &is("True", 0), &is("True", 2), None),
            (&none, &is("Unknown", 0), &is("Unknown", 2), None),
            (&none, &is("False", 0), &none, busy),
            (&none, &none, &is("False", 2), busy),
            (&is("True", 0), &is("False", 0), &is("False", 1), None),
            (&is("Unknown", 0), &is("True", 0), &is("True", 2), busy),
            (
                &none,
                &is("True", 0),
                &is("True", 1),
                Some("the status of its OperatorCondition is outdated"),
            ),
        ] {
            let condition = json!({
                "metadata": {"generation": 2},
                "spec": {"overrides": overrides, "conditions": spec},
                "status": {"conditions": status},
            });
            assert_eq!(
                objection_to_upgrades(&condition).as_deref(),
                expected,
                "{condition}"
            );
        }
    }
}
