//! No template panics, hangs or runs out of memory or stack, and none shows a Secret in its
//! failure.
#![no_main]

use std::sync::Arc;

use plangate_template::{Answer, Error, LookupError, Lookups, Query, Secrets, render};
use serde_json::{Value, json};

struct Cluster {
    secret: String,
}

impl Lookups for Cluster {
    fn get(&self, query: &Query) -> Answer {
        let value = if query.kind == "Secret" {
            self.secret.clone()
        } else {
            "a: [1, 'b']".into()
        };
        let object = json!({"metadata": {"labels": {"node-role.kubernetes.io/a": ""}}, "data": {"k": value}});
        match query.name.as_ref().map_or(0, String::len) {
            0..=1 => Answer::found([&object]),
            2 => Answer::Found(Arc::default()),
            3 => Answer::Pending,
            _ => Answer::Failed(LookupError::Forbidden),
        }
    }
}

libfuzzer_sys::fuzz_target!(|text: &str| {
    // It depends on the input, so the fuzzer cannot learn it and write it into a template.
    let secret = format!("s3cr3t{}", plangate_api::text::digest([text]));
    let field: Value = text
        .split('\0')
        .enumerate()
        .map(|(at, string)| (at.to_string(), string))
        .collect();
    match render(
        "config",
        &field,
        &(Arc::new(Cluster {
            secret: secret.clone(),
        }) as Arc<dyn Lookups>),
        Secrets::Allowed,
    ) {
        Ok(rendered) => {
            assert!(rendered.read_secret || !rendered.value.to_string().contains(&secret))
        }
        Err(Error::Failed(cause) | Error::TimedOut(cause)) => {
            assert!(!cause.contains(&secret) && cause.len() < 4096)
        }
        Err(Error::Pending) => {}
    }
});
