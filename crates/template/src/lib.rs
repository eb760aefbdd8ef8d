//! Go templates in a policy's fields.
//!
//! ```text
//! field --source--> one template --gtmpl-ng--> JSON --> field
//!          |                          |
//!       actions (limits)          functions, lookup, sprig (through the thread's session)
//! ```
//!
//! The strings of a field form one template, so a variable declared in one can be used in the next.
//! What each string renders to is escaped, so a looked-up value cannot change the structure around
//! it.

mod actions;
mod functions;
mod limits;
mod lookup;
mod query;
mod session;
mod source;
mod sprig;
mod values;

use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::Arc;
use std::time::Instant;

use gtmpl_ng::{Context, ExecError, ParseError, Template};
use serde_json::Value;

pub use limits::{ALL_LOOKUP_BYTES, LOOKUP_BYTES};
pub use query::{Answer, LookupError, Lookups, Objects, Query, Secrets};
use session::{Output, Session};
use source::Source;

/// A field with its templates resolved.
#[derive(Clone, Debug, PartialEq)]
pub struct Rendered {
    pub value: Value,
    /// Whether the value may hold something from a Secret.
    pub read_secret: bool,
}

/// Why a field has no value.
#[derive(Clone, Debug, PartialEq)]
pub enum Error {
    /// A look-up has not been answered yet.
    Pending,
    /// The cause, on one line, after the path of the string at fault. It holds nothing from a
    /// Secret.
    Failed(String),
    /// Worded as a failure. The limit is on wall time, so a starved process can reach it with a
    /// template that is fine, and another try can succeed.
    TimedOut(String),
}

/// Whether any key or string of `value` holds a template.
pub fn has_template(value: &Value) -> bool {
    match value {
        Value::String(text) => text.contains("{{"),
        Value::Array(items) => items.iter().any(has_template),
        Value::Object(map) => map
            .iter()
            .any(|(key, value)| key.contains("{{") || has_template(value)),
        _ => false,
    }
}

/// Finds what can be found without running the templates: bad syntax, unknown functions, hub
/// templates, excess size.
pub fn check(value: &Value) -> Result<(), String> {
    if has_template(value) {
        parse(&Source::new("", value)?)?;
    }
    Ok(())
}

/// Resolves the templates of the field `key`.
pub fn render(
    key: &str,
    value: &Value,
    lookups: &Arc<dyn Lookups>,
    secrets: Secrets,
) -> Result<Rendered, Error> {
    if !has_template(value) {
        return Ok(Rendered {
            value: value.clone(),
            read_secret: false,
        });
    }
    let source = Source::new(key, value).map_err(Error::Failed)?;
    let template = parse(&source).map_err(Error::Failed)?;
    let began = Instant::now();
    let session = Session::new(Arc::clone(lookups), secrets, source.largest_value);
    let (outcome, session) =
        session.run(|| guarded(|| template.execute(&mut Output, &Context::empty())));
    let (line, cause) = match outcome {
        _ if session.pending => return Err(Error::Pending),
        Some(Ok(())) => match serde_json::from_slice(&session.output) {
            Ok(value) => {
                return Ok(Rendered {
                    value,
                    read_secret: session.read_secret,
                });
            }
            Err(_) => (0, UNBALANCED.into()),
        },
        Some(Err(ExecError::Structured(error))) => (error.context.line, error.message),
        Some(Err(error)) => (0, error.to_string()),
        None => (0, ENGINE_FAILED.into()),
    };
    let cause = match (session.read_secret, session.lookup_failed) {
        (false, _) => &cause,
        (true, true) => {
            "an object that it looks up is missing or cannot be read (not named, since a Secret \
             was read)"
        }
        (true, false) => "the template failed (the cause is not shown, since a Secret was read)",
    };
    let cause = source.locate(line, cause);
    if began.elapsed() >= limits::TIME {
        return Err(Error::TimedOut(cause));
    }
    Err(Error::Failed(cause))
}

const UNBALANCED: &str =
    "an if or a range that spans several strings must end in the list or map it began in";
const ENGINE_FAILED: &str = "the template engine cannot handle this template";

/// A fault in the engine must cost one policy, not the controller.
fn guarded<T>(step: impl FnOnce() -> T) -> Option<T> {
    catch_unwind(AssertUnwindSafe(step)).ok()
}

fn parse(source: &Source) -> Result<Template, String> {
    let mut template = Template::with_limits(limits::for_engine());
    template.add_funcs(functions::PUBLIC);
    template.add_funcs(functions::INTERNAL);
    match guarded(|| template.parse(source.text.as_str())) {
        Some(Ok(())) => Ok(template),
        Some(Err(ParseError::WithContext(context, cause))) => {
            Err(source.locate(context.line, &cause))
        }
        Some(Err(error)) => Err(source.locate(0, &error.to_string())),
        None => Err(source.locate(0, ENGINE_FAILED)),
    }
}
