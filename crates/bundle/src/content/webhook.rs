//! The webhooks that a CSV defines.

use std::collections::BTreeSet;

use serde::{Deserialize, Serialize};

use super::{budget::Budget, selector::Selector, word::Word};
use crate::error::Error;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Deserialize, Serialize)]
pub enum WebhookType {
    #[serde(rename = "MutatingAdmissionWebhook")]
    Mutating,
    #[serde(rename = "ValidatingAdmissionWebhook")]
    Validating,
    #[serde(rename = "ConversionWebhook")]
    Conversion,
}

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize)]
pub struct WebhookId {
    pub r#type: WebhookType,
    /// Its `generateName`.
    pub name: Word,
}

/// One operation on one resource.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize)]
pub struct WebhookRule {
    pub group: Word,
    pub resource: Word,
    pub operation: Word,
}

#[derive(Debug, Default)]
pub struct Webhook {
    pub rules: BTreeSet<WebhookRule>,
    pub converts: BTreeSet<Word>,
    /// Requests are refused while it is down.
    pub fails_closed: bool,
    pub selector: Selector,
}

#[derive(Deserialize)]
pub struct Definition {
    r#type: WebhookType,
    #[serde(default, rename = "generatename")]
    name: Word,
    #[serde(default)]
    rules: Vec<Rule>,
    #[serde(default, rename = "conversioncrds")]
    converts: Vec<Word>,
    #[serde(default, rename = "failurepolicy")]
    failure_policy: String,
    #[serde(default, rename = "objectselector")]
    selector: Selector,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Rule {
    #[serde(rename = "apigroups")]
    groups: Vec<Word>,
    resources: Vec<Word>,
    operations: Vec<Word>,
}

impl Definition {
    pub fn id(&self) -> WebhookId {
        WebhookId {
            r#type: self.r#type,
            name: self.name.clone(),
        }
    }
}

impl Webhook {
    pub fn new(definition: &Definition) -> Self {
        Self {
            selector: definition.selector.clone(),
            ..Self::default()
        }
    }

    /// Definitions that share a name count as one webhook that does what any of them does.
    pub fn include(&mut self, definition: Definition, budget: &mut Budget) -> Result<(), Error> {
        self.fails_closed |= definition.failure_policy != "Ignore";
        self.converts.extend(definition.converts);
        if definition.selector != self.selector {
            self.selector = Selector::default();
        }
        for Rule {
            groups,
            resources,
            operations,
        } in &definition.rules
        {
            if budget.spend(&[groups.len(), resources.len(), operations.len()])? == 0 {
                continue;
            }
            for group in groups {
                for resource in resources {
                    self.rules
                        .extend(operations.iter().map(|operation| WebhookRule {
                            group: group.clone(),
                            resource: resource.clone(),
                            operation: operation.clone(),
                        }));
                }
            }
        }
        Ok(())
    }
}
