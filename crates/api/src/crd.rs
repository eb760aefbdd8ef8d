//! The CustomResourceDefinition, generated from the types.

use kube::CustomResourceExt;
use serde_json::{Value, json};

/// The CRD that `plangate crd` prints and the chart installs.
pub fn crd() -> Value {
    let mut crd = json!(crate::spec::OperatorPolicy::crd());
    let version = &mut crd["spec"]["versions"][0];
    tidy(
        &mut version["schema"]["openAPIV3Schema"]["properties"]["spec"],
        true,
    );
    tidy(
        &mut version["schema"]["openAPIV3Schema"]["properties"]["status"],
        false,
    );
    crd
}

/// A field left as `null` is dropped rather than stored, descriptions lose the source's line
/// breaks, and only the spec has defaults.
fn tidy(schema: &mut Value, keep_defaults: bool) {
    let Some(schema) = schema.as_object_mut() else {
        return;
    };
    schema.remove("nullable");
    if !keep_defaults {
        schema.remove("default");
    }
    for (keyword, value) in schema {
        match (keyword.as_str(), value) {
            ("description", Value::String(text)) => *text = text.replace('\n', " "),
            ("enum", Value::Array(choices)) => choices.retain(|choice| !choice.is_null()),
            ("items", item) => tidy(item, keep_defaults),
            ("properties", Value::Object(fields)) => {
                for field in fields.values_mut() {
                    tidy(field, keep_defaults);
                }
            }
            _ => {}
        }
    }
}
