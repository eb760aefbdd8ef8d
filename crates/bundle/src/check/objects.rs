//! Validates existing objects against a new schema, as OLM will before it updates the CRD.

use jsonschema::{Draft, Keyword, ValidationError, Validator};
use serde_json::Value;

use super::failure::Failure;
use super::json_schema::{PATTERN_KEYWORD, Translation};
use crate::compare::VersionToValidate;
use crate::error::{Error, one_line};

/// The compiled schema of one version of a CRD. It can take several MiB, so hold one at a time.
pub struct ObjectValidator {
    crd: String,
    version: String,
    validator: Validator,
}

impl ObjectValidator {
    pub fn new(version: &VersionToValidate) -> Result<Self, Error> {
        let mut translation = Translation::default();
        let schema = translation.translate(version.schema.parse());
        let patterns = translation.patterns;
        // The translation has no `$ref`, so nothing is ever resolved.
        let validator = jsonschema::options()
            .with_draft(Draft::Draft7)
            .with_keyword(PATTERN_KEYWORD, move |_, index, _| {
                match index
                    .as_u64()
                    .and_then(|index| patterns.get(index as usize)?.clone())
                {
                    Some(pattern) => Ok(Box::new(pattern) as Box<dyn for<'i> Keyword<'i>>),
                    None => Err(ValidationError::schema("unknown pattern")),
                }
            })
            .build(&schema)
            .map_err(|cause| Error::unreadable(&format!("the schema of {}", version.crd), cause))?;
        Ok(Self {
            crd: one_line(&version.crd),
            version: one_line(&version.version),
            validator,
        })
    }

    /// `object` is as the API server lists it in this version, status included. The failure names
    /// the first fault, and never quotes a value, which could be a password.
    pub fn check(&self, object: &Value) -> Option<Failure> {
        let error = self.validator.validate(object).err()?;
        let name = object["metadata"]["name"].as_str().unwrap_or_default();
        let name = match object["metadata"]["namespace"].as_str() {
            Some(namespace) => format!("{namespace}/{name}"),
            None => name.to_owned(),
        };
        let cause = match error.instance_path().as_str() {
            "" => error.masked().to_string(),
            path => format!("at {path}, {}", error.masked()),
        };
        Some(Failure::ObjectRejected {
            crd: self.crd.clone(),
            version: self.version.clone(),
            object: one_line(&name),
            cause: one_line(&cause),
        })
    }
}
